"""Streams images through a predictor."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from bayesgate.curation.sorting import Sorter
from bayesgate.data.regions.undivided import is_one_image, likely_regions
from bayesgate.data.sources import ImageSource
from bayesgate.decisions.drift import SAMPLE
from bayesgate.distributed.engine import on_ray
from bayesgate.errors import ImageError, OptionError
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import LoadedImages, one_ahead
from bayesgate.learner import Scores
from bayesgate.model.cluster.streaming import streamed
from bayesgate.model.predict.deciding import Batch
from bayesgate.model.predict.rows import Answered, Prediction, RowMaker
from bayesgate.model.state import State, feature_cache
from bayesgate.progress import progress_bar
from bayesgate.storage.knowledge import Task, task_name
from bayesgate.types import PathLike

_FIRST_CHUNK = 32
_LARGEST_CHUNK = 256
_CHUNK_SECONDS = 2.0
_WATCHED_OF_A_STREAM = 0.25


def row_maker(
    batch: Batch,
    task: str | None = None,
    top_k: int = 1,
    coverage: float | None = None,
    each_class: bool = False,
) -> RowMaker:
    if top_k < 1:
        raise OptionError(f"top_k must be at least 1, got {top_k}")
    if each_class and coverage is None:
        raise OptionError("`each_class=True` needs a `coverage`, such as 0.95")
    state = batch.state
    given = None if task is None else state.knowledge.task(task_name(task))
    maker = RowMaker(state.knowledge, batch.decider_within(given), given, top_k)
    maker = replace(maker, own_columns=state.predictor.own_columns)
    if coverage is None:
        return maker
    floors = state.conformal_scores.floors(coverage, maker.candidates, each_class)
    return replace(maker, set_floors=floors)


def sorting(
    maker: RowMaker, state: State, folder: PathLike | None, min_confidence: float | None
) -> RowMaker:
    """`maker`, which also puts each image into `folder` if there is one."""
    if folder is not None:
        return replace(maker, sorter=Sorter(folder, maker.folders, min_confidence, state.reading))
    if min_confidence is not None and maker.decider.taxonomy is None:
        raise OptionError("`min_confidence` needs `sort_into='FOLDER'` or a `taxonomy`")
    return maker


def rows_of(
    batch: Batch, maker: RowMaker, sources: Iterable[ImageSource], cache: bool | None
) -> Iterator[Prediction]:
    return batch.rows(maker, answer(batch.state, sources, feature_cache(cache), maker.task))


def probabilities_of(
    batch: Batch, maker: RowMaker, sources: list[ImageSource], cache: bool | None
) -> np.ndarray:
    """(images, classes). A bad image is an error."""
    parts = [np.empty((0, len(maker.knowledge.classes)))]
    answers = answer(batch.state, sources, feature_cache(cache), maker.task)
    parts += (scores.probabilities for scores in readable(answers))
    return batch.given(np.concatenate(parts), maker.decider)


def readable(answers: Iterable[Answered]) -> Iterator[Scores]:
    """A bad image is an error."""
    for answered in answers:
        for source, error in zip(answered.images.sources, answered.images.errors, strict=True):
            if error:
                raise ImageError(f"cannot read {source.name or 'an image'}: {error}")
        if answered.scores:
            yield answered.scores


def answer(
    state: State,
    sources: Iterable[ImageSource],
    cache: FeatureCache | None,
    task: Task | None = None,
    facts: bool = False,
) -> Iterator[Answered]:
    """Scores `sources` chunk by chunk. Say `facts` if their fingerprints will be asked for."""
    listed = sources if isinstance(sources, list) else []
    count, watched = len(listed) if listed and all(map(is_one_image, listed)) else None, None
    if on_ray():
        likely = sum(map(likely_regions, listed))
        watched = min(SAMPLE / likely, 1) if likely else _WATCHED_OF_A_STREAM
    work = partial(_scored, task=task.name if task else None, facts=facts, watched=watched)
    return _counted(streamed(work, state, sources, cache), count)


def _counted(
    chunks: Iterable[tuple[LoadedImages, Scores | None]], count: int | None
) -> Iterator[Answered]:
    with progress_bar("predicting", count) as bar:
        for images, scores in chunks:
            bar.update(len(images))
            yield Answered(images, scores)


def _scored(
    state: State,
    sources: Iterable[ImageSource],
    cache: FeatureCache | None,
    *,
    task: str | None,
    facts: bool,
    watched: float | None,
) -> Iterator[tuple[LoadedImages, Scores | None]]:
    """Chunks grow while they are quick, and one is decoded ahead.

    Residuals are as large as features, so a worker sends only those that are `watched` for drift.
    """
    predictor, among = state.predictor, None if task is None else state.knowledge.task(task)
    size, sampled = _FIRST_CHUNK, sys.maxsize
    if watched is not None:
        sampled = math.ceil(watched * len(sources := list(sources)))

    def chunks() -> Iterator[list[ImageSource]]:
        remaining = iter(sources)
        for part in (islice(remaining, sampled), remaining):
            while chunk := list(islice(part, size)):
                yield chunk

    def load(chunk: list[ImageSource]) -> LoadedImages:
        return state.images(chunk, cache).load(predictor.features, predictor.pixels, facts)

    for images in one_ahead(load, chunks()):
        start = time.monotonic()
        readable = images.subset(row for row, error in enumerate(images.errors) if error is None)
        scores = predictor.scores(readable, among) if len(readable) else None
        if time.monotonic() - start < _CHUNK_SECONDS:
            size = min(2 * len(images), _LARGEST_CHUNK)
        yield images, replace(scores, residuals=None) if scores and sampled <= 0 else scores
        sampled -= len(images)
