"""Formulas on feature vectors. `xp` is NumPy, or keras.ops inside a network."""

from types import ModuleType

import numpy as np

from bayesgate.types import Tensor

TINY = 1e-12


def unit_length(features: Tensor, xp: ModuleType = np) -> Tensor:
    return features / xp.sqrt(xp.sum(features * features, axis=-1, keepdims=True) + TINY)


def squared_distances(points: Tensor, centres: np.ndarray, xp: ModuleType = np) -> Tensor:
    """(points, centres), and never quite zero."""
    lengths = xp.sum(points * points, axis=-1, keepdims=True)
    return xp.maximum(lengths - 2 * product(points, centres.T) + (centres**2).sum(axis=1), TINY)


def product(rows: Tensor, matrix: np.ndarray) -> Tensor:
    """`rows @ matrix`. One row avoids BLAS, whose threads then spin and slow the next image."""
    if isinstance(rows, np.ndarray) and len(rows) == 1:
        return np.einsum("ri,ij->rj", rows, matrix)
    return rows @ matrix


def first_least(values: Tensor) -> Tensor:
    """One-hot along the last axis. Keras's argmin uses bit operations that LiteRT lacks."""
    from keras import ops

    least = ops.cast(values <= ops.min(values, axis=-1, keepdims=True), "float32")
    ranked = least * np.arange(values.shape[-1], 0, -1, dtype="float32")
    return ops.cast(ranked >= ops.max(ranked, axis=-1, keepdims=True), "float32")
