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
        scatter = squares - _between(sums, counts)
        return cls(tuple(classes[position] for position in present), counts, sums, scatter)

    @classmethod
    def total(cls, parts: Iterable["ClassSums"]) -> Self:
        """What `of` would give for the images of all `parts`, holding one part at a time."""
        scatter: Tensor = 0.0
        counts: dict[Label, float] = {}
        sums: dict[Label, np.ndarray] = {}
        for part in parts:
            gaps = []
            for label, count, total in zip(part.classes, part.counts, part.sums, strict=True):
                if before := counts.get(label, 0):
                    # Chan's update: two groups of a class also scatter about their joint mean.
                    weight = np.sqrt(before * count / (before + count))
                    gaps.append(weight * (sums[label] / before - total / count))
                counts[label], sums[label] = before + count, sums.get(label, 0) + total
            scatter += part.scatter
            if gaps:
                stacked = np.array(gaps)
                scatter += stacked.T @ stacked
        classes = sorted_labels(counts)
        return cls(
            classes,
            np.array([counts[label] for label in classes], float),
            np.array([sums[label] for label in classes]),
            scatter,
        )

    def arrays(self) -> Arrays:
        """The stored form. The scatter is centred and symmetric, so half in float32 will do."""
        upper = self.scatter[_upper(len(self.scatter))].astype("float32")
        return {"counts": self.counts, "sums": self.sums, "scatter": upper}

    @classmethod
    def restore(cls, classes: Sequence[Label], arrays: Arrays) -> Self:
        counts, sums, upper = (arrays.get(n, np.empty(0)) for n in ("counts", "sums", "scatter"))
        size = sums.shape[-1]
        shapes = ((len(classes),), (len(classes), size), (size * (size + 1) // 2,))
        finite = all(np.isfinite(array).all() for array in (counts, sums, upper))
        if (counts.shape, sums.shape, upper.shape) != shapes or not finite or counts.min() < 1:
            raise ModelError("a task's statistics are damaged: they do not fit its classes")
        scatter = np.empty((size, size))
        scatter[_upper(size)] = scatter.T[_upper(size)] = upper
        return cls(tuple(classes), counts, sums, scatter)


def _raw_sums(xp: ModuleType, members: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    return xp.matmul(xp.transpose(members), features), xp.matmul(xp.transpose(features), features)


def _between(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    scaled = sums / np.sqrt(counts)[:, None]
    return scaled.T @ scaled


def _upper(size: int) -> np.ndarray:
    return ~np.tri(size, k=-1, dtype=bool)
