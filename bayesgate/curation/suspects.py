"""Finds labels that the other images contradict."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from bayesgate.vectors import TINY

_FOLDS = 5
_PRIOR_IMAGES = 500
_ROWS_A_STEP = 4096
_SAMPLE = 2048
_SHARPNESSES = np.geomspace(1, 1024, 31)
_LEAST_OTHERS = 2  # images of a class outside the fold, for its label to be judged


class Suspect(NamedTuple):
    row: int
    guess: int  # a target
    confidence: float  # of the guess


def suspects(
    embedded: np.ndarray, targets: np.ndarray, held_apart: np.ndarray | None = None
) -> list[Suspect]:
    """Worst first. Each image is judged by a Gaussian classifier that has not seen it.

    Rows with one value of `held_apart`, such as copies, never vouch for each other.
    """
    classes, targets = np.unique(targets, return_inverse=True)
    if len(classes) < 2:
        return []
    folds = _folds(targets, np.arange(len(targets)) if held_apart is None else held_apart)
    trusted = np.ones(len(targets), bool)
    logits, judged = _out_of_fold(embedded, targets, folds, trusted)
    # Wrong labels blur the classes, so the second round learns without the doubtful ones.
    trusted = ~judged | (logits.argmax(axis=1) == targets)
    again, still = _out_of_fold(embedded, targets, folds, trusted)
    logits[still] = again[still]
    rows = np.flatnonzero(judged)
    if not len(rows):
        return []
    logits, given = logits[rows], targets[rows]
    logits *= _sharpness(logits, given)
    margins = logits.max(axis=1) - logits[np.arange(len(rows)), given]
    worst = np.argsort(-margins, kind="stable")[: np.count_nonzero(margins)]
    shares = special.softmax(logits[worst], axis=1)
    return [
        Suspect(int(rows[at]), int(classes[share.argmax()]), float(share.max()))
        for at, share in zip(worst, shares, strict=True)
    ]


def _folds(targets: np.ndarray, held_apart: np.ndarray) -> np.ndarray:
    """Dealt in turn within each class."""
    _, first, unit = np.unique(held_apart, return_index=True, return_inverse=True)
    turn = np.lexsort([np.random.default_rng(0).random(len(first)), targets[first]]).argsort()
    return turn[unit] % _FOLDS


def _out_of_fold(
    embedded: np.ndarray, targets: np.ndarray, folds: np.ndarray, trusted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Logits (images, classes), and whether each image's class was there."""
    classes, width = targets.max() + 1, embedded.shape[1]
    middle = embedded.mean(axis=0)
    parts = [
        _sums(embedded, middle, targets, np.flatnonzero(trusted & (folds == fold)))
        for fold in range(_FOLDS)
    ]
    totals = [sum(each) for each in zip(*parts, strict=True)]
    logits, judged = np.zeros((len(targets), classes), "float32"), np.zeros(len(targets), bool)
    for fold, part in enumerate(parts):
        counts, sums, squares = (total - own for total, own in zip(totals, part, strict=True))
        if counts.max() < _LEAST_OTHERS:
            continue
        means = sums / np.maximum(counts, 1)[:, None]
        scatter = squares - sums.T @ means
        spread = max(np.trace(scatter), 1e-3 * np.trace(squares), TINY) / counts.sum()
        scatter[np.diag_indices(width)] += _PRIOR_IMAGES * spread / width
        weights = linalg.solve(scatter, means.T, assume_a="pos") * (counts.sum() + _PRIOR_IMAGES)
        weights = weights.astype("float32") / width
        offsets = -0.5 * np.einsum("cd,dc->c", means, weights)
        for rows in _steps(np.flatnonzero(folds == fold)):
            scored = (embedded[rows] - middle) @ weights + offsets
            logits[rows] = np.where(counts > 0, scored, scored.min(axis=1, keepdims=True))
            judged[rows] = counts[targets[rows]] >= _LEAST_OTHERS
    return logits, judged


def _sums(
    embedded: np.ndarray, middle: np.ndarray, targets: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    classes, width = targets.max() + 1, len(middle)
    sums, squares = np.zeros((classes, width)), np.zeros((width, width))
    for step in _steps(rows):
        points = embedded[step] - middle
        ends = targets[step], np.arange(len(step))
        sums += sparse.csr_array((np.ones(len(step)), ends), (classes, len(step))) @ points
        squares += points.T @ points
    return np.bincount(targets[rows], minlength=classes), sums, squares


def _steps(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _ROWS_A_STEP] for start in range(0, len(rows), _ROWS_A_STEP)]


def _sharpness(logits: np.ndarray, targets: np.ndarray) -> float:
    """The scale at which the logits best predict the labels, of which a few may be random."""
    rows = np.arange(0, len(targets), 1 + len(targets) // _SAMPLE)
    floor = 0.02 / logits.shape[1]

    def fit(scale: float) -> float:
        shares = special.softmax(scale * logits[rows], axis=1)
        return np.log(shares[np.arange(len(rows)), targets[rows]] + floor).sum()

    return float(max(_SHARPNESSES, key=fit))
