"""Samples are what a method trains on, stores and generates: pixels, or a backbone's features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesgate.types import Arrays


@dataclass(frozen=True)
class Samples:
    values: np.ndarray  # uint8 (n, side, side, 3) or float32 (n, dimensions)
    targets: np.ndarray  # (n,) the head's column for each

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: np.ndarray | slice) -> Samples:
        return Samples(self.values[rows], self.targets[rows])

    @classmethod
    def join(cls, *parts: Samples) -> Samples:
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.concatenate([part.targets for part in parts]))

    @classmethod
    def from_arrays(cls, arrays: Arrays, columns: np.ndarray) -> Samples:
        """Stored samples, whose target `t` has since become `columns[t]`."""
        return cls(arrays["values"], columns[arrays["targets"]])

    def arrays(self) -> Arrays:
        return {"values": self.values, "targets": self.targets}

    def rows_by_class(self) -> dict[int, np.ndarray]:
        classes = np.unique(self.targets)
        return {int(target): np.flatnonzero(self.targets == target) for target in classes}
