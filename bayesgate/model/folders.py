"""Changes to a model folder, as a command or a server makes them: open, change, save."""

from collections.abc import Callable, Sequence
from typing import TypeVar, Unpack

from bayesgate.distributed.devices import active_workers, use_devices
from bayesgate.errors import ConflictError, ModelError, warn
from bayesgate.model.classifier import Classifier, handle_of
from bayesgate.model.design import refuse_contradictions
from bayesgate.model.keywords import Choices, LearnKeywords
from bayesgate.model.state import State
from bayesgate.model.stored import load, merge
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.folder import ModelFolder
from bayesgate.types import LabelledInput, PathLike

T = TypeVar("T")


def open_or_create(
    path: PathLike, allow_damaged: bool = False, **choices: Unpack[Choices]
) -> Classifier:
    """The model at `path`, which `choices` may not contradict, or a new one made with them."""
    folder = ModelFolder(path)
    if folder.holds_model():
        model = load(path, options=choices.get("options"), allow_damaged=allow_damaged)
        handle = handle_of(model)
        refuse_contradictions(handle.state.settings, handle.state.learner, choices)
        handle.state = _with_ledger_choice(handle.state, choices.get("ledger"))
        return model
    model = Classifier(**choices)
    handle = handle_of(model)
    # Should another process create the model meanwhile, saving adds to it.
    handle.saved[folder.path] = handle.state.snapshot.manifest
    return model


def _with_ledger_choice(state: State, wanted: bool | None) -> State:
    """A model without any ledger yet, as one of format 1 is, can still be kept so."""
    manifest = state.snapshot.manifest
    if wanted in (None, manifest.keeps_ledger):
        return state
    if wanted or any(task.ledger for task in manifest.tasks):
        made, flag = ("without", "--ledger") if wanted else ("with", "--no-ledger")
        raise ModelError(
            f"the model was made {made} a ledger, so {flag} cannot apply; "
            "leave it out, or make a new model"
        )
    return State(state.snapshot.changed(keeps_ledger=False), state.learner)


def learn_into(
    path: PathLike, data: LabelledInput, choices: Choices, **keywords: Unpack[LearnKeywords]
) -> LearnSummary:
    """Learn `data` into the folder, which is created if absent."""
    with use_devices(keywords.get("devices", "auto")):
        return _until_saved(
            path,
            lambda: open_or_create(path, keywords.get("replace", False), **choices),
            lambda model: model.learn(data, **keywords),
        )


def change(path: PathLike, edit: Callable[[Classifier], T], allow_damaged: bool = False) -> T:
    """Make `edit` to the model in the folder. `allow_damaged` is for edits that can mend it."""
    ModelFolder(path).tidy()
    return _until_saved(path, lambda: load(path, allow_damaged=allow_damaged), edit)


def _until_saved(
    path: PathLike, opened: Callable[[], Classifier], edit: Callable[[Classifier], T]
) -> T:
    """Where another process's change cannot be combined with this one, this one is made again."""
    while True:
        model = opened()
        result = edit(model)
        try:
            model.save(path)
        except ConflictError as conflict:
            if active_workers():  # the other workers would not repeat it
                raise
            warn(f"{conflict}; starting again on the model as it is now")
        else:
            for damage in handle_of(model).state.damage:
                warn(f"{damage['problem']}; {damage['remedy']}")
            return result


def merge_into(out: PathLike, models: Sequence[PathLike], prefer: PathLike | None) -> Classifier:
    """`out` is new, or one of the `models`."""
    target = ModelFolder(out)
    if target.holds_model() and all(ModelFolder(path).path != target.path for path in models):
        raise ModelError(f"{out} is already a model: list it among the models, or choose a new OUT")
    out_first = sorted(models, key=lambda path: ModelFolder(path).path != target.path)
    merged = merge(*out_first, prefer=prefer)
    merged.save(out)
    return merged
