"""The default method's answers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.experts.options import ExpertOptions
from bayesgate.features.images import Images
from bayesgate.gates.gate import SAMPLES, Gate, Verdict
from bayesgate.learner import Answering, Predictor, Scores
from bayesgate.methods.default.stage import Stage
from bayesgate.runtime import start_keras
from bayesgate.storage.knowledge import Knowledge, Task
from bayesgate.types import Tensor

if TYPE_CHECKING:
    from bayesgate.methods.default.tuned_experts import TunedExperts

_VALUES_A_STEP = 2**21


class GaussianPredictor(Predictor):
    def __init__(
        self,
        stage: Stage,
        gate: Gate,
        knowledge: Knowledge,
        backbone: Backbone,
        options: ExpertOptions,
    ) -> None:
        self._stage, self._gate, self._knowledge = stage, gate, knowledge
        self._step = max(1, _VALUES_A_STEP // (SAMPLES * len(knowledge.classes)))
        self._branches: TunedExperts | None = None
        self.features = (stage.backbone,)
        if any("shared_layers" in task.details for task in knowledge.tasks):
            start_keras()
            from bayesgate.methods.default.tuned_experts import TunedExperts

            self._branches = TunedExperts(knowledge, backbone, stage.backbone, options)
            self.pixels = (backbone.resize,)
            self.features = () if stage.backbone == backbone else self.features

    def scores(self, images: Images, task: Task | None = None) -> Scores:
        return _joined(self._verdict(chunk, task).scores() for chunk in images.chunks(self._step))

    def embed(self, images: Images) -> np.ndarray:
        return self.embed_features(images.features(self._stage.backbone))

    def embed_features(self, features: np.ndarray) -> np.ndarray:
        return self._stage.embed(features)

    def scores_of(self, embedded: np.ndarray, task: Task | None = None) -> Scores:
        """The gate's own answers for what `embed` gave, without a first pass or a branch."""
        among, step = self._among(task), self._step
        chunks = (embedded[start : start + step] for start in range(0, len(embedded) or 1, step))
        return _joined(self._gate.verdict(chunk, among).scores() for chunk in chunks)

    def logits_of(self, features: np.ndarray) -> np.ndarray:
        """The gate's log-probabilities up to a constant, from the backbone's raw features."""
        return self._gate.logits(self._gate.distances(self.embed_features(features)))

    def symbolic(self) -> Answering:
        """From resized pixels in 0..255 to `probabilities` and `novelty`, in keras.ops."""
        from keras import ops

        network = self._stage.backbone.network.model
        refine = self._branches.symbolic() if self._branches else None

        def answer(pixels: Tensor) -> dict[str, Tensor]:
            distances, novelty = self._gate.measure(self._stage.embed(network(pixels), ops), ops)
            probabilities = self._gate.probabilities(distances, ops)
            return {
                "probabilities": refine(probabilities, pixels) if refine else probabilities,
                "novelty": novelty,
            }

        return answer

    def _verdict(self, images: Images, task: Task | None) -> Verdict:
        if self._branches is None:
            return self._gate.verdict(self.embed(images), self._among(task))
        activations = self._branches.pool.activations(images)
        if self.features:
            embedded = self.embed(images)
        else:  # the trunk's one pass has given the gate's features too
            embedded = self.embed_features(activations[self._stage.backbone.depth][0])
        probabilities, samples, novelty = self._gate.verdict(embedded, self._among(task))
        refine = self._branches.consult(activations, probabilities, task)
        return Verdict(refine(probabilities), refine(samples), novelty)

    def _among(self, task: Task | None) -> np.ndarray | None:
        if task is None:
            return None
        among = np.zeros(len(self._knowledge.classes), bool)
        among[self._knowledge.columns(task.classes)] = True
        return among


def _joined(parts: Iterable[Scores]) -> Scores:
    figures = zip(*(vars(part).values() for part in parts), strict=True)
    return Scores(*map(np.concatenate, figures))
