"""Test a model on every task that it has learned."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesgate import Classifier
from bayesgate.data.labelled import LabelledImages
from bayesgate.errors import DataError
from bayesgate.evaluation.metrics import expected_calibration_error
from experiments.record import Evaluation
from experiments.tasks import TaskData, joined
from experiments.timing import stopwatch


def evaluate(model: Classifier, tasks: Sequence[TaskData], needs_task_name: bool) -> Evaluation:
    images = [len(task.test) for task in tasks]
    with stopwatch() as seconds:
        correct_given_task = [
            int(_is_correct(_predict(model, task.test, task.name), task.test).sum())
            for task in tasks
        ]
    if needs_task_name:
        return Evaluation(images=images, correct_given_task=correct_given_task, seconds=seconds)

    test = joined([task.test for task in tasks])
    _predict(model, test.subset([0]))  # loading and tracing are not inference time
    with stopwatch() as seconds:
        answers = _predict(model, test)
    correct = _is_correct(answers, test)
    classes_of = {task.name: set(task.classes) for task in tasks}
    routed = zip(test.labels, answers["task"], strict=True)
    return Evaluation(
        images=images,
        correct_given_task=correct_given_task,
        correct=[int(part.sum()) for part in np.split(correct, np.cumsum(images)[:-1])],
        right_task=sum(label in classes_of[chosen] for label, chosen in routed),
        ece=expected_calibration_error(answers["confidence"].to_numpy(float), correct),
        seconds=seconds,
    )


def _predict(model: Classifier, test: LabelledImages, task: str | None = None) -> pd.DataFrame:
    answers = model.predict(test.sources, task=task, cache=True)
    failures = answers["error"].dropna()
    if len(failures):
        raise DataError(f"a test image cannot be used: {failures.iloc[0]}")
    return answers


def _is_correct(answers: pd.DataFrame, test: LabelledImages) -> np.ndarray:
    return answers["label"].to_numpy(object) == np.array(test.labels, dtype=object)
