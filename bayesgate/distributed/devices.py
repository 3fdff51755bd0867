"""Which devices do the work. On one device nothing here imports TensorFlow.

With several workers, every one runs the same code on the same data and ends with the same result.
They must reach each divided piece of work, and create each variable, in the same order; whatever
may differ between them, such as work that a cache can save, belongs inside `alone`.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bayesgate.errors import OptionError, TrainingError, warn
from bayesgate.runtime import start_keras

if TYPE_CHECKING:
    import tensorflow as tf

    from bayesgate.distributed.workers import Workers

DEVICES = ("auto", "one", "mirrored", "multi-worker")


@dataclass(frozen=True)
class _Choice:
    strategy: tf.distribute.Strategy | None = None
    workers: Workers | None = None
    scope: ExitStack = field(default_factory=ExitStack)


_choice: ContextVar[_Choice | None] = ContextVar("devices", default=None)  # one for each thread
_joined: Workers | None = None


@contextmanager
def use_devices(devices: str = "auto") -> Iterator[None]:
    """Copy the variables made in this block to each device, and divide its work among them.

    Inside another such block, the outer choice holds.
    """
    if devices not in DEVICES:
        raise OptionError(f"devices must be one of {', '.join(DEVICES)}, not {devices!r}")
    if _choice.get() is not None:
        yield
    elif devices == "multi-worker":
        with _as_worker():
            yield
    else:
        mirrored = devices == "mirrored" or (devices == "auto" and has_gpus(2))
        with _using(_Choice(_mirrored_strategy() if mirrored else None)):
            yield


def is_chief() -> bool:
    """Whether this process writes results: always, until it joins a cluster as another worker."""
    return _joined is None or _joined.number == 0


def active_workers() -> Workers | None:
    """The cluster that this thread's work is divided among, if any."""
    choice = _choice.get()
    return choice.workers if choice else None


def replica_count() -> int:
    """How many devices, on all workers together, this thread's work is divided among."""
    choice = _choice.get()
    return choice.strategy.num_replicas_in_sync if choice and choice.strategy else 1


@contextmanager
def alone() -> Iterator[None]:
    """Work that involves no other worker. Without a cluster this changes nothing."""
    choice = _choice.get()
    if choice is None or choice.strategy is None or choice.workers is None:
        yield
        return
    choice.scope.close()
    try:
        with _using(_Choice()):
            yield
    finally:
        choice.scope.enter_context(choice.strategy.scope())


@contextmanager
def _using(choice: _Choice) -> Iterator[None]:
    token = _choice.set(choice)
    try:
        with choice.scope:
            if choice.strategy is not None:
                choice.scope.enter_context(choice.strategy.scope())
            yield
    finally:
        _choice.reset(token)


@contextmanager
def _as_worker() -> Iterator[None]:
    global _joined
    from bayesgate.distributed.cluster import Cluster

    cluster = Cluster.from_environment()
    start_keras()
    from bayesgate.distributed.workers import LOST, Workers

    try:
        _joined = _joined or Workers(cluster)
        with _using(_Choice(_joined.strategy, _joined)):
            yield
            _joined.exchange(b"")  # no worker reports success unless all have finished
    except LOST as error:
        raise TrainingError(
            "another worker has stopped or cannot be reached; "
            "start the same command again on every worker to resume"
        ) from error


@functools.cache
def _mirrored_strategy() -> tf.distribute.Strategy:
    """One for the process, since a backbone's copies outlive the block that loaded them."""
    start_keras()
    import tensorflow as tf

    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(devices)


@functools.cache
def has_gpus(count: int) -> bool:
    """Whether TensorFlow sees so many. Without their device files, it is not even imported."""
    devices = Path("/dev")
    unnumbered = any((devices / name).exists() for name in ("dxg", "kfd"))  # WSL's and AMD's
    if not unnumbered and _nvidia_cards() < count:
        return False
    return _visible_gpus() >= count


@functools.cache
def _visible_gpus() -> int:
    start_keras()
    import tensorflow as tf

    unusable = _nvidia_cards() and not tf.config.list_physical_devices("GPU")
    if unusable and "CUDA_VISIBLE_DEVICES" not in os.environ:
        warn(
            "this machine has an NVIDIA GPU that TensorFlow cannot use, so the CPU does the work; "
            "install bayesgate[gpu], or set CUDA_VISIBLE_DEVICES= to stay on the CPU"
        )
    return len(tf.config.get_visible_devices("GPU"))


def _nvidia_cards() -> int:
    return len(list(Path("/dev").glob("nvidia[0-9]*")))
