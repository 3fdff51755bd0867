"""What can be done with a model folder by its path."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from bayesgate.errors import ModelError
from bayesgate.model.classifier import Classifier, classifier_on, handle_of
from bayesgate.model.handle import Handle
from bayesgate.model.keywords import PredictKeywords, StreamKeywords
from bayesgate.model.merging import merge_states
from bayesgate.model.rows import Prediction
from bayesgate.model.state import State
from bayesgate.storage.folder import ModelFolder
from bayesgate.types import ImageInput, OptionValues, PathLike

if TYPE_CHECKING:
    import pandas as pd

_MODELS_KEPT = 4
_loading = threading.Lock()


def load(model: PathLike, *, options: OptionValues | None = None) -> Classifier:
    """Open a model folder. `options` changes settings that only affect prediction."""
    return classifier_on(Handle.open(model, options or {}))


def predict(
    model: PathLike | Classifier,
    images: ImageInput,
    *,
    options: OptionValues | None = None,
    **keywords: Unpack[PredictKeywords],
) -> pd.DataFrame:
    """`Classifier.predict` of a model folder, which stays loaded until it changes."""
    return _current(model, options).predict(images, **keywords)


def predict_iter(
    model: PathLike | Classifier,
    images: ImageInput,
    *,
    options: OptionValues | None = None,
    **keywords: Unpack[StreamKeywords],
) -> Iterator[Prediction]:
    """`Classifier.predict_iter` of a model folder."""
    return _current(model, options).predict_iter(images, **keywords)


def _current(model: PathLike | Classifier, options: OptionValues | None) -> Classifier:
    if isinstance(model, Classifier):
        snapshot = handle_of(model).state.snapshot
        return classifier_on(State.restore(snapshot, options)) if options else model
    folder = ModelFolder(model)
    with _loading:
        return _loaded(folder.path, folder.manifest_text(), tuple(sorted((options or {}).items())))


@functools.lru_cache(_MODELS_KEPT)
def _loaded(
    path: Path, manifest_text: bytes, options: tuple[tuple[str, object], ...]
) -> Classifier:
    """`manifest_text` is only part of the key: any change to a model changes its manifest."""
    return load(path, options=dict(options))


def merge(*models: PathLike | Classifier) -> Classifier:
    """A model with the tasks of all `models`, as if it had learned them itself."""
    if len(models) < 2:
        raise ModelError("merging takes at least two models")
    handles = [handle_of(m if isinstance(m, Classifier) else load(m)) for m in models]
    merged = merge_states([handle.state for handle in handles])
    return classifier_on(Handle(merged, dict(handles[0].saved)))
