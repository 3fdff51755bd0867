"""Formulas on feature vectors. `xp` is NumPy, or keras.ops inside a network."""

from typing import Any

import numpy as np

TINY = 1e-12


def unit_length(features: Any, xp: Any = np) -> Any:
    return features / xp.sqrt(xp.sum(features * features, axis=-1, keepdims=True) + TINY)


def squared_distances(points: Any, centres: np.ndarray, xp: Any = np) -> Any:
    """(points, centres), and never quite zero."""
    lengths = xp.sum(points * points, axis=-1, keepdims=True)
    return xp.maximum(lengths - 2 * product(points, centres.T) + (centres**2).sum(axis=1), TINY)


def product(rows: Any, matrix: np.ndarray) -> Any:
    """`rows @ matrix`. One row avoids BLAS, whose threads then spin and slow the next image."""
    if isinstance(rows, np.ndarray) and len(rows) == 1:
        return np.einsum("ri,ij->rj", rows, matrix)
    return rows @ matrix
