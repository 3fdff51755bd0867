"""The default method's answers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.experts.options import ExpertOptions
from bayesgate.features.images import Images
from bayesgate.gates.gaussian import SAMPLES, GaussianGate
from bayesgate.gates.gaussian_tasks import embed
from bayesgate.learner import Answering, Predictor, Scores
from bayesgate.runtime import start_keras
from bayesgate.storage.knowledge import Knowledge, Task
from bayesgate.types import Tensor
from bayesgate.vectors import unit_length

if TYPE_CHECKING:
    from bayesgate.methods.default.tuned_experts import TunedExperts

_VALUES_A_STEP = 2**21


class GaussianPredictor(Predictor):
    def __init__(
        self,
        gate: GaussianGate,
        knowledge: Knowledge,
        gate_backbone: Backbone,
        backbone: Backbone,
        options: ExpertOptions,
    ) -> None:
        self._gate, self._knowledge, self._backbone = gate, knowledge, gate_backbone
        self._tuned: TunedExperts | None = None
        self.features = (gate_backbone,)
        if any("shared_layers" in task.details for task in knowledge.tasks):
            start_keras()
            from bayesgate.methods.default.tuned_experts import TunedExperts

            self._tuned = TunedExperts(knowledge, backbone, gate_backbone, options)
            self.pixels = (backbone.resize,)
            self.features = () if gate_backbone == backbone else self.features

    def scores(self, images: Images, task: Task | None = None) -> Scores:
        step = max(1, _VALUES_A_STEP // (SAMPLES * len(self._knowledge.classes)))
        parts = [self._figures(chunk, task) for chunk in images.chunks(step)]
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def _figures(self, images: Images, task: Task | None) -> tuple[np.ndarray, ...]:
        gate, tuned = self._gate, self._tuned
        activations = tuned.pool.activations(images) if tuned else {}
        if self.features:
            embedded = embed(images.features(self._backbone))
        else:  # the trunk's one pass has given the gate's features too
            embedded = embed(activations[self._backbone.depth][0])
        distances, novelty = gate.measure(embedded)
        if task is not None:
            others = np.ones(distances.shape[1], bool)
            others[self._knowledge.columns(task.classes)] = False
            distances[:, others] = np.inf
        probabilities = gate.probabilities(distances)
        samples = gate.probabilities(gate.sampled_distances(distances))
        if tuned:
            refine = tuned.consult(activations, probabilities, task)
            probabilities, samples = refine(probabilities), refine(samples)
        # The traces of the two matrices of equation 4.8, over samples of the class means.
        aleatoric = (samples * (1 - samples)).mean(axis=0).sum(axis=1)
        epistemic = samples.var(axis=0).sum(axis=1)
        return probabilities, aleatoric, epistemic, novelty, novelty > 1

    def symbolic(self) -> Answering:
        """From resized pixels in 0..255 to `probabilities` and `novelty`, in keras.ops."""
        from keras import ops

        network = self._backbone.network.model
        refine = self._tuned.symbolic() if self._tuned else None

        def answer(pixels: Tensor) -> dict[str, Tensor]:
            distances, novelty = self._gate.measure(unit_length(network(pixels), ops), ops)
            probabilities = self._gate.probabilities(distances, ops)
            return {
                "probabilities": refine(probabilities, pixels) if refine else probabilities,
                "novelty": novelty,
            }

        return answer
