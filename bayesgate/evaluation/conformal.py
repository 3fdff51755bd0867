"""Split conformal prediction: sets of classes that hold the true one with a chosen probability."""

import math

import numpy as np

from bayesgate.errors import OptionError


def set_floor(true_class_probabilities: np.ndarray, coverage: float) -> float:
    """The probability from which a class belongs to the set.

    It is the k-th largest of the n calibration probabilities, k = ceil((n + 1) * coverage).
    """
    if not 0 < coverage < 1:
        raise OptionError(f"coverage must lie between 0 and 1, such as 0.9; got {coverage}")
    count = len(true_class_probabilities)
    rank = max(math.ceil(round((count + 1) * coverage, 9)), 1)
    if rank > count:
        needed = math.ceil(round(coverage / (1 - coverage), 9))
        raise OptionError(
            f"a coverage of {coverage} needs {needed} calibration images; the model had {count}"
        )
    return float(np.sort(true_class_probabilities)[count - rank])
