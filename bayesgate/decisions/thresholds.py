"""Thresholds that keep a promise on new images, for all but a few unlucky calibration sets.

`certainty` is the share of calibration sets whose threshold keeps it. The images must be
independent draws of the kind that will be asked about.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

_GROWTH = 1.15  # of the number of errors allowed, from one candidate to the next
_BISECTIONS = 10
_ROUNDING = 1e-9  # more than an image's score moves with the batch that it is answered in


def flawless_needed(failure: float, certainty: float) -> int:
    """How many images without one failure show that the rate is at most `failure`."""
    return max(math.ceil(round(math.log1p(-certainty) / math.log1p(-failure), 9)), 1)


def recall_threshold(scores: np.ndarray, share: float, certainty: float) -> float:
    """The highest score that `share` of new images reach, from `flawless_needed` at least.

    The share under the (k + 1)-th lowest of n scores is above p as often as Binomial(n, p) <= k.
    """
    chances = special.bdtr(np.arange(len(scores)), len(scores), 1 - share)
    score = float(np.sort(scores)[max(int((chances <= 1 - certainty).sum()) - 1, 0)])
    return score * (1 - math.copysign(_ROUNDING, score))


def error_threshold(
    confidence: np.ndarray, wrong: np.ndarray, share: float, certainty: float
) -> float | None:
    """The lowest confidence from which at most `share` of new answers are wrong, if any is.

    It assumes that a surer answer is not wrong more often than a less sure one.
    """
    if len(confidence) < flawless_needed(share, certainty):
        return None
    order = np.argsort(-confidence, kind="stable")
    ranked, allowed = np.append(confidence[order], -1), np.full(len(order), -1)
    # More answers with no more errors pass only where the candidate has, so they cost no risk.
    for count, errors in _candidates(len(order), share, 1 - certainty):
        allowed[count - 1 :] = errors
    passing = np.flatnonzero((np.cumsum(wrong[order]) <= allowed) & (ranked[:-1] > ranked[1:]))
    if not len(passing):
        return None
    last, first_left = ranked[passing[-1] : passing[-1] + 2]
    clear = min(first_left + _ROUNDING, (first_left + last) / 2)
    return float(max(clear, np.nextafter(first_left, 1), 0))


def fewest_sure(images: int, share: float, certainty: float) -> int:
    """How many of the surest answers `error_threshold` needs, if none of them is wrong."""
    tests = _candidates(images, share, 1 - certainty)
    return tests[0][0] if tests else flawless_needed(share, certainty)


@lru_cache(maxsize=16)
def _candidates(images: int, share: float, risk: float) -> list[tuple[int, int]]:
    """Numbers of the surest answers, each with the errors that it may have.

    Each is a binomial test. Trying many would pass too often, so their common level is the highest
    at which answers that are wrong exactly `share` of the time pass any of them with chance `risk`.
    """
    low, high = 0.0, risk
    if _chance_to_pass(tests := _tests(images, share, high), share) <= risk:
        return tests
    for _ in range(_BISECTIONS):
        level = (low + high) / 2
        holds = _chance_to_pass(_tests(images, share, level), share) <= risk
        low, high = (level, high) if holds else (low, level)
    return _tests(images, share, low) if low else []


def _tests(images: int, share: float, level: float) -> list[tuple[int, int]]:
    from scipy import stats  # slow to import, and every command imports this module

    most = int((special.bdtr(np.arange(images), images, share) <= level).sum()) - 1
    if most < 0:
        return []
    steps = _GROWTH ** np.arange(math.log(most + 1, _GROWTH) + 1)
    errors = np.unique(np.minimum(np.append(0, steps.astype(int)), most))
    fewest = errors + 1 + stats.nbinom.ppf(1 - level, errors + 1, share).astype(int)
    tests = {int(n): int(k) for n, k in zip(fewest, errors, strict=True) if n < images}
    return [*tests.items(), (images, most)]


def _chance_to_pass(tests: list[tuple[int, int]], share: float) -> float:
    from scipy import signal, stats

    numbers = np.arange(tests[-1][1] + 1 if tests else 0)
    chances, seen, passed = np.ones(1), 0, 0.0  # of each number of errors, with no test passed yet
    for count, errors in tests:
        added = stats.binom.pmf(numbers, count - seen, share)
        chances, seen = signal.convolve(chances, added)[: len(numbers)], count
        passed += chances[: errors + 1].sum()
        chances[: errors + 1] = 0
    return passed
