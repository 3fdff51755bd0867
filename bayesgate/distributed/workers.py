"""This process as one of several workers."""

import faulthandler
import functools

import numpy as np
import tensorflow as tf

from bayesgate.distributed.cluster import Cluster, start_timeout
from bayesgate.distributed.replicas import Replicated
from bayesgate.errors import OptionError

# What a collective operation raises when another worker has gone.
LOST = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)
_SETUP_SECONDS = 120
_WORD = np.dtype("<i8")  # collectives do not carry single bytes


class Workers:
    """Joins the cluster. TensorFlow allows that once in a process, before any other use."""

    def __init__(self, cluster: Cluster) -> None:
        self.addresses = cluster.addresses
        self.number = cluster.number
        cluster.roll_call(start_timeout())
        # Should a worker die just now, TensorFlow never returns to Python: only this can end it.
        faulthandler.dump_traceback_later(_SETUP_SECONDS, exit=True, file=2)
        try:
            self.strategy = tf.distribute.MultiWorkerMirroredStrategy()
        except RuntimeError as error:
            raise OptionError(
                f"devices 'multi-worker' must be chosen before TensorFlow is first used: {error}"
            ) from None
        finally:
            faulthandler.cancel_dump_traceback_later()

    @functools.cached_property
    def _gather(self) -> Replicated:
        return Replicated(lambda words, size: (words, size), gather=True)

    def exchange(self, message: bytes) -> list[bytes]:
        """Every worker's message, in order. All must call this, within the strategy's scope."""
        devices = len(self._gather.local)
        mine, nothing = _as_words(message), _as_words(b"")
        words, sizes = (each.numpy() for each in self._gather([mine] + [nothing] * (devices - 1)))
        parts = np.split(words, np.cumsum(sizes // _WORD.itemsize + 1)[:-1])
        return [part.tobytes()[:size] for part, size in zip(parts, sizes, strict=True)][::devices]


def _as_words(message: bytes) -> tuple[np.ndarray, np.ndarray]:
    padding = bytes(_WORD.itemsize - len(message) % _WORD.itemsize)
    return np.frombuffer(message + padding, _WORD), np.array([len(message)], _WORD)
