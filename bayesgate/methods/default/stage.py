"""One pass over an image: a backbone, the sums of its features, and the gate that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TypeAlias

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.gates.class_sums import ClassSums
from bayesgate.gates.constants import constants_for
from bayesgate.gates.embedding import embed_pieces
from bayesgate.gates.gate import Gate
from bayesgate.gates.gaussian import GaussianGate
from bayesgate.gates.gaussian_tasks import SUMS
from bayesgate.gates.random_features import WIDE_SUMS, WideGate, widen
from bayesgate.types import Label, Tensor

Sums: TypeAlias = dict[str, ClassSums]  # by the name of their file


@dataclass(frozen=True)
class Stage:
    backbone: Backbone
    file: str = SUMS
    random_features: bool = False

    @property
    def files(self) -> tuple[str, ...]:
        return (self.file, WIDE_SUMS) if self.random_features else (self.file,)

    def embed(self, features: Tensor, xp: ModuleType = np) -> Tensor:
        exact = features.astype("float64") if xp is np else features
        return embed_pieces(exact, [features.shape[-1]], xp)

    def sums(self, classes: Sequence[Label], targets: np.ndarray, embedded: np.ndarray) -> Sums:
        sums = {self.file: ClassSums.of(classes, targets, embedded)}
        if self.random_features:
            sums[WIDE_SUMS] = ClassSums.of(classes, targets, widen(embedded))
        return sums

    def gate(self, sums: Sums) -> Gate:
        constants = constants_for(self.backbone.spec)
        plain = GaussianGate(sums[self.file], constants)
        return WideGate(sums[WIDE_SUMS], constants, plain) if WIDE_SUMS in sums else plain
