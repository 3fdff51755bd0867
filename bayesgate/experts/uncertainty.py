"""Aleatoric and epistemic uncertainty from Monte Carlo samples (thesis, equation 4.8)."""

from types import ModuleType
from typing import NamedTuple

from keras import ops

from bayesgate.experts.options import Measure
from bayesgate.types import Tensor
from bayesgate.vectors import first_least


class Opinions(NamedTuple):
    """Mean probabilities, and the diagonals of both matrices of equation 4.8; classes come last."""

    probabilities: Tensor
    aleatoric: Tensor
    epistemic: Tensor

    @classmethod
    def of(cls, samples: Tensor, xp: ModuleType = ops) -> "Opinions":
        """Summarise softmax outputs of shape (images, samples, ..., classes)."""
        mean = xp.mean(samples, axis=1, keepdims=True)
        return cls(
            xp.squeeze(mean, axis=1),
            xp.mean(samples * (1 - samples), axis=1),
            xp.mean(xp.square(samples - mean), axis=1),
        )

    def uncertainty(self, measure: Measure) -> Tensor:
        """One figure over the classes: a trace, or listing 4.1's entry for the top class."""
        if measure in ("aleatoric", "epistemic"):
            return ops.sum(getattr(self, measure), axis=-1)
        total = self.aleatoric + self.epistemic
        if measure == "total":
            return ops.sum(total, axis=-1)
        top = first_least(-self.probabilities)
        return ops.sum(total * top, axis=-1)
