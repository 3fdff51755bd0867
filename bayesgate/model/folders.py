"""Changes to a model folder, as a command or a server makes them: open, change, save."""

from collections.abc import Callable, Sequence
from typing import TypeVar, Unpack

from bayesgate.distributed.devices import active_workers, use_devices
from bayesgate.errors import ConflictError, ModelError, warn
from bayesgate.model.classifier import Classifier, handle_of
from bayesgate.model.design import refuse_contradictions
from bayesgate.model.keywords import Choices, LearnKeywords
from bayesgate.model.stored import load, merge
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.folder import ModelFolder
from bayesgate.types import LabelledInput, PathLike

T = TypeVar("T")


def open_or_create(path: PathLike, **choices: Unpack[Choices]) -> Classifier:
    """The model at `path`, which `choices` may not contradict, or a new one made with them."""
    folder = ModelFolder(path)
    if folder.holds_model():
        model = load(path, options=choices.get("options"))
        state = handle_of(model).state
        refuse_contradictions(state.settings, state.learner, choices)
        return model
    model = Classifier(**choices)
    handle = handle_of(model)
    # Should another process create the model meanwhile, saving adds to it.
    handle.saved[folder.path] = handle.state.snapshot.manifest
    return model


def learn_into(
    path: PathLike, data: LabelledInput, choices: Choices, **keywords: Unpack[LearnKeywords]
) -> LearnSummary:
    """Learn `data` into the folder, which is created if absent."""
    with use_devices(keywords.get("devices", "auto")):
        return _until_saved(
            path, lambda: open_or_create(path, **choices), lambda m: m.learn(data, **keywords)
        )


def _until_saved(
    path: PathLike, opened: Callable[[], Classifier], change: Callable[[Classifier], T]
) -> T:
    """Where another process's change cannot be combined with this one, this one is made again."""
    while True:
        model = opened()
        result = change(model)
        try:
            model.save(path)
            return result
        except ConflictError as conflict:
            if active_workers():  # the other workers would not repeat it
                raise
            warn(f"{conflict}; learning again on the model as it is now")


def forget_from(path: PathLike, task: str) -> Classifier:
    model = load(path)
    try:
        model.forget(task)
    finally:
        model.save(path)  # also deletes the files that an interrupted forget has left
    return model


def merge_into(out: PathLike, models: Sequence[PathLike]) -> Classifier:
    """`out` is new, or one of the `models`."""
    target = ModelFolder(out)
    if target.holds_model() and all(ModelFolder(path).path != target.path for path in models):
        raise ModelError(f"{out} is already a model: list it among the models, or choose a new OUT")
    merged = merge(*sorted(models, key=lambda path: ModelFolder(path).path != target.path))
    merged.save(out)
    return merged
