"""The Bayesian gate over a model's tasks, for any method that routes with it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.gates.class_sums import ClassSums
from bayesgate.gates.constants import constants_for
from bayesgate.gates.embedding import check_width
from bayesgate.gates.gaussian import GaussianGate
from bayesgate.storage.knowledge import Knowledge, Task
from bayesgate.types import Label
from bayesgate.vectors import unit_length

SUMS = "sums"  # the name of a task's file
_ROWS_A_STEP = 1024


def embed(features: np.ndarray) -> np.ndarray:
    check_width(features.shape[1])
    return unit_length(features.astype("float64"))


def sum_up(
    classes: Sequence[Label], targets: np.ndarray, chunks: Iterable[np.ndarray]
) -> ClassSums:
    """The sums of embedded features that come in `chunks`, in bounded memory."""
    return ClassSums.total(ClassSums.of(classes, *step) for step in in_steps(targets, chunks))


def in_steps(
    targets: np.ndarray, chunks: Iterable[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Targets and their features, in steps large enough for an efficient matrix product."""
    rows = itertools.chain.from_iterable(chunks)
    start = 0
    while step := list(itertools.islice(rows, _ROWS_A_STEP)):
        yield targets[start : start + len(step)], np.array(step)
        start += len(step)


def stored_total(tasks: Iterable[Task], file: str = SUMS) -> ClassSums:
    return ClassSums.restore_total((task.classes, task.files[file].read()) for task in tasks)


def gate_of(knowledge: Knowledge, backbone: Backbone) -> GaussianGate:
    """Its classes are `knowledge.classes`, in that order."""
    sums = stored_total(knowledge.tasks).of_classes(knowledge.classes)
    return GaussianGate(sums, constants_for(backbone.spec))


def task_shares(knowledge: Knowledge) -> np.ndarray:
    """(classes, tasks): multiplying class probabilities by it gives task probabilities.

    A class in several tasks is divided among them by their numbers of its images.
    """
    counts = np.zeros((len(knowledge.classes), len(knowledge.tasks)))
    for position, task in enumerate(knowledge.tasks):
        counts[knowledge.columns(task.classes), position] = task.counts
    return counts / counts.sum(axis=1, keepdims=True)
