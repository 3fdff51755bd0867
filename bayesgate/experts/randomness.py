"""Seeds and dropout masks that depend on neither the order of tasks nor a library's version."""

import hashlib
from dataclasses import dataclass

import numpy as np


def _words(key: str, count: int) -> np.ndarray:
    return np.frombuffer(hashlib.shake_128(key.encode()).digest(4 * count), "<u4")


def task_seed(seed: int, name: str) -> int:
    """The seed for everything random in the task called `name`."""
    return int(_words(f"task {seed} {name!a}", 1)[0] >> 1)


@dataclass(frozen=True)
class Dropout:
    """What makes an expert Bayesian: the share of channels dropped before each weight layer."""

    branch_rate: float
    head_rate: float
    samples: int
    seed: int

    def rates(self, branch_size: int, dimensions: int) -> np.ndarray:
        """A rate for each slot of a mask: the branch's channels, then the head's inputs."""
        rates = np.array([self.branch_rate, self.head_rate], dtype="float32")
        return np.repeat(rates, [branch_size, dimensions])

    def masks(self, branch_size: int, dimensions: int) -> np.ndarray:
        """(samples, slots). Every image meets the same row: one weight sample of equation 4.5."""
        rates = self.rates(branch_size, dimensions)
        words = [_words(f"mask {self.seed} {row}", len(rates)) for row in range(self.samples)]
        return ((np.stack(words) / 2**32 >= rates) / (1 - rates)).astype("float32")
