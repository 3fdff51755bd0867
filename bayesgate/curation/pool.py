"""Images without labels, and what can be known of them before any model is asked."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesgate.curation.neighbours import nearest, principal_points
from bayesgate.data.fingerprints import linked, near_pairs
from bayesgate.learner import Scores
from bayesgate.vectors import unit_length

NEIGHBOURS = 10
_LEAST_NEIGHBOURS = 4
_KEPT_NEIGHBOURS = 30  # so that enough are left when some become known
_LEAST_DIMENSIONS, _DIMENSIONS = 4, 128
_DOUBT_WEIGHT = 0.7


@dataclass(frozen=True)
class Pool:
    """A set of copies counts once, as its first row: `points` and `neighbours` are of those."""

    embedded: np.ndarray  # (images, features) float32
    original: np.ndarray  # (images,) the first row of each image's set of copies
    distinct: np.ndarray  # the rows that are their own original
    points: np.ndarray  # (distinct, dimensions), of unit length
    neighbours: np.ndarray  # (distinct, some) positions in `distinct`, nearest and own first

    @classmethod
    def of(
        cls,
        embedded: np.ndarray,
        fingerprints: np.ndarray | None = None,
        *,
        original: np.ndarray | None = None,
    ) -> Self:
        """Give `original` where the copies are known; `fingerprints` alone can only guess them."""
        embedded = embedded.astype("float32", copy=False)
        rows = np.arange(len(embedded))
        if original is None:
            original = rows if fingerprints is None else linked(len(rows), near_pairs(fingerprints))
        distinct = np.flatnonzero(original == rows)
        if not len(distinct):
            return cls(embedded, original, distinct, embedded, np.empty((0, 1), int))
        # In as many whitened directions as there are images, all would be equally far apart.
        dimensions = int(np.clip(len(distinct) // 4, _LEAST_DIMENSIONS, _DIMENSIONS))
        along, variances = principal_points(embedded, dimensions)
        # Half whitened, or the few strongest directions would decide what is alike.
        points = unit_length(along[distinct] / variances**0.25)
        return cls(embedded, original, distinct, points, nearest(points, _KEPT_NEIGHBOURS))

    def open_points(self, known: np.ndarray | None) -> np.ndarray:
        """Of each distinct image, whether neither it nor a copy of it is `known`."""
        if known is None:
            return np.ones(len(self.distinct), bool)
        return ~np.isin(self.distinct, self.original[np.asarray(known, bool)])

    def doubt(self, scores: Scores) -> np.ndarray:
        """Of each distinct image, the share of the pool that the model is surer of."""
        if scores.probabilities.shape[1] == 1:
            return self.novelty(scores)
        return shares_below(-scores.probabilities.max(axis=1)[self.distinct])

    def novelty(self, scores: Scores) -> np.ndarray:
        """Of each distinct image, the share of the pool that is less novel."""
        if scores.novelty is None:
            return np.full(len(self.distinct), 0.5)
        return shares_below(scores.novelty[self.distinct])

    def strangeness(self, scores: Scores) -> np.ndarray:
        """Of each distinct image, from 0 to 1: how little it is like any learned class.

        Novelty misses a new class that lies between old ones, and doubt one that lies beyond them.
        """
        if scores.novelty is None:
            return self.doubt(scores)
        return _DOUBT_WEIGHT * self.doubt(scores) + (1 - _DOUBT_WEIGHT) * self.novelty(scores)

    def around(self, values: np.ndarray) -> np.ndarray:
        """The mean over each distinct image's neighbourhood."""
        return values[self.neighbours[:, : _size(len(values))]].mean(axis=1)

    def neighbours_among(self, free: np.ndarray) -> np.ndarray:
        """The neighbourhoods of free images alone, where they still have enough of them."""
        size = _size(int(free.sum()))
        neighbours = self.neighbours[free & (free[self.neighbours].sum(axis=1) >= size)]
        first = np.argsort(~free[neighbours], axis=1, kind="stable")[:, :size]
        return np.take_along_axis(neighbours, first, axis=1)


def _size(images: int) -> int:
    """Of a neighbourhood, which must stay a small part of a small pool."""
    return max(min(images // 6, NEIGHBOURS), _LEAST_NEIGHBOURS)


def shares_below(values: np.ndarray) -> np.ndarray:
    from scipy import stats  # slow to import, and every command imports this module

    return (stats.rankdata(values) - 0.5) / len(values)
