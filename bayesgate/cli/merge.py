"""The command `merge`."""

import click

from bayesgate.cli.output import say


@click.command()
@click.argument("out")
@click.argument("models", metavar="MODEL MODEL...", nargs=-1, required=True)
@click.option("--prefer", metavar="MODEL", help="Whose edit stands where two edits conflict.")
def merge(out: str, models: tuple[str, ...], prefer: str | None) -> None:
    """Write to OUT a model with the tasks of all the MODELs. OUT may be one of them.

    Of a task that several hold, the latest revision is taken, and a forgotten task stays forgotten.
    """
    from bayesgate.model.folders import merge_into

    if len(models) < 2:
        raise click.UsageError("give OUT and at least two models")
    merged = merge_into(out, models, prefer)
    say(f"Merged into {out}: {len(merged.info()['tasks'])} tasks, {len(merged.classes_)} classes.")
