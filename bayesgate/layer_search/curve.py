"""Accuracy against shared layers, as far as it has been measured, and what follows from it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

POINT = 0.01  # accuracies are shares; drops are given in points
_ROUNDING = 1e-9  # a tie with the target meets it, whichever way the subtraction rounds


def standard_error(accuracy: float, images: int) -> float:
    """The binomial sampling error of an accuracy measured on `images` images."""
    return math.sqrt(accuracy * (1 - accuracy) / images)


@dataclass(frozen=True)
class Curve:
    """The trials of one search, in the order tried. The first is always n = 0."""

    depth: int
    drop: float  # points
    images: int  # validation images behind each accuracy
    accuracies: Mapping[int, float]

    def with_trial(self, shared_layers: int, accuracy: float) -> Curve:
        return replace(self, accuracies={**self.accuracies, shared_layers: accuracy})

    def first(self, trials: int) -> Curve:
        """The search as it stood after `trials` trials, not counting n = 0."""
        return replace(self, accuracies=dict(list(self.accuracies.items())[: trials + 1]))

    @property
    def trials(self) -> int:
        """How many n were tried, not counting n = 0."""
        return len(self.accuracies) - 1

    @property
    def untried(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.depth + 1), list(self.accuracies))

    @property
    def target(self) -> float:
        return self.accuracies[0] - self.drop * POINT

    def distance(self, shared_layers: int) -> float:
        """The slides' objective, L(n) = |accuracy(n) - target|."""
        return abs(self.accuracies[shared_layers] - self.target)

    def meets_target(self, shared_layers: int) -> bool:
        return self.accuracies[shared_layers] >= self.target - _ROUNDING

    @property
    def closest(self) -> int:
        """The slides' n*, which may lie below the target. Ties go to the smaller branch."""
        return min(sorted(self.accuracies, reverse=True), key=self.distance)

    @property
    def recommended(self) -> int:
        """The largest n tried that meets the target."""
        return max(filter(self.meets_target, self.accuracies))

    @property
    def bracket(self) -> tuple[int, int]:
        """The recommended n and the next one tried, which missed; depth + 1 if there is none."""
        met = self.recommended
        return met, min((n for n in self.accuracies if n > met), default=self.depth + 1)
