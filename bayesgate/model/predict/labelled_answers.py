"""Labelled images on their way to `evaluate` or `calibrate`: which of them has the model seen?"""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from bayesgate.data.groups import with_own_groups
from bayesgate.data.keywords import DataKeywords
from bayesgate.data.labelled import LabelledImages
from bayesgate.data.regions.region import Void
from bayesgate.data.tables.selection import Purpose
from bayesgate.errors import warn
from bayesgate.evaluation.scoring import Familiar
from bayesgate.model.predict.answering import answer
from bayesgate.model.predict.rows import Answered
from bayesgate.model.state import State, feature_cache
from bayesgate.types import LabelledInput, Labels, listed


def read_all(
    state: State,
    data: LabelledInput,
    labels: "Labels | None",
    purpose: Purpose,
    **keywords: Unpack[DataKeywords],
) -> LabelledImages:
    """With the model's own labels. `data` may also be a list of folders and tables."""
    how: dict[str, Any] = {"purpose": purpose, **keywords}
    several = list(data) if labels is None and isinstance(data, list | tuple) else []
    if several and all(isinstance(part, str | os.PathLike) for part in several):
        parts = [state.labelled(part, **how) for part in several]
    else:
        parts = [state.labelled(data, labels, **how)]
    truth = state.knowledge.as_known(label for part in parts for label in part.labels)
    joined = LabelledImages([source for part in parts for source in part.sources], truth)
    if all(part.groups is None for part in parts):
        return joined
    names = [group for part in parts for group in part.groups or [""] * len(part)]
    return replace(joined, groups=with_own_groups(names))


class Examination:
    """Answers the images, and notes in the same pass what the ledger is asked about."""

    def __init__(self, state: State, data: LabelledImages, cache: bool) -> None:
        self._state, self._data, self._cache = state, data, feature_cache(cache)
        self._recorded = bool(state.ledger.entries)
        self._fingerprints: list[np.ndarray] = []
        self.digests: list[str | None] = []
        self.novelty: list[np.ndarray] = []  # of the readable images, chunk by chunk

    def answers(self) -> Iterator[Answered]:
        for answered in answer(self._state, self._data.sources, self._cache, facts=True):
            sources = enumerate(answered.images.sources)
            kept = answered.images.subset(n for n, each in sources if not isinstance(each, Void))
            answered = Answered(kept, answered.scores)
            self.digests += answered.images.digests()
            if answered.scores and answered.scores.novelty is not None:
                self.novelty.append(answered.scores.novelty)
            if self._recorded:
                self._fingerprints.append(answered.images.fingerprints())
            yield answered

    @cached_property
    def data(self) -> LabelledImages:
        """After `answers`: the images that they are of, where a cluster has divided the files."""
        return self._data.divided()

    def familiar(self) -> Familiar | None:
        """After `answers`. None where no task has a ledger."""
        if not self._recorded:
            return None
        ledger, groups = self._state.ledger, self.data.groups
        if not ledger.complete:
            warn(f"images learned in tasks without a ledger go unnoticed: {listed(ledger.lacking)}")
        learned = ledger.knows(self.digests)
        if not self._state.learner.as_defect_finder():  # parts from one line all look alike
            learned |= ledger.resembles(np.concatenate(self._fingerprints))
        return Familiar(learned, None if groups is None else ledger.shares_group(groups))
