"""How far a share measured on some images may lie from the share on all images like them."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

LEVEL = 0.95
_QUANTILE = (1 + LEVEL) / 2


def interval(
    hits: np.ndarray,
    groups: Sequence[Hashable] | np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> list[float] | None:
    """Wilson's [low, high] for the weighted mean of `hits`; None where nothing can be said.

    The images of one group tend to fail together, so they count as fewer independent ones: as many
    as would give the variance that is seen between the groups (Korn and Graubard, 1998).
    """
    if not len(hits):
        return None
    weights = np.full(len(hits), 1 / len(hits)) if weights is None else weights / weights.sum()
    share, size = float(weights @ hits), 1 / float(weights @ weights)
    numbers: dict[Hashable, int] = {}
    names = range(len(hits)) if groups is None else groups
    members = [numbers.setdefault(name, len(numbers)) for name in names]
    count, grouped = len(numbers), len(numbers) < len(hits)
    if grouped and count == 1:
        return None
    if hits.all() or not hits.any():
        # Nothing shows how alike a group's images fare, so each group counts as one image.
        return _wilson(share, 1 / (np.bincount(members, weights) ** 2).sum(), ndtri(_QUANTILE))
    variance = (np.bincount(members, weights * (hits - share)) ** 2).sum()
    deviations = ndtri(_QUANTILE)
    if grouped:  # The variance is itself estimated from few groups.
        variance, deviations = variance * count / (count - 1), stdtrit(count - 1, _QUANTILE)
    spread = share * (1 - share)
    return _wilson(share, spread / max(variance, spread / size), deviations)


def _wilson(share: float, size: float, deviations: float) -> list[float]:
    pull = deviations**2 / size
    share = min(share, 1.0)
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return [max(round(float(centre - half), 12), 0.0), min(round(float(centre + half), 12), 1.0)]
