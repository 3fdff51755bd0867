"""The command `calibrate`."""

import math

import click

from bayesgate.cli.common import Flag, cache_option, format_option
from bayesgate.cli.data_flags import data_flags
from bayesgate.cli.output import print_json, say


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@format_option("table", "json")
@cache_option
@data_flags
def calibrate(model: str, data: tuple[str, ...], style: str, **flags: Flag) -> None:
    """Enable predict --coverage, from labelled DATA that MODEL has not learned.

    Give images of every class. Those that were learned, and their copies, are left out.
    """
    from bayesgate.model.folders import change

    summary = change(model, lambda classifier: classifier.calibrate(data, **flags))
    if style == "json":
        return print_json(summary)
    say(f"Calibrated on {summary['images']} images. It holds until the model is changed.")
    each = summary["highest_coverage_each_class"]
    say(
        f"They allow a --coverage of up to {_rounded_down(summary['highest_coverage'])}, and "
        + (f"{_rounded_down(each)} with --each-class." if each else "no --each-class.")
    )
    if summary["already_learned"] is None:
        say("The model has no ledger, so it cannot tell whether it has learned these images.")


def _rounded_down(share: float) -> float:
    return math.floor(round(1000 * share, 9)) / 1000
