"""The command `forget`."""

import click

from bayesgate.cli.output import say


@click.command()
@click.argument("model")
@click.argument("task")
def forget(model: str, task: str) -> None:
    """Remove TASK from MODEL, and delete its files."""
    from bayesgate.model.folders import forget_from

    classifier = forget_from(model, task)
    say(f"Forgot {task!r}; {len(classifier.classes_)} classes remain.")
