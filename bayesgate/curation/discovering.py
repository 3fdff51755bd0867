"""Finds clusters of images that look like each other and like no learned class.

Doubt alone also finds the images between two learned classes. Those stray from their class each in
its own way, so that their mean lies close to it. The images of a new class stray together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from bayesgate.curation.neighbours import cells, members_of
from bayesgate.curation.pool import NEIGHBOURS, Pool, shares_below
from bayesgate.gates.class_sums import ClassSums
from bayesgate.learner import Scores
from bayesgate.vectors import TINY, squared_distances

_MOST_SEEDS = 300
_UNKNOWN = 0.9
_MOST_SETTLED = 0.75
_SURE, _USUAL_NOVELTY = 0.95, 0.7
_PRIOR_IMAGES = 500
_KMEANS_ROUNDS = 20
_ROUNDS = 2
_WIDEST = 2.25  # times the members' mean squared distance from their middle
_NEARER = 0.9  # than to a class: a wrong member costs more than a missing one


def discover(
    pool: Pool,
    scores: Scores | None,
    known: np.ndarray | None = None,
    count: int = 10,
    sums: ClassSums | None = None,
) -> list[np.ndarray]:
    """The rows of up to `count` clusters, best first, each beginning with its most typical image.

    A set of copies is there once, and `known` images not at all. `sums` are the model's, of
    features like the pool's. Without `scores`, every image is in a cluster.
    """
    free = pool.open_points(known)
    if not free.any():
        return []
    if scores is None:
        found = _cells(pool, free, count)
    else:
        cores, strangeness = _strange_neighbourhoods(pool, scores, free)
        if not len(cores):
            return []
        members, cores = np.unique(cores, return_inverse=True)
        rows = pool.distinct[members]
        if sums is None:
            space = _Space.guessed(pool, scores, members)
        else:
            space = _Space.whitened(pool.embedded[rows], sums)
        found = [members[each] for each in _clusters(space, cores, strangeness, count)]
    return [pool.distinct[_typical_first(pool, members)] for members in found]


@dataclass(frozen=True)
class _Space:
    points: np.ndarray
    centres: np.ndarray  # of the learned classes

    @classmethod
    def whitened(cls, embedded: np.ndarray, sums: ClassSums) -> Self:
        """The ways in which learned classes already vary count for little."""
        scatter = sums.scatter.astype("float32")
        spread = max(np.trace(scatter) / sums.counts.sum(), 1e-3) / len(scatter)
        scatter[np.diag_indices(len(scatter))] += _PRIOR_IMAGES * spread
        root = linalg.cholesky(scatter, lower=True, overwrite_a=True, check_finite=False)
        means = (sums.sums / sums.counts[:, None]).astype("float32")
        joined = np.vstack([embedded, means]) - means.mean(axis=0)
        white = linalg.solve_triangular(root, joined.T, lower=True, check_finite=False).T
        return cls(white[: len(embedded)], white[len(embedded) :])

    @classmethod
    def guessed(cls, pool: Pool, scores: Scores, members: np.ndarray) -> Self:
        """For methods without sums: a class lies amid the images that are taken for it."""
        weights = scores.probabilities[pool.distinct] ** 4 + TINY
        return cls(pool.points[members], weights.T @ pool.points / weights.sum(axis=0)[:, None])

    def to_classes(self, points: np.ndarray) -> np.ndarray:
        return squared_distances(points, self.centres).min(axis=1)


def _strange_neighbourhoods(
    pool: Pool, scores: Scores, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those of the stranger half of the free images, and for each the share that is less so."""
    strangeness = pool.strangeness(scores)
    if scores.unknown is not None:  # ranks alone would call half of a wholly new pool ordinary
        unknown = scores.unknown[pool.distinct]
        strangeness = np.where(unknown, np.maximum(strangeness, _UNKNOWN), strangeness)
    neighbours = pool.neighbours_among(free)
    around = shares_below(strangeness[neighbours].mean(axis=1))
    seeds = np.argsort(-around, kind="stable")[: max(len(around) // 2, 10 * NEIGHBOURS)]
    seeds = seeds[_settled(pool, scores)[neighbours[seeds]].mean(axis=1) < _MOST_SETTLED]
    if len(seeds) > _MOST_SEEDS:
        covered = np.zeros(len(free), bool)
        apart: list[int] = []
        for seed in seeds:
            if len(apart) < _MOST_SEEDS and not covered[neighbours[seed, 0]]:
                apart.append(seed)
                covered[neighbours[seed]] = True
        seeds = np.array(apart)
    return neighbours[seeds], around[seeds]


def _settled(pool: Pool, scores: Scores) -> np.ndarray:
    """Of each distinct image, whether nothing speaks against the class that it is taken for."""
    sure = scores.probabilities.max(axis=1) >= _SURE
    usual = True if scores.novelty is None else scores.novelty < _USUAL_NOVELTY
    return (sure & usual)[pool.distinct]


def _clusters(
    space: _Space, cores: np.ndarray, strangeness: np.ndarray, count: int
) -> list[np.ndarray]:
    """A core takes in the images that it would win if it were a class."""
    points = space.points
    alone = space.to_classes(points)
    middles = np.array([points[core].mean(axis=0) for core in cores])
    together = space.to_classes(middles)
    # A mix of learned classes also has its middle far from each, but no common stray.
    strays = points - space.centres[squared_distances(points, space.centres).argmin(axis=1)]
    common = np.array([np.square(strays[core].mean(axis=0)).sum() for core in cores])
    merit = strangeness + shares_below(np.minimum(together, common) / alone[cores].mean(axis=1))
    taken, spent = np.zeros(len(points), bool), np.zeros(len(cores), bool)
    found: list[np.ndarray] = []
    for best in np.argsort(-merit, kind="stable"):
        if len(found) == count:
            break
        if spent[best] or taken[cores[best]].any():
            continue
        members = cores[best]
        for _ in range(_ROUNDS):
            middle = points[members].mean(axis=0, keepdims=True)
            away = squared_distances(points, middle)[:, 0]
            # Or two new kinds, both far from every class, would become one cluster.
            spread = away[members].mean()
            won = ~taken & (away < np.minimum(_NEARER * alone, _WIDEST * spread))
            members = np.union1d(cores[best], np.flatnonzero(won))
        taken[members] = True
        spent |= squared_distances(middles, middle)[:, 0] < np.minimum(together, spread / 2)
        found.append(members)
    return found


def _cells(pool: Pool, free: np.ndarray, count: int) -> list[np.ndarray]:
    """The tightest first."""
    rows = np.flatnonzero(free)
    cell, _ = cells(pool.points[rows], min(count, 1 + len(rows) // NEIGHBOURS), _KMEANS_ROUNDS)
    found = [rows[members] for members in members_of(cell)]
    return sorted(found, key=lambda m: -np.linalg.norm(pool.points[m].sum(0)) / (len(m) + 5))


def _typical_first(pool: Pool, members: np.ndarray) -> np.ndarray:
    points = pool.points[members]
    return members[np.argsort(-points @ points.mean(axis=0), kind="stable")]
