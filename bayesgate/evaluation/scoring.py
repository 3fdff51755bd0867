"""The figures of `evaluate`."""

import math
from collections.abc import Mapping, Sequence
from typing import TypedDict

from bayesgate.errors import DataError
from bayesgate.evaluation.table import ScoredTable
from bayesgate.storage.knowledge import Knowledge, sorted_labels
from bayesgate.types import Label, listed


class _Accuracy(TypedDict):
    images: int
    accuracy: float | None


class TaskFigures(TypedDict):
    name: str
    images: int
    accuracy: float | None


class ClassFigures(TypedDict):
    label: Label
    images: int
    accuracy: float | None


class Unlearned(TypedDict):
    """The images of classes that the model never learned, and the share flagged as unknown."""

    classes: list[Label]
    images: int
    unknown: float | None


class Unreadable(TypedDict):
    path: str | None
    error: str


class Evaluation(TypedDict):
    """What `evaluate` returns. Shares run from 0 to 1, and are None without images to count."""

    images: int
    accuracy: float | None
    task_accuracy: float | None
    ece: float | None
    unknown: float | None
    tasks: list[TaskFigures]
    classes: list[ClassFigures]
    unlearned: Unlearned
    errors: list[Unreadable]


def score(
    rows: Sequence[Mapping[str, object]], truth: Sequence[Label], knowledge: Knowledge
) -> Evaluation:
    """Accuracy counts the readable images of learned classes; the others are reported apart."""
    table = ScoredTable.of_rows(rows, truth)
    if not table.answered.any():
        raise DataError(f"none of the images can be read; the first: {rows[0]['error']}")
    counted = table.among(knowledge.classes)
    known, unlearned = table.where(counted), table.where(table.answered & ~counted)
    routed = known.routed({task.name: task.classes for task in knowledge.tasks})

    def accuracy_on(labels: Sequence[Label]) -> _Accuracy:
        images = sum(known.tally.images[label] for label in labels)
        right = sum(known.tally.right[label] for label in labels)
        return {"images": images, "accuracy": right / images if images else None}

    return {
        "images": len(known),
        "accuracy": _or_none(known.accuracy),
        "task_accuracy": float(routed.mean()) if len(known) else None,
        "ece": _or_none(known.calibration_error),
        "unknown": _or_none(known.unknown_share),
        "tasks": [{"name": task.name, **accuracy_on(task.classes)} for task in knowledge.tasks],
        "classes": [
            {"label": label, **accuracy_on([label])} for label in sorted_labels(known.truth)
        ],
        "unlearned": {
            "classes": list(sorted_labels(unlearned.truth)),
            "images": len(unlearned),
            "unknown": _or_none(unlearned.unknown_share),
        },
        "errors": [_unreadable(row) for row in rows if row["error"]],
    }


def left_out(result: Evaluation) -> list[str]:
    """Sentences on the images that the accuracy does not count."""
    sentences = [f"cannot read {e['path'] or 'an image'}: {e['error']}" for e in result["errors"]]
    if (unlearned := result["unlearned"])["images"]:
        sentences.append(
            f"{unlearned['images']} images are of classes that the model never learned, and do "
            f"not count towards accuracy: {listed(unlearned['classes'])}"
        )
    return sentences


def _unreadable(row: Mapping[str, object]) -> Unreadable:
    return {"path": None if row["path"] is None else str(row["path"]), "error": str(row["error"])}


def _or_none(share: float) -> float | None:
    return None if math.isnan(share) else share
