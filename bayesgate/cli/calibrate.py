"""The command `calibrate`."""

import click

from bayesgate.cli.common import cache_option
from bayesgate.cli.output import say


@click.command()
@click.argument("model")
@click.argument("data")
@cache_option
def calibrate(model: str, data: str, cache: bool) -> None:
    """Enable predict --coverage, from labelled DATA that MODEL has not learned."""
    from bayesgate.model.stored import load

    classifier = load(model)
    classifier.calibrate(data, cache=cache)
    classifier.save(model)
    say("Calibrated. It holds until a task is learned or forgotten.")
