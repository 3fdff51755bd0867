"""`python -m experiments data`."""

import click

from bayesgate.errors import BayesGateError
from experiments.folders import MANIFESTS


@click.command()
@click.argument("names", nargs=-1)
def data(names: tuple[str, ...]) -> None:
    """Download or build the data sets NAMES, or list those that have a manifest."""
    from experiments.datasets.load import data_root, require
    from experiments.datasets.manifest import manifest_paths, read_manifest

    try:
        if names:
            require(names)
            return click.echo(f"{', '.join(names)}: ready, under {data_root()}")
        listing = click.HelpFormatter()
        listing.write_dl(
            [(n, read_manifest(p).title) for n, p in manifest_paths(MANIFESTS).items()]
        )
        click.echo(listing.getvalue(), nl=False)
    except BayesGateError as error:
        raise click.ClickException(str(error)) from None
