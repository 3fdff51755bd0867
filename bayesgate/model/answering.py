"""Streams images through a predictor."""

import itertools
import time
from collections.abc import Iterable, Iterator

import numpy as np

from bayesgate.data.sources import ImageSource
from bayesgate.errors import ImageError, OptionError
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import LoadedImages, one_ahead
from bayesgate.model.rows import Answered, Prediction, RowMaker
from bayesgate.model.state import State, feature_cache
from bayesgate.progress import progress_bar
from bayesgate.storage.knowledge import Task, task_name

_FIRST_CHUNK = 32
_LARGEST_CHUNK = 256
_CHUNK_SECONDS = 2.0


def row_maker(
    state: State, task: str | None, top_k: int = 1, coverage: float | None = None
) -> RowMaker:
    if top_k < 1:
        raise OptionError(f"top_k must be at least 1, got {top_k}")
    return RowMaker(
        state.knowledge,
        None if task is None else state.knowledge.task(task_name(task)),
        top_k,
        None if coverage is None else state.set_floor(coverage),
    )


def rows_of(
    state: State, maker: RowMaker, sources: Iterable[ImageSource], cache: bool | None
) -> Iterator[Prediction]:
    _ = state.predictor  # An empty model is refused now, not at the first row.
    chunks = answer(state, sources, feature_cache(cache), maker.task)
    return (row for answered in chunks for row in maker.rows(answered))


def probabilities_of(
    state: State, sources: list[ImageSource], task: Task | None, cache: bool | None
) -> np.ndarray:
    """(images, classes). A bad image is an error."""
    parts = [np.empty((0, len(state.knowledge.classes)))]
    for answered in answer(state, sources, feature_cache(cache), task):
        for source, error in zip(answered.sources, answered.errors, strict=True):
            if error:
                raise ImageError(f"cannot read {source.path or 'an image'}: {error}")
        parts += [answered.scores.probabilities] if answered.scores else []
    return np.concatenate(parts)


def answer(
    state: State,
    sources: Iterable[ImageSource],
    cache: FeatureCache | None,
    task: Task | None = None,
) -> Iterator[Answered]:
    """Score `sources` in chunks, which grow while they are quick, decoding one chunk ahead."""
    predictor, remaining = state.predictor, iter(sources)
    size = _FIRST_CHUNK

    def load(chunk: list[ImageSource]) -> LoadedImages:
        return state.images(chunk, cache).load(predictor.features, predictor.pixels)

    chunks = iter(lambda: list(itertools.islice(remaining, size)), [])
    with progress_bar("predicting", len(sources) if isinstance(sources, list) else None) as bar:
        for images in one_ahead(load, chunks):
            start = time.monotonic()
            errors = images.errors
            readable = images.subset(row for row, error in enumerate(errors) if error is None)
            scores = predictor.scores(readable, task) if len(readable) else None
            if time.monotonic() - start < _CHUNK_SECONDS:
                size = min(2 * len(images), _LARGEST_CHUNK)
            bar.update(len(images))
            yield Answered(images.sources, errors, scores)
