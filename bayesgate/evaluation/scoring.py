"""The figures of `evaluate`."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from bayesgate.errors import DataError
from bayesgate.evaluation.table import ScoredTable
from bayesgate.storage.knowledge import Knowledge, sorted_labels
from bayesgate.types import Label, counted, listed


class Accuracy(TypedDict):
    """An interval is [low, high] at 95%, by group where there are groups."""

    images: int
    accuracy: float | None
    accuracy_interval: list[float] | None


class Overall(Accuracy):
    balanced_accuracy: float | None
    balanced_accuracy_interval: list[float] | None


class TaskFigures(Accuracy):
    name: str


class ClassFigures(Accuracy):
    """A class's `recall` is its `accuracy`. `precision` is None if it was never the answer."""

    label: Label
    precision: float | None
    recall: float | None


class Unlearned(TypedDict):
    """The images of classes that the model never learned, and the share flagged as unknown."""

    classes: list[Label]
    images: int
    unknown: float | None


class Unreadable(TypedDict):
    path: str | None
    error: str


class Evaluation(Overall):
    """What `evaluate` returns. Shares run from 0 to 1, and are None without images to count.

    `already_learned` is None for a model that keeps no record of its images.
    """

    task_accuracy: float | None
    ece: float | None
    unknown: float | None
    groups: int | None
    already_learned: int | None
    without_already_learned: Overall | None
    in_learned_groups: int | None
    tasks: list[TaskFigures]
    classes: list[ClassFigures]
    unlearned: Unlearned
    errors: list[Unreadable]


@dataclass(frozen=True)
class Familiar:
    """For each image: whether it or a copy was learned, and whether its group was."""

    image: np.ndarray
    group: np.ndarray | None


def score(
    rows: Sequence[Mapping[str, object]],
    truth: Sequence[Label],
    knowledge: Knowledge,
    groups: Sequence[str] | None = None,
    familiar: Familiar | None = None,
) -> Evaluation:
    """Accuracy counts the readable images of learned classes; the others are reported apart."""
    table = ScoredTable.of_rows(rows, truth, groups)
    if not table.answered.any():
        raise DataError(f"none of the images can be read; the first: {rows[0]['error']}")
    scored = table.among(knowledge.classes)
    known, unlearned = table.where(scored), table.where(table.answered & ~scored)
    routed = known.routed({task.name: task.classes for task in knowledge.tasks})
    result: Evaluation = {
        **_overall(known),
        "task_accuracy": float(routed.mean()) if len(known) else None,
        "ece": _or_none(known.calibration_error),
        "unknown": _or_none(known.unknown_share),
        "groups": None if groups is None else len(set(known.group)),
        "already_learned": None,
        "without_already_learned": None,
        "in_learned_groups": None,
        "tasks": [
            {"name": task.name, **_accuracy(known.of_classes(task.classes))}
            for task in knowledge.tasks
        ],
        "classes": _classes(known),
        "unlearned": {
            "classes": list(sorted_labels(unlearned.truth)),
            "images": len(unlearned),
            "unknown": _or_none(unlearned.unknown_share),
        },
        "errors": [_unreadable(row) for row in rows if row["error"]],
    }
    if familiar:
        fresh = scored & ~familiar.image
        result["already_learned"] = int((table.answered & familiar.image).sum())
        result["without_already_learned"] = _overall(table.where(fresh))
        if familiar.group is not None:
            result["in_learned_groups"] = int((fresh & familiar.group).sum())
    return result


def flattering(result: Evaluation) -> list[str]:
    """Sentences on what makes the accuracy higher than new images would give."""
    sentences = []
    if (count := result["already_learned"]) and (rest := result["without_already_learned"]):
        without = f"on the other {rest['images']} it is {rest['accuracy'] or 0:.1%}"
        sentences.append(
            f"the model has already learned {count} of these images, or copies of them, so the "
            f"accuracy does not tell how new images fare; "
            f"{without if rest['images'] else 'no other image is left to measure it on'}"
        )
    if count := result["in_learned_groups"]:
        sentences.append(
            f"the model has learned from the groups of {counted(count, 'image')}, so the "
            "accuracy may be higher than on new groups"
        )
    return sentences


def left_out(result: Evaluation) -> list[str]:
    """Sentences on the images that the accuracy does not count."""
    sentences = [f"cannot read {e['path'] or 'an image'}: {e['error']}" for e in result["errors"]]
    if (unlearned := result["unlearned"])["images"]:
        sentences.append(
            f"{unlearned['images']} images are of classes that the model never learned, and do "
            f"not count towards accuracy: {listed(unlearned['classes'])}"
        )
    return sentences


def _accuracy(table: ScoredTable) -> Accuracy:
    return {
        "images": len(table),
        "accuracy": _or_none(table.accuracy),
        "accuracy_interval": table.accuracy_interval,
    }


def _overall(table: ScoredTable) -> Overall:
    return {
        **_accuracy(table),
        "balanced_accuracy": _or_none(table.balanced_accuracy),
        "balanced_accuracy_interval": table.balanced_accuracy_interval,
    }


def _classes(table: ScoredTable) -> list[ClassFigures]:
    given = Counter(table.label)
    return [
        {
            "label": label,
            **_accuracy(own),
            "precision": own.right / given[label] if given[label] else None,
            "recall": own.accuracy,
        }
        for label, own in table.by_class().items()
    ]


def _unreadable(row: Mapping[str, object]) -> Unreadable:
    return {"path": None if row["path"] is None else str(row["path"]), "error": str(row["error"])}


def _or_none(share: float) -> float | None:
    return None if math.isnan(share) else share
