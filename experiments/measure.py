"""Test a model on every task that it has learned."""

from collections.abc import Sequence

import numpy as np

from bayesgate import Classifier
from bayesgate.data.labelled import LabelledImages
from bayesgate.errors import DataError
from bayesgate.evaluation.table import ScoredTable
from experiments.record import Evaluation
from experiments.tasks import TaskData, joined
from experiments.timing import stopwatch


def evaluate(
    model: Classifier, tasks: Sequence[TaskData], needs_task_name: bool, cache: bool
) -> Evaluation:
    images = [len(task.test) for task in tasks]
    with stopwatch() as seconds:
        correct_given_task = [scored(model, task.test, cache, task.name).right for task in tasks]
    if needs_task_name:
        return Evaluation(images=images, correct_given_task=correct_given_task, seconds=seconds)

    test = joined([task.test for task in tasks])
    scored(model, test.subset([0]), cache)  # loading and tracing are not inference time
    with stopwatch() as seconds:
        table = scored(model, test, cache)
    return Evaluation(
        images=images,
        correct_given_task=correct_given_task,
        correct=[int(part.sum()) for part in np.split(table.correct, np.cumsum(images)[:-1])],
        right_task=int(table.routed({task.name: task.classes for task in tasks}).sum()),
        ece=table.calibration_error,
        seconds=seconds,
    )


def scored(
    model: Classifier, test: LabelledImages, cache: bool, task: str | None = None
) -> ScoredTable:
    rows = list(model.predict_iter(test.sources, task=task, cache=cache))
    if error := next((row["error"] for row in rows if row["error"]), None):
        raise DataError(f"a test image cannot be used: {error}")
    return ScoredTable.of_rows(rows, test.labels)
