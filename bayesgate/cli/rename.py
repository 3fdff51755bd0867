"""The command `rename`."""

import click

from bayesgate.cli.output import say


@click.command()
@click.argument("model")
@click.argument("old")
@click.argument("new")
@click.option("--task", is_flag=True, help="Rename a task, not a class.")
def rename(model: str, old: str, new: str, task: bool) -> None:
    """Give the class OLD the name NEW. If the class NEW exists, the two are joined."""
    from bayesgate.model.classifier import Classifier
    from bayesgate.model.folders import change

    def renamed(classifier: Classifier) -> str:
        before = len(classifier.classes_)
        classifier.rename(old, new, task=task)
        if len(classifier.classes_) < before:
            return f"Joined the class {old!r} to {new!r}."
        return f"Renamed the {'task' if task else 'class'} {old!r} to {new!r}."

    say(change(model, renamed))
    if not task:
        say("Rename it in your folders and tables too, or a later --update brings it back.")
