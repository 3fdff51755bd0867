"""Options and steps that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from bayesgate.distributed.devices import DEVICES
from bayesgate.errors import ModelError

if TYPE_CHECKING:
    from bayesgate.model.classifier import Classifier

F = TypeVar("F", bound=Callable[..., Any])

SOME_IMAGES_FAILED = 3


def _parse_settings(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"write OPTION=VALUE, not {pair!r}")
    return {name.replace("-", "_"): value for name, value in (p.split("=", 1) for p in pairs)}


set_option = click.option(
    "--set",
    "options",
    multiple=True,
    metavar="OPTION=VALUE",
    callback=_parse_settings,
    help="A setting of the method. May be repeated.",
)
devices_option = click.option(
    "--devices",
    type=click.Choice(DEVICES),
    default="auto",
    help="Where to compute; auto uses every GPU of this machine.",
)
cache_option = click.option(
    "--cache/--no-cache", default=True, help="Use the feature cache (the default) or not."
)
report_option = click.option(
    "--report", metavar="FILE.html", help="Also write a self-contained page about the answers."
)


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    return lambda command: functools.reduce(lambda c, option: option(c), options[::-1], command)


# Keywords of `Classifier.learn`.
task_options = _together(
    click.option("--task", metavar="NAME", help="The task's name. [default: the folder's]"),
    click.option("--replace", is_flag=True, help="Swap the task of that name, in one step."),
    click.option("--skip-unreadable", is_flag=True, help="Learn from the images that can be read."),
    cache_option,
    devices_option,
)
# Keywords of `open_or_create`.
MODEL_SETTINGS = ("method", "backbone", "gate_backbone", "image_size", "fast", "seed", "options")
model_options = _together(
    click.option("--method", metavar="M", help="For a new model. [default: bayesgate]"),
    click.option(
        "--backbone", metavar="B", help="A preset or a weights folder. [default: dinov2-small]"
    ),
    click.option("--gate-backbone", metavar="B", help="Another backbone for the gate."),
    click.option("--image-size", type=int, metavar="N", help="Pixels. [default: the backbone's]"),
    click.option(
        "--fast", is_flag=True, default=None, help="8 bits and slightly smaller images, on the CPU."
    ),
    click.option("--seed", type=int, metavar="S", help="[default: 0]"),
    set_option,
)


def format_option(*formats: str) -> Callable[[F], F]:
    return click.option(
        "--format", "style", type=click.Choice(formats), default=formats[0], show_default=True
    )


def open_or_create(path: str, options: Mapping[str, Any], **settings: Any) -> Classifier:
    """The model at `path`, or a new one. Settings that are None were not given."""
    from bayesgate.model.classifier import Classifier
    from bayesgate.model.stored import load
    from bayesgate.storage.folder import ModelFolder

    given = {name: value for name, value in settings.items() if value is not None}
    folder = ModelFolder(path)
    if not folder.holds_model():
        model = Classifier(options=options, **given)
        # Should another command create the model meanwhile, saving adds to it.
        model._saved[folder.path] = model._state.snapshot.manifest
        return model
    model = load(path, options=options)
    _refuse_contradictions(model, given)
    return model


def _refuse_contradictions(model: Classifier, given: Mapping[str, Any]) -> None:
    from bayesgate.backbones.backbone import open_backbone

    info, learner = model.info(), model._state.learner
    for name in ("method", "image_size", "seed"):
        if given.get(name, info[name]) != info[name]:
            raise _contradiction(name, info[name], given[name])
    if given.get("fast") and not info["fast"]:
        raise ModelError("the model was made without --fast; leave it out, or make a new model")
    for name in ("backbone", "gate_backbone"):
        if name not in given:
            continue
        stored = getattr(learner, name)
        wanted = open_backbone(given[name])
        unsaid = stored.spec.model_dump(include={"image_size", "precision"})
        if wanted.spec.model_copy(update=unsaid).key() != stored.key:
            other = f"{given[name]}, whose weights differ" if wanted.name == stored.name else None
            raise _contradiction(name, stored.name, other or given[name])


def _contradiction(name: str, stored: object, given: object) -> ModelError:
    return ModelError(
        f"the model's {name.replace('_', ' ')} is {stored}, so --{name.replace('_', '-')} {given} "
        "cannot apply; leave it out, or make a new model"
    )
