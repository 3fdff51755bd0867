"""The command `discover`."""

from collections.abc import Sequence

import click

from bayesgate.cli.common import Flag, cache_option, format_option
from bayesgate.cli.finding import model_and_images, opened, page_option, print_found


def _parse_names(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[int, str]:
    names: dict[int, str] = {}
    for pair in pairs:
        number, _equals, name = pair.partition("=")
        if not number.isdecimal() or not name.strip():
            raise click.BadParameter(f"write CLUSTER=NAME, such as 0=rust, not {pair!r}")
        if names.setdefault(int(number), name) != name:
            raise click.BadParameter(f"cluster {number} has two names")
    return names


@click.command()
@model_and_images
@click.option(
    "--count", type=int, default=10, show_default=True, metavar="N", help="The most clusters."
)
@click.option(
    "--name",
    multiple=True,
    metavar="CLUSTER=NAME",
    callback=_parse_names,
    help="Fill in the label of a cluster's rows. May be repeated.",
)
@format_option("table", "csv", "json", "jsonl")
@page_option
@cache_option
def discover(style: str, **flags: Flag) -> None:
    """Find clusters of images that look like each other and like no learned class.

    Cluster 0 is the best. To make it a class, write the rows with --name 0=NAME --format csv, and
    give the table to learn --update.
    """
    from bayesgate.model import finding

    print_found(finding.discover(*opened(flags), **flags), style)
