"""Nearest neighbours and cells of similar images, in time that grows with the images."""

import numpy as np
from scipy import linalg, sparse

from bayesgate.vectors import TINY, unit_length

_SAMPLE = 4096
_CELL = 256
_CELLS_SEARCHED = 16
_ROWS_A_STEP = 512
_ROUNDS = 6


def principal_points(embedded: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """The features along their main directions, and the variance along each."""
    random = np.random.default_rng(0)
    sample = embedded[np.sort(random.permutation(len(embedded))[:_SAMPLE])]
    middle = sample.mean(axis=0)
    sample = sample - middle
    if len(sample) < sample.shape[1]:
        basis = linalg.qr(sample.T, mode="economic")[0]
    else:
        basis = np.eye(sample.shape[1], dtype=sample.dtype)
    if basis.shape[1] > 2 * dimensions:  # subspace iteration is quicker than all eigenvectors
        basis = random.standard_normal((sample.shape[1], 2 * dimensions), dtype="float32")
        for _ in range(2):
            basis = linalg.qr(sample.T @ (sample @ basis), mode="economic")[0]
    along = sample @ basis
    variances, turn = linalg.eigh(along.T @ along / len(sample))
    axes = basis @ turn[:, ::-1][:, :dimensions]
    return embedded @ axes - middle @ axes, np.maximum(variances[::-1][:dimensions], TINY)


def nearest(points: np.ndarray, count: int) -> np.ndarray:
    """(points, count): the rows nearest to each unit-length point, beginning with its own.

    Exact for a few thousand points. Of more, only those in the nearest cells are compared.
    """
    count = min(count, len(points))
    if len(points) <= _CELL * _CELLS_SEARCHED:
        cell, centres = np.zeros(len(points), int), points[:1]
    else:
        cell, centres = cells(points, len(points) // _CELL)
    members = members_of(cell)
    sizes = np.array([len(rows) for rows in members])
    found = np.empty((len(points), count), int)
    for own, centre in enumerate(centres):
        order = np.argsort(-(centres @ centre))
        enough = 1 + np.searchsorted(np.cumsum(sizes[order]), _CELL * _CELLS_SEARCHED)
        others = np.concatenate([members[own], *(members[c] for c in order[:enough] if c != own)])
        compared = points[others].T
        for start in range(0, sizes[own], _ROWS_A_STEP):
            rows = members[own][start : start + _ROWS_A_STEP]
            gaps = -points[rows] @ compared
            np.fill_diagonal(gaps[:, start:], -np.inf)
            best = np.argpartition(gaps, count - 1, axis=1)[:, :count]
            ranks = np.take_along_axis(gaps, best, 1).argsort(axis=1)
            found[rows] = others[np.take_along_axis(best, ranks, 1)]
    return found


def cells(points: np.ndarray, count: int, rounds: int = _ROUNDS) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means: each point's cell, and the centres. Empty cells are dropped."""
    centres = points[np.random.default_rng(0).permutation(len(points))[:count]]
    steps = np.array_split(points, 1 + len(points) // _SAMPLE)
    for _ in range(rounds):
        closest = np.concatenate([(step @ centres.T).argmax(axis=1) for step in steps])
        cell = np.unique(closest, return_inverse=True)[1]
        belongs = sparse.csr_array((np.ones(len(cell), "float32"), (cell, np.arange(len(cell)))))
        centres = unit_length(belongs @ points)
    return cell, centres


def members_of(cell: np.ndarray) -> list[np.ndarray]:
    """The rows of each value that occurs in `cell`, in the order of the values."""
    order = np.argsort(cell, kind="stable")
    return np.split(order, 1 + np.flatnonzero(np.diff(cell[order]))) if len(cell) else []
