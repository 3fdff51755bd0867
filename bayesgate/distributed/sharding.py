"""Dividing rows among the devices that `use_devices` has chosen, and joining the results."""

import hashlib
import io
import json
from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np

from bayesgate.distributed.devices import active_workers, alone, replica_count
from bayesgate.errors import BayesGateError, TrainingError
from bayesgate.types import Tensor

Nested: TypeAlias = Tensor  # an array or a tensor, or tuples, lists and dicts of them
JsonT = TypeVar("JsonT")

_DONE, _FAILED = b"+", b"-"


def share(count: int, part: int, parts: int) -> range:
    """One of `parts` nearly equal runs of rows; only the last ones can be empty."""
    size, extra = divmod(count, parts)
    return range(part * size + min(part, extra), (part + 1) * size + min(part + 1, extra))


def own_rows() -> Callable[[int], range]:
    """Says which of so many rows `divide_among_workers` leaves to this worker, in any thread."""
    workers = active_workers()
    if workers is None:
        return range
    number, size = workers.number, len(workers.addresses)
    return lambda count: share(count, number, size) or range(min(count, 1))


def divide_among_workers(work: Callable[[range], Nested], count: int) -> Nested:
    """`work(range(count))`, with each worker doing its own rows `alone` and receiving the rest.

    `work` gives nested NumPy arrays with an entry for each row.
    """
    workers, rows = active_workers(), own_rows()(count)
    if workers is None:
        return work(rows)
    import tensorflow as tf

    try:
        with alone():
            result = work(rows)
    except BayesGateError as error:
        workers.exchange(_FAILED + str(error).encode(errors="backslashreplace"))
        raise
    packed = io.BytesIO()
    np.savez(packed, *tf.nest.flatten(result))
    parts = []
    messages = workers.exchange(_DONE + packed.getvalue())
    for address, message in zip(workers.addresses, messages, strict=True):
        if message.startswith(_FAILED):
            raise TrainingError(f"the worker at {address} failed: {message[1:].decode()}")
        parts.append(np.load(io.BytesIO(message[1:])).values())
    joined = [np.concatenate(arrays)[:count] for arrays in zip(*parts, strict=True)]
    return tf.nest.pack_sequence_as(result, joined)


def from_each_worker(value: JsonT) -> list[JsonT]:
    """Every worker's JSON `value`, the chief's first: what a decision for all may depend on."""
    if (workers := active_workers()) is None:
        return [value]
    return [json.loads(message) for message in workers.exchange(json.dumps(value).encode())]


def require_agreement(subject: str, describe: Callable[[], str]) -> None:
    """Refuse to go on unless `describe()` is the same on every worker."""
    if (workers := active_workers()) is None:
        return
    digests = from_each_worker(hashlib.sha256(ascii(describe()).encode()).hexdigest())
    for address, digest in zip(workers.addresses, digests, strict=True):
        if digest != digests[0]:
            raise TrainingError(f"the worker at {address} does not have the chief's {subject}")


def spread(function: Callable[[Tensor], Nested]) -> Callable[[np.ndarray], Nested]:
    """A NumPy version of a keras.ops function of a batch, with each replica doing some rows."""
    import tensorflow as tf

    from bayesgate.distributed.replicas import Replicated

    versions: dict[tf.distribute.Strategy, Replicated] = {}

    def call(batch: np.ndarray) -> Nested:
        strategy = tf.distribute.get_strategy()
        if strategy not in versions:
            versions[strategy] = Replicated(function, gather=True)
        run = versions[strategy]
        # An idle replica repeats the first row, since not every kernel takes an empty batch.
        results = run([(batch[share(len(batch), n, run.count) or range(1)],) for n in run.local])
        return tf.nest.map_structure(lambda tensor: tensor.numpy()[: len(batch)], results)

    return call


def sum_over_devices(function: Callable[..., Nested], *arrays: np.ndarray) -> Nested:
    """The float64 sum of `function(xp, *rows)` over each replica's rows, which may be none.

    `xp` is NumPy on one device and TensorFlow's copy of its interface on several.
    """
    exact = [np.asarray(array, "float64") for array in arrays]
    if replica_count() == 1:
        return function(np, *exact)
    import tensorflow as tf

    from bayesgate.distributed.replicas import Replicated

    run = Replicated(lambda *rows: function(tf.experimental.numpy, *rows))
    shares = [share(len(exact[0]), number, run.count) for number in run.local]
    sums = run([tuple(array[rows.start : rows.stop] for array in exact) for rows in shares])
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), sums)
