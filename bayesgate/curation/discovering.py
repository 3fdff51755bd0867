"""Finds clusters of images that look like each other and like no learned class."""

import numpy as np
from scipy import sparse

from bayesgate.curation.neighbours import cells, members_of
from bayesgate.curation.pool import NEIGHBOURS, Pool
from bayesgate.learner import Scores

_SPREADING_STEPS = 8
_ORDINARY = 0.5  # the strangeness of an average image
_UNKNOWN = 0.9
_SIZE_POWER = 0.1
_KMEANS_ROUNDS = 20


def discover(
    pool: Pool, scores: Scores | None, known: np.ndarray | None = None, count: int = 10
) -> list[np.ndarray]:
    """The rows of up to `count` clusters, best first, each beginning with its most typical image.

    A set of copies is there once, and `known` images not at all. Without `scores`, every image is
    in a cluster.
    """
    free = pool.open_points(known)
    if not free.any():
        return []
    found = _cells(pool, free, count) if scores is None else _strange(pool, scores, free, count)
    return [pool.distinct[_typical_first(pool, members)] for members in found]


def _strange(pool: Pool, scores: Scores, free: np.ndarray, count: int) -> list[np.ndarray]:
    """Each cluster grows from the strangest neighbourhood that is left."""
    strangeness = pool.strangeness(scores)
    if scores.unknown is not None:  # ranks alone would call half of a wholly new pool ordinary
        unknown = scores.unknown[pool.distinct]
        strangeness = np.where(unknown, np.maximum(strangeness, _UNKNOWN), strangeness)
    graph = _graph(pool)
    found: list[np.ndarray] = []
    while len(found) < count and free.any():
        around = np.where(free, pool.around(np.where(free, strangeness, 0)), 0)
        if around.max() <= _ORDINARY:
            break
        seed = pool.neighbours[around.argmax()]
        members = _grown(graph, seed[free[seed]], strangeness, free)
        free[members] = False
        found.append(members)
    return found


def _graph(pool: Pool) -> sparse.csr_array:
    """Each row averages over an image's neighbours, and over those whose neighbour it is."""
    size, width = pool.neighbours.shape
    ends = np.repeat(np.arange(size), width), pool.neighbours.ravel()
    links = sparse.csr_array((np.ones(size * width), ends), (size, size))
    links = links + links.T
    return sparse.diags_array(1 / links.sum(axis=1)) @ links


def _grown(
    graph: sparse.csr_array, seed: np.ndarray, strangeness: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """Spreads from `seed` through strange images, and stops where they turn ordinary."""
    reached = np.zeros(len(free))
    for _ in range(_SPREADING_STEPS):
        reached[seed] = 1
        reached = graph @ reached * strangeness * free
    reached[seed] += 1
    order = np.argsort(-reached, kind="stable")[: np.count_nonzero(reached)]
    sizes = np.arange(1, len(order) + 1)
    merit = (np.cumsum(strangeness[order]) / sizes - _ORDINARY) * sizes**_SIZE_POWER
    least = min(NEIGHBOURS, len(order))
    return order[: least + merit[least - 1 :].argmax()]


def _cells(pool: Pool, free: np.ndarray, count: int) -> list[np.ndarray]:
    """The tightest first."""
    rows = np.flatnonzero(free)
    cell, _ = cells(pool.points[rows], min(count, 1 + len(rows) // NEIGHBOURS), _KMEANS_ROUNDS)
    found = [rows[members] for members in members_of(cell)]
    return sorted(found, key=lambda m: -np.linalg.norm(pool.points[m].sum(0)) / (len(m) + 5))


def _typical_first(pool: Pool, members: np.ndarray) -> np.ndarray:
    points = pool.points[members]
    return members[np.argsort(-points @ points.mean(axis=0), kind="stable")]
