"""Mixed precision for fine-tuning, on GPUs that compute in bfloat16."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf

from bayesgate.distributed.devices import replica_count

_FIRST_WITH_BFLOAT16 = (8, 0)  # NVIDIA's Ampere; bfloat16 has float32's range, so no loss scaling


@contextmanager
def mixed_precision(layers: Iterable[keras.Layer]) -> Iterator[None]:
    """Let these layers compute in bfloat16 inside the block. Their weights stay float32."""
    before = [(layer, layer.dtype_policy) for layer in layers] if _pays() else []
    for layer, _ in before:
        layer.dtype_policy = "mixed_bfloat16"
    try:
        yield
    finally:
        for layer, policy in before:
            layer.dtype_policy = policy


def _pays() -> bool:
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    oldest = min((each.get("compute_capability", (0, 0)) for each in details), default=(0, 0))
    return replica_count() > 1 and oldest >= _FIRST_WITH_BFLOAT16
