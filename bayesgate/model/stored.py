"""What can be done with a model folder by its path."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesgate.data.labels import check_class_count, warn_of_look_alikes
from bayesgate.errors import ModelError, warn
from bayesgate.model.answering import Row
from bayesgate.model.classifier import Classifier
from bayesgate.model.state import State
from bayesgate.storage.folder import ModelFolder
from bayesgate.storage.snapshot import Snapshot
from bayesgate.types import PathLike

if TYPE_CHECKING:
    import pandas as pd

_MODELS_KEPT = 4
_loading = threading.Lock()


def load(model: PathLike, *, options: Mapping[str, Any] | None = None) -> Classifier:
    """Open a model folder. `options` changes settings that only affect prediction."""
    folder = ModelFolder(model)
    snapshot = Snapshot(*folder.open())
    for blob in snapshot.blobs.values():
        blob.verify()
    return Classifier._of(State.restore(snapshot, options or {}), {folder.path: snapshot.manifest})


def predict(model: PathLike | Classifier, images: Any, **keywords: Any) -> pd.DataFrame:
    """`Classifier.predict` of a model folder, which stays loaded until it changes."""
    return _current(model, keywords.pop("options", None)).predict(images, **keywords)


def predict_iter(model: PathLike | Classifier, images: Any, **keywords: Any) -> Iterator[Row]:
    """`Classifier.predict_iter` of a model folder."""
    return _current(model, keywords.pop("options", None)).predict_iter(images, **keywords)


def _current(model: PathLike | Classifier, options: Mapping[str, Any] | None) -> Classifier:
    if isinstance(model, Classifier):
        return (
            Classifier._of(State.restore(model._state.snapshot, options), {}) if options else model
        )
    folder = ModelFolder(model)
    with _loading:
        return _loaded(folder.path, folder.manifest_text(), tuple(sorted((options or {}).items())))


@functools.lru_cache(_MODELS_KEPT)
def _loaded(path: Path, manifest_text: bytes, options: tuple[tuple[str, Any], ...]) -> Classifier:
    """`manifest_text` is only part of the key: any change to a model changes its manifest."""
    return load(path, options=dict(options))


def merge(*models: PathLike | Classifier) -> Classifier:
    """A model with the tasks of all `models`, as if it had learned them itself."""
    if len(models) < 2:
        raise ModelError("merging takes at least two models")
    loaded = [model if isinstance(model, Classifier) else load(model) for model in models]
    states = [model._state for model in loaded]
    first = states[0]
    if not first.learner.independent_tasks:
        raise ModelError(
            f"models of the method {first.settings.method} cannot be merged with these options: "
            "each of their tasks builds on the earlier ones"
        )
    tasks = {task.name: task for task in first.snapshot.manifest.tasks}
    known = first.knowledge
    for state in states[1:]:
        if difference := first.whole_settings.difference(state.whole_settings):
            raise ModelError(f"cannot merge models that differ in {difference}")
        if state.snapshot.manifest.shared != first.snapshot.manifest.shared:
            raise ModelError("cannot merge models whose tasks build on different shared parts")
        for task in state.snapshot.manifest.tasks:
            if task.name in tasks and tasks[task.name].data_digest == task.data_digest:
                if tasks[task.name].classes != task.classes:
                    raise ModelError(f"the models label the images of {task.name!r} differently")
                continue  # both sites started from one model
            if any(other.data_digest == task.data_digest for other in tasks.values()):
                warn(f"the images of {task.name!r} are in another task too; they count twice")
            name = task.name
            while name in tasks:
                name += "+"
            if name != task.name:
                warn(f"two tasks are named {task.name!r}; the later one is now {name!r}")
            classes = tuple(known.as_known(task.classes))
            tasks[name] = task.model_copy(update={"name": name, "classes": classes})
    blobs = [blob for state in states for blob in state.snapshot.blobs.values()]
    merged = State(first.snapshot.changed(blobs, tasks=tuple(tasks.values())), first.learner)
    check_class_count(len(merged.knowledge.classes))
    warn_of_look_alikes(merged.knowledge.classes)
    return Classifier._of(merged, dict(loaded[0]._saved))
