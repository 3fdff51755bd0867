"""The figures of `evaluate`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bayesgate.errors import DataError
from bayesgate.evaluation.metrics import expected_calibration_error
from bayesgate.storage.knowledge import Knowledge, sorted_labels
from bayesgate.types import Label, listed


def score(
    rows: Sequence[Mapping[str, Any]], truth: Sequence[Label], knowledge: Knowledge
) -> dict[str, Any]:
    """Accuracy counts the readable images of learned classes; the others are reported apart."""
    answered = [(row, label) for row, label in zip(rows, truth, strict=True) if not row["error"]]
    known = [(row, label) for row, label in answered if label in knowledge.counts]
    unlearned = [(row, label) for row, label in answered if label not in knowledge.counts]
    if not answered:
        raise DataError(f"none of the images can be read; the first: {rows[0]['error']}")
    tasks_of = defaultdict(set)
    for task in knowledge.tasks:
        for label in task.classes:
            tasks_of[label].add(task.name)

    correct = [row["label"] == label for row, label in known]
    seen = Counter(label for _, label in known)
    right = Counter(label for row, label in known if row["label"] == label)

    def accuracy_on(labels: Sequence[Label]) -> dict[str, Any]:
        images = sum(seen[label] for label in labels)
        hits = sum(right[label] for label in labels)
        return {"images": images, "accuracy": hits / images if images else None}

    ece = expected_calibration_error([row["confidence"] for row, _ in known], correct)
    return {
        "images": len(known),
        "accuracy": _mean(correct),
        "task_accuracy": _mean(row["task"] in tasks_of[label] for row, label in known),
        "ece": None if math.isnan(ece) else ece,
        "unknown": _mean(row["unknown"] for row, _ in known),
        "tasks": [{"name": task.name, **accuracy_on(task.classes)} for task in knowledge.tasks],
        "classes": [{"label": label, **accuracy_on([label])} for label in sorted_labels(seen)],
        "unlearned": {
            "classes": list(sorted_labels(label for _, label in unlearned)),
            "images": len(unlearned),
            "unknown": _mean(row["unknown"] for row, _ in unlearned),
        },
        "errors": [{"path": row["path"], "error": row["error"]} for row in rows if row["error"]],
    }


def left_out(result: Mapping[str, Any]) -> list[str]:
    """Sentences on the images that the accuracy does not count."""
    sentences = [f"cannot read {e['path'] or 'an image'}: {e['error']}" for e in result["errors"]]
    if (unlearned := result["unlearned"])["images"]:
        sentences.append(
            f"{unlearned['images']} images are of classes that the model never learned, and do "
            f"not count towards accuracy: {listed(unlearned['classes'])}"
        )
    return sentences


def _mean(flags: Iterable[bool | None]) -> float | None:
    given = [flag for flag in flags if flag is not None]
    return float(np.mean(given)) if given else None
