"""The sums that the Bayesian gate is built from. They add up across tasks, in any order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Self

import numpy as np

from bayesgate.distributed.sharding import sum_over_devices
from bayesgate.errors import ModelError
from bayesgate.storage.knowledge import sorted_labels
from bayesgate.types import Arrays, Label, Tensor

_GAPS_A_STEP = 1024


@dataclass(frozen=True)
class ClassSums:
    classes: tuple[Label, ...]
    counts: np.ndarray  # (classes,)
    sums: np.ndarray  # (classes, dimensions): the sum of x over each class
    scatter: np.ndarray  # (dimensions, dimensions): the sum of (x - class mean)(x - class mean)'

    @classmethod
    def of(cls, classes: Sequence[Label], targets: np.ndarray, features: np.ndarray) -> Self:
        """`targets` are positions in `classes`; a class without images is left out."""
        present, rows = np.unique(targets, return_inverse=True)
        members = np.eye(len(present))[rows]
        counts = members.sum(axis=0)
        sums, squares = sum_over_devices(_raw_sums, members, features)
        squares -= _between(sums, counts)
        return cls(tuple(classes[position] for position in present), counts, sums, squares)

    @classmethod
    def total(cls, parts: Iterable["ClassSums"]) -> Self:
        """What `of` would give for the images of all `parts`, holding one part at a time."""
        scatter: Tensor = 0.0
        counts: dict[Label, float] = {}
        sums: dict[Label, np.ndarray] = {}
        gaps: list[np.ndarray] = []
        for part in parts:
            for label, count, total in zip(part.classes, part.counts, part.sums, strict=True):
                if before := counts.get(label, 0):
                    # Chan's update: two groups of a class also scatter about their joint mean.
                    weight = np.sqrt(before * count / (before + count))
                    gaps.append(weight * (sums[label] / before - total / count))
                counts[label], sums[label] = before + count, sums.get(label, 0) + total
            scatter += part.scatter
            if len(gaps) >= _GAPS_A_STEP:
                scatter, gaps = scatter + _squares(gaps), []
        if gaps:
            scatter = scatter + _squares(gaps)
        classes = sorted_labels(counts)
        return cls(
            classes,
            np.array([counts[label] for label in classes], float),
            np.array([sums[label] for label in classes]),
            scatter,
        )

    def minus(self, part: "ClassSums") -> "ClassSums":
        """The sums without some of their images: `total` undone. An emptied class goes."""
        counts, sums, scatter = self.counts.copy(), self.sums.copy(), self.scatter - part.scatter
        rows = [self.classes.index(label) for label in part.classes]
        counts[rows] -= part.counts
        sums[rows] -= part.sums
        stays = counts[rows] > 0
        left, gone = counts[rows][stays, None], part.counts[stays, None]
        gaps = np.sqrt(left * gone / (left + gone)) * (
            sums[rows][stays] / left - part.sums[stays] / gone
        )
        scatter -= gaps.T @ gaps
        if counts.max() <= 1:
            scatter[:] = 0  # all that is left of it is rounding
        return ClassSums(self.classes, counts, sums, scatter).of_classes(
            [label for label, count in zip(self.classes, counts, strict=True) if count]
        )

    def of_classes(self, classes: Sequence[Label]) -> "ClassSums":
        """With the rows of `classes`, in that order. The scatter stays as it is."""
        places = {label: row for row, label in enumerate(self.classes)}
        rows = [places[label] for label in classes]
        return ClassSums(tuple(classes), self.counts[rows], self.sums[rows], self.scatter)

    def arrays(self) -> Arrays:
        """The stored form. The scatter is centred and symmetric, so half in float32 will do."""
        upper = np.concatenate([row[at:] for at, row in enumerate(self.scatter)], dtype="float32")
        return {"counts": self.counts, "sums": self.sums, "scatter": upper}

    @classmethod
    def restore(cls, classes: Sequence[Label], arrays: Arrays) -> Self:
        counts, sums, upper = _checked(classes, arrays)
        return cls(tuple(classes), counts, sums, _symmetric(upper, sums.shape[1]))

    @classmethod
    def restore_total(cls, stored: Iterable[tuple[Sequence[Label], Arrays]]) -> Self:
        """The `total` of stored sums, whose scatters are added while they are still halves."""
        parts, halves = [], None
        for classes, arrays in stored:
            counts, sums, upper = _checked(classes, arrays)
            if halves is None:
                halves = np.zeros(len(upper))
            elif halves.shape != upper.shape:
                raise ModelError("the tasks' statistics do not fit each other: their widths differ")
            halves += upper
            parts.append(cls(tuple(classes), counts, sums, np.zeros(())))
        total = cls.total(parts)
        scatter = _symmetric(np.asarray(halves), total.sums.shape[1]) + total.scatter
        return cls(total.classes, total.counts, total.sums, scatter)


def _checked(classes: Sequence[Label], arrays: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts, sums, upper = (arrays.get(n, np.empty(0)) for n in ("counts", "sums", "scatter"))
    size = sums.shape[-1]
    shapes = ((len(classes),), (len(classes), size), (size * (size + 1) // 2,))
    finite = all(np.isfinite(array).all() for array in (counts, sums, upper))
    if (counts.shape, sums.shape, upper.shape) != shapes or not finite or counts.min() < 1:
        raise ModelError("a task's statistics are damaged: they do not fit its classes")
    return counts, sums, upper


def _symmetric(upper: np.ndarray, size: int) -> np.ndarray:
    matrix, start = np.empty((size, size)), 0
    for at in range(size):
        matrix[at, at:] = matrix[at:, at] = upper[start : start + size - at]
        start += size - at
    return matrix


def _raw_sums(xp: ModuleType, members: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    return xp.matmul(xp.transpose(members), features), xp.matmul(xp.transpose(features), features)


def _squares(rows: Sequence[np.ndarray]) -> np.ndarray:
    stacked = np.array(rows)
    return stacked.T @ stacked


def _between(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    scaled = sums / np.sqrt(counts)[:, None]
    return scaled.T @ scaled
