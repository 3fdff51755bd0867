"""The commands that change a model."""

from typing import Any

import click

from bayesgate.cli.common import (
    MODEL_SETTINGS,
    cache_option,
    model_options,
    open_or_create,
    task_options,
)
from bayesgate.cli.output import say
from bayesgate.distributed.devices import is_chief, use_devices
from bayesgate.errors import ConflictError, ModelError, warn


@click.command()
@click.argument("model")
@click.argument("data")
@task_options
@click.option(
    "--shared-layers",
    type=click.IntRange(min=0),
    metavar="N",
    help="Share N convolutions or blocks, and fine-tune the rest as this task's expert.",
)
@model_options
def learn(model: str, data: str, **flags: Any) -> None:
    """Learn DATA as a new task of MODEL, which is created if absent.

    DATA is a folder with a sub-folder for each class, or a table with path and label columns.
    """
    settings = {name: flags.pop(name) for name in MODEL_SETTINGS}
    with use_devices(flags["devices"]):
        while True:
            classifier = open_or_create(model, **settings)
            summary = classifier.learn(data, **flags)
            try:
                classifier.save(model)
                break
            except ConflictError as conflict:
                if flags["devices"] == "multi-worker":  # the other workers would not repeat it
                    raise
                warn(f"{conflict}; learning again on the model as it is now")
    if is_chief():
        for sentence in summary.sentences():
            say(sentence)


@click.command()
@click.argument("model")
@click.argument("task")
def forget(model: str, task: str) -> None:
    """Remove TASK from MODEL, and delete its files."""
    from bayesgate.model.stored import load

    classifier = load(model)
    try:
        classifier.forget(task)
    finally:
        classifier.save(model)  # also deletes the files that an interrupted forget has left
    say(f"Forgot {task!r}; {len(classifier.classes_)} classes remain.")


@click.command()
@click.argument("out")
@click.argument("models", metavar="MODEL MODEL...", nargs=-1, required=True)
def merge(out: str, models: tuple[str, ...]) -> None:
    """Write to OUT a model with the tasks of all the MODELs. OUT may be one of them."""
    from bayesgate.model import stored
    from bayesgate.storage.folder import ModelFolder

    if len(models) < 2:
        raise click.UsageError("give OUT and at least two models")
    target = ModelFolder(out)
    if target.holds_model() and all(ModelFolder(path).path != target.path for path in models):
        raise ModelError(f"{out} is already a model: list it among the models, or choose a new OUT")
    merged = stored.merge(*sorted(models, key=lambda path: ModelFolder(path).path != target.path))
    merged.save(out)
    say(f"Merged into {out}: {len(merged.info()['tasks'])} tasks, {len(merged.classes_)} classes.")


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


@click.command()
@click.option("--clear", is_flag=True, help="Delete every cached feature.")
def cache(clear: bool) -> None:
    """Show or clear the feature cache.

    BAYESGATE_CACHE names its folder, or turns it off with the value "off".
    BAYESGATE_CACHE_SIZE limits it, for example to 500MB.
    """
    from bayesgate.features.cache import FeatureCache

    features = FeatureCache.from_environment()
    if features is None:
        return say("The feature cache is off.")
    if clear:
        features.clear()
    say(f"{features.file}: {features.size() / 1e6:.1f} MB of at most {features.limit / 1e6:.0f} MB")
