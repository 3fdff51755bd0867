"""The Bayesian gate on fixed random ReLU features, in which class boundaries can bend."""

import hashlib
from dataclasses import replace
from functools import cache
from types import ModuleType

import numpy as np

from bayesgate.gates.class_sums import ClassSums
from bayesgate.gates.constants import Constants
from bayesgate.gates.gaussian import GaussianGate
from bayesgate.types import Tensor
from bayesgate.vectors import product, unit_length

WIDE_SUMS = "random-feature-sums"  # the name of a task's file
WIDTH = 4096
# docs/guides/default-method.md says how these were chosen.
_PRIOR_FACTOR = 4
_MOST_POWER_GAIN = 4
_IMAGES_FOR_HALF_GAIN = 12_000


class WideGate(GaussianGate):
    """Decides on random features, and leaves novelty to the `plain` gate."""

    def __init__(self, sums: ClassSums, constants: Constants, plain: GaussianGate) -> None:
        prior_images = _PRIOR_FACTOR * constants.prior_images
        # More images whiten more directions, which brings all distances closer in ratio.
        images = sums.counts.sum()
        power = constants.power * (1 + _MOST_POWER_GAIN * images / (images + _IMAGES_FOR_HALF_GAIN))
        super().__init__(sums, replace(constants, prior_images=prior_images, power=power))
        self._plain = plain

    def distances(self, embedded: Tensor, xp: ModuleType = np) -> Tensor:
        return super().distances(widen(embedded, xp), xp)

    def measure(self, embedded: Tensor, xp: ModuleType = np) -> tuple[Tensor, Tensor]:
        return self.distances(embedded, xp), self._plain.measure(embedded, xp)[1]


def widen(embedded: Tensor, xp: ModuleType = np) -> Tensor:
    projected = product(embedded, _signs(embedded.shape[-1]))
    return unit_length(xp.maximum(projected, 0), xp)


@cache
def _signs(dimensions: int) -> np.ndarray:
    """From a hash, not a library's generator: stored sums need the same signs for ever."""
    bits = hashlib.shake_128(b"bayesgate random features").digest(dimensions * WIDTH // 8)
    return 2.0 * np.unpackbits(np.frombuffer(bits, "uint8")).reshape(dimensions, WIDTH) - 1
