"""What the training loop reads its batches from."""

from typing import Protocol

import numpy as np

from bayesgate.distributed.sharding import Nested


class Examples(Protocol):
    """Rows that can be fetched in any order."""

    def __len__(self) -> int: ...

    def take(self, indices: np.ndarray, epoch: int) -> Nested:
        """These rows, as an array or as tuples, lists and dicts of arrays.

        Augmentation goes here. Each replica asks for its own part of a batch.
        """


class ArrayExamples:
    """Rows of arrays of equal length; a batch is a tuple with an entry for each array."""

    def __init__(self, *arrays: np.ndarray) -> None:
        if len({len(array) for array in arrays}) != 1:
            raise ValueError(f"arrays differ in length: {[len(array) for array in arrays]}")
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.arrays[0])

    def take(self, indices: np.ndarray, epoch: int) -> tuple[np.ndarray, ...]:
        return tuple(array[indices] for array in self.arrays)
