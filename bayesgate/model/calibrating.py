"""`calibrate`: what prediction sets need, from labelled images that the model has not learned."""

from collections import Counter
from typing import TypedDict

import numpy as np

from bayesgate.data.labelled import LabelledImages
from bayesgate.errors import DataError, warn
from bayesgate.evaluation.conformal import absent, not_covered
from bayesgate.model.answering import joined_probabilities
from bayesgate.model.examined import Examination
from bayesgate.model.state import State
from bayesgate.storage.knowledge import sorted_labels
from bayesgate.types import Label, counted, listed


class CalibrationSummary(TypedDict):
    """What `calibrate` returns. `images` were used; the next two counts were left out."""

    images: int
    already_learned: int | None  # None for a model that keeps no record of its images
    repeated: int
    missing_classes: list[Label]
    highest_coverage: float
    highest_coverage_each_class: float


def calibrated(state: State, data: LabelledImages, cache: bool) -> tuple[State, CalibrationSummary]:
    knowledge = state.knowledge
    examination = Examination(state, data, cache)
    answers = examination.answers()
    if knowledge.tasks and (foreign := sorted_labels(set(data.labels) - set(knowledge.classes))):
        raise DataError(f"cannot calibrate on classes never learned: {listed(foreign)}")
    probabilities = joined_probabilities(state, answers)
    familiar = examination.familiar()
    learned = familiar.image if familiar else np.zeros(len(data), bool)
    # An image that is given twice is no second draw.
    draws = zip(examination.digests, data.labels, strict=True)
    used = np.array(
        list({draw: row for row, draw in enumerate(draws) if not learned[row]}.values())
    )
    if not len(used):
        raise DataError(
            f"all {len(data)} images were already learned, or are copies of learned ones; "
            "calibrate on images that the model has not seen"
        )
    truth = [data.labels[row] for row in used]
    counts = Counter(truth)
    fewest = min(counts[label] for label in knowledge.classes)
    summary: CalibrationSummary = {
        "images": len(used),
        "already_learned": int(learned.sum()) if familiar else None,
        "repeated": int((~learned).sum()) - len(used),
        "missing_classes": absent(knowledge.classes, truth),
        "highest_coverage": len(used) / (len(used) + 1),
        "highest_coverage_each_class": fewest / (fewest + 1),
    }
    if learned.any():
        warn(f"left out {counted(int(learned.sum()), 'image')}: already learned, or copies of such")
    if familiar and familiar.group is not None and (related := familiar.group[used].sum()):
        warn(
            f"the model has learned from the groups of {counted(int(related), 'image')}, so new "
            "groups may be covered less often"
        )
    if summary["missing_classes"]:
        warn(not_covered(summary["missing_classes"]))
    columns = knowledge.columns(truth)
    return state.with_calibration(probabilities[used, columns], columns), summary
