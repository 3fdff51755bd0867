"""Which devices do the work. Importing this module does not import TensorFlow."""

from collections.abc import Iterator
from contextlib import contextmanager

from bayesgate.errors import OptionError

DEVICES = ("auto", "one", "mirrored", "multi-worker")


@contextmanager
def use_devices(devices: str = "auto") -> Iterator[None]:
    """Variables made inside this block are copied to each device, and work is divided up."""
    if devices not in DEVICES:
        raise OptionError(f"devices must be one of {', '.join(DEVICES)}, not {devices!r}")
    if devices in ("auto", "one"):
        yield
        return
    import tensorflow as tf

    several = tf.distribute.MirroredStrategy
    if devices == "multi-worker":
        several = tf.distribute.MultiWorkerMirroredStrategy
    with several().scope():
        yield


def is_chief() -> bool:
    """Whether this process is the one that writes results."""
    return True


def local_replicas() -> range:
    """The numbers of the replicas that this process runs."""
    import tensorflow as tf

    return range(tf.distribute.get_strategy().num_replicas_in_sync)
