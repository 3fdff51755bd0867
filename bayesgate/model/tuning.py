"""Fits `confidence` and `unknown` to a user's own images."""

import math
from typing import TypedDict

import numpy as np
from scipy import special

from bayesgate.evaluation.metrics import expected_calibration_error
from bayesgate.learner import Tuning

FALSE_ALARMS = 0.04
LEAST_IMAGES = 24  # with fewer, no threshold can promise that share
_PRIOR_WIDTH = 0.3  # of the logarithm of the factor: a few right answers prove little
_MOST_SHARPENING = 8
_SMALLEST = np.finfo(float).tiny


class Change(TypedDict):
    """What one fitted factor has done to a figure of the calibration images."""

    factor: float
    before: float
    after: float


def fit_tuning(probabilities: np.ndarray, columns: np.ndarray, novelty: np.ndarray) -> Tuning:
    """From untuned answers and the columns of the true classes, of `LEAST_IMAGES` at least."""
    logits, rows = np.log(np.maximum(probabilities, _SMALLEST)), np.arange(len(columns))

    def loss(logarithm: float) -> float:
        fit = special.log_softmax(math.exp(logarithm) * logits, axis=1)[rows, columns].sum()
        return float((logarithm / _PRIOR_WIDTH) ** 2 / 2 - fit)

    limit = math.log(_MOST_SHARPENING)
    from scipy import optimize  # slow to import, and every command imports this module

    best = optimize.minimize_scalar(loss, bounds=(-limit, limit), method="bounded")
    # As for prediction sets: a new image passes this rank with a chance of FALSE_ALARMS at most.
    rank = math.ceil(round((len(novelty) + 1) * (1 - FALSE_ALARMS), 9))
    return Tuning(sharpness=math.exp(best.x), reach=float(np.sort(novelty)[rank - 1]))


def changes(
    tuning: Tuning, probabilities: np.ndarray, columns: np.ndarray, novelty: np.ndarray
) -> tuple[Change, Change]:
    """Of the calibration error, and of the share of images that are flagged."""
    right = probabilities.argmax(axis=1) == columns
    before, after = (
        expected_calibration_error(each.max(axis=1), right)
        for each in (probabilities, tuning.probabilities(probabilities))
    )
    flagged, now = (float(np.mean(novelty / reach > 1)) for reach in (1, tuning.reach))
    return (
        {"factor": tuning.sharpness, "before": before, "after": after},
        {"factor": tuning.reach, "before": flagged, "after": now},
    )
