"""How long the rest of an experiment will take, from the pace of the tasks finished so far."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from experiments.run import Run

PASSES_A_TEST = 2  # once with the task given, once without


def seconds_left(runs: Sequence[Run]) -> float:
    """Wall time to learn and test, features aside. Every method must have finished a task."""
    pacers = {run.setup.entry.label: run for run in sorted(runs, key=lambda run: run.tasks_done)}
    return sum(_seconds_left(run, pacers[run.setup.entry.label]) for run in runs)


def _seconds_left(run: Run, pacer: Run) -> float:
    last = pacer.tasks_done - 1
    training = pacer.record.training[last]
    *_, test = filter(None, pacer.record.evaluations)
    to_learn_an_image = training.seconds.wall / len(pacer.tasks[last].train)
    to_test_an_image = PASSES_A_TEST * test.seconds.wall / sum(test.images)
    learned = [len(task.train) for task in run.tasks]
    so_far = accumulate(len(task.test) for task in run.tasks)
    tested = [images * (done not in run.setup.untested) for done, images in enumerate(so_far, 1)]
    left = slice(run.tasks_done, None)
    return to_learn_an_image * sum(learned[left]) + to_test_an_image * sum(tested[left])


def in_words(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"about {seconds / 60:.0f} min" if seconds < 7200 else f"about {seconds / 3600:.1f} h"
