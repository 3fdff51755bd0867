"""The command `merge`."""

import click

from bayesgate.cli.output import say


@click.command()
@click.argument("out")
@click.argument("models", metavar="MODEL MODEL...", nargs=-1, required=True)
def merge(out: str, models: tuple[str, ...]) -> None:
    """Write to OUT a model with the tasks of all the MODELs. OUT may be one of them."""
    from bayesgate.model.folders import merge_into

    if len(models) < 2:
        raise click.UsageError("give OUT and at least two models")
    merged = merge_into(out, models)
    say(f"Merged into {out}: {len(merged.info()['tasks'])} tasks, {len(merged.classes_)} classes.")
