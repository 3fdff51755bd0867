"""The figures of `evaluate`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from bayesgate.decisions.drift import Drift
from bayesgate.decisions.priors import ClassShare
from bayesgate.errors import DataError
from bayesgate.evaluation.comparison import Comparison
from bayesgate.evaluation.decision_figures import LevelFigures, RuleFigures
from bayesgate.evaluation.detection import Detected, Kind, detected, kinds
from bayesgate.evaluation.intervals import interval
from bayesgate.evaluation.metrics import calibration_error_by_chance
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
    """A class's `recall` is its `accuracy`.

    `precision` is of the `answers` that name it, and None without any, or without another class.
    """

    label: Label
    precision: float | None
    recall: float | None
    answers: int
    precision_interval: list[float] | None


class Unlearned(Detected):
    """The images of classes that the model never learned. `kinds` has each class's figures."""

    classes: list[Label]
    kinds: list[Kind]


class Unreadable(TypedDict):
    path: str | None
    error: str


class Evaluation(Overall):
    """What `evaluate` returns. Shares run from 0 to 1, and are None without images to count.

    A model of one class cannot be wrong about it, so it has no accuracy and no calibration error.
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
    with_unlearned: Overall  # whose images count as wrong
    task_accuracy_interval: list[float] | None
    ece_by_chance: float | None  # what a perfectly calibrated model would score
    ece_by_chance_interval: list[float] | None
    unknown_interval: list[float] | None
    absent_classes: list[Label]  # learned, but without an image here
    against: Comparison | None
    rule: RuleFigures | None
    taxonomy: list[LevelFigures] | None
    priors: list[ClassShare] | None  # where they were estimated
    drift: Drift | None


@dataclass(frozen=True)
class Familiar:
    """For each image: whether it or a copy was learned, and whether its group was."""

    image: np.ndarray
    group: np.ndarray | None

    def at(self, rows: list[int]) -> "Familiar":
        return Familiar(self.image[rows], None if self.group is None else self.group[rows])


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
    novelty = np.array([row.get("novelty") for row in rows], float)
    judged = scored & (len(knowledge.classes) > 1)
    measured = table.where(judged)
    routed = measured.routed({task.name: task.classes for task in knowledge.tasks})
    chance = calibration_error_by_chance(measured.confidence)
    result: Evaluation = {
        **_overall(measured),
        "images": len(known),
        "task_accuracy": float(routed.mean()) if len(measured) else None,
        "ece": _or_none(measured.calibration_error),
        "unknown": _or_none(known.unknown_share),
        "groups": None if groups is None else len(set(known.group)),
        "already_learned": None,
        "without_already_learned": None,
        "in_learned_groups": None,
        "tasks": [
            {
                "name": task.name,
                **_accuracy(measured.of_classes(task.classes)),
                "images": int(known.among(task.classes).sum()),
            }
            for task in knowledge.tasks
        ],
        "classes": _classes(known, measured),
        "unlearned": {
            "classes": list(sorted_labels(unlearned.truth)),
            **detected(table, novelty, scored, table.answered & ~scored),
            "kinds": kinds(table, novelty, scored),
        },
        "errors": [_unreadable(row) for row in rows if row["error"]],
        "with_unlearned": _overall(table.where(table.answered))
        if unlearned
        else _overall(measured),
        "task_accuracy_interval": interval(routed, measured.group),
        "ece_by_chance": chance.mean if chance else None,
        "ece_by_chance_interval": chance.interval if chance else None,
        "unknown_interval": known.unknown_interval,
        "absent_classes": list(sorted_labels(set(knowledge.classes) - set(known.truth))),
        "against": None,
        "rule": None,
        "taxonomy": None,
        "priors": None,
        "drift": None,
    }
    if familiar:
        fresh = scored & ~familiar.image
        result["already_learned"] = int((table.answered & familiar.image).sum())
        rest = _overall(table.where(fresh & judged))
        result["without_already_learned"] = {**rest, "images": int(fresh.sum())}
        if familiar.group is not None:
            result["in_learned_groups"] = int((fresh & familiar.group).sum())
    return result


def remarks(result: Evaluation) -> list[str]:
    """Sentences on how to read the figures."""
    sentences = []
    if result["images"] and result["accuracy"] is None:
        sentences.append(
            "The model has one class and no other answer to give, so it has no accuracy and no "
            "calibration error."
        )
    if absent := result["absent_classes"]:
        sentences.append(f"Not measured, for lack of images: {listed(absent)}.")
    if (groups := result["groups"]) == 1:
        sentences.append("The images are all of one group, which gives no interval.")
    elif groups:
        sentences.append(f"The intervals allow for the images being from {groups} groups.")
    if result["already_learned"] is None:
        sentences.append(
            "The model has no ledger, so it cannot tell whether it has learned these images."
        )
    return sentences


def flattering(result: Evaluation) -> list[str]:
    """Sentences on what makes the accuracy higher than new images would give."""
    sentences = []
    if (unlearned := result["unlearned"])["images"]:
        whole = result["with_unlearned"]
        sentences.append(
            f"{unlearned['images']} images are of classes that the model never learned, and do "
            f"not count towards accuracy: {listed(unlearned['classes'])}; with them counted "
            f"wrong it is {_stated(whole)}"
        )
    if (count := result["already_learned"]) and (rest := result["without_already_learned"]):
        without = "" if rest["images"] else "; no other image is left to measure it on"
        if rest["accuracy"] is not None:
            without = f"; on the other {rest['images']} it is {_stated(rest)}"
        sentences.append(
            f"the model has already learned {count} of these images, or copies of them, so the "
            f"accuracy does not tell how new images fare{without}"
        )
    if count := result["in_learned_groups"]:
        sentences.append(
            f"the model has learned from the groups of {counted(count, 'image')}, so the "
            "accuracy may be higher than on new groups"
        )
    return sentences


def unread(result: Evaluation) -> list[str]:
    return [
        f"cannot read {each['path'] or 'an image'}: {each['error']}" for each in result["errors"]
    ]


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


def _classes(known: ScoredTable, measured: ScoredTable) -> list[ClassFigures]:
    own, given, nothing = measured.by_class(), measured.by_answer(), known.of_classes([])
    figures: list[ClassFigures] = []
    for label, rows in known.rows_by_class().items():
        recall = _accuracy(own.get(label, nothing))
        # Without images of another class, no answer of this one could be wrong.
        precision = _accuracy(given.get(label, nothing) if len(own) > 1 else nothing)
        figures.append(
            {
                "label": label,
                **recall,
                "images": len(rows),
                "precision": precision["accuracy"],
                "recall": recall["accuracy"],
                "answers": len(given.get(label, nothing)),
                "precision_interval": precision["accuracy_interval"],
            }
        )
    return figures


def _stated(figures: Accuracy) -> str:
    ends = figures["accuracy_interval"]
    return f"{figures['accuracy']:.1%}" + (" ({:.1%} to {:.1%})".format(*ends) if ends else "")


def _unreadable(row: Mapping[str, object]) -> Unreadable:
    return {"path": None if row["path"] is None else str(row["path"]), "error": str(row["error"])}


def _or_none(share: float) -> float | None:
    return None if math.isnan(share) else share
