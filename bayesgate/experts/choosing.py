"""Picks one of several candidates, in operations that every export format has."""

import numpy as np
from keras import ops

from bayesgate.experts.head import Tensor


def first_least(values: Tensor) -> Tensor:
    """One-hot along the last axis. Keras's argmin uses bit operations that LiteRT lacks."""
    least = ops.cast(values <= ops.min(values, axis=-1, keepdims=True), "float32")
    ranked = least * np.arange(values.shape[-1], 0, -1, dtype="float32")
    return ops.cast(ranked >= ops.max(ranked, axis=-1, keepdims=True), "float32")
