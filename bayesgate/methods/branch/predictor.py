"""One answer from the branches of all tasks: the highest output, or the Bayesian gate's mixture."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from keras import ops

from bayesgate.experts.pool import EXPERT, ExpertPool
from bayesgate.experts.symbolic import SymbolicExperts
from bayesgate.gates.gaussian_tasks import embed, gate_of, task_shares
from bayesgate.learner import Answering, Predictor, Scores
from bayesgate.types import Tensor
from bayesgate.vectors import unit_length

if TYPE_CHECKING:
    from bayesgate.backbones.backbone import Backbone
    from bayesgate.features.images import Images
    from bayesgate.storage.knowledge import Knowledge, Task


class CloneAndBranchPredictor(Predictor):
    """With a `gate_backbone`, the gate weighs the tasks. `xp` is NumPy, or keras.ops for export."""

    def __init__(
        self, knowledge: Knowledge, pool: ExpertPool, gate_backbone: Backbone | None
    ) -> None:
        self._pool, self._gate_backbone = pool, gate_backbone
        self.features, self.pixels = pool.features, pool.pixels
        if gate_backbone is not None:
            self._gate, self._shares = gate_of(knowledge, gate_backbone), task_shares(knowledge)
            self.features = (*pool.features, gate_backbone)
        # Where each task has each class among all outputs laid end to end, or one past the end.
        count = len(pool.tasks)
        self._places = np.full((count, len(knowledge.classes)), count * pool.width, "int32")
        for position, task in enumerate(pool.tasks):
            own = position * pool.width + np.arange(len(task.classes))
            self._places[position, knowledge.columns(task.classes)] = own

    def scores(self, images: Images, task: Task | None = None) -> Scores:
        asked = [task is None or other.name == task.name for other in self._pool.tasks]
        wanted = np.tile(asked, (len(images), 1))
        outputs = self._pool.opinions(self._pool.activations(images), wanted).probabilities
        outputs = outputs.astype("float64")
        if self._gate_backbone is None:
            return Scores(self._highest(outputs, np))
        embedded = embed(images.features(self._gate_backbone))
        answer = self._highest(outputs, np) if task else self._mixture(outputs, embedded, np)
        novelty = self._gate.measure(embedded)[1]
        return Scores(answer, novelty=novelty, unknown=novelty > 1)

    def symbolic(self) -> Answering:
        """From resized pixels in 0..255 to `probabilities`, and `novelty` if there is a gate."""
        pool, gate_backbone = self._pool, self._gate_backbone
        experts, trunk = SymbolicExperts(pool, EXPERT), pool.trunk

        def answer(pixels: Tensor, gate_pixels: Tensor = None) -> dict[str, Tensor]:
            everyone = np.ones((1, len(pool.tasks)), "float32")
            outputs = experts.opinions(trunk.symbolic(pixels), everyone).probabilities
            if gate_backbone is None:
                return {"probabilities": self._highest(outputs, ops)}
            seen = pixels if gate_pixels is None else gate_pixels
            embedded = unit_length(gate_backbone.symbolic(seen), ops)
            return {
                "probabilities": self._mixture(outputs, embedded, ops),
                "novelty": self._gate.measure(embedded, ops)[1],
            }

        return answer

    def _highest(self, outputs: Tensor, xp: ModuleType) -> Tensor:
        """Each class's highest softmax output, rescaled to sum to one."""
        highest = xp.max(self._by_class(outputs, xp), axis=1)
        return highest / xp.sum(highest, axis=1, keepdims=True)

    def _mixture(self, outputs: Tensor, embedded: Tensor, xp: ModuleType) -> Tensor:
        posterior = self._gate.probabilities(self._gate.distances(embedded, xp), xp)
        tasks = xp.expand_dims(posterior @ self._shares, -1)
        return xp.sum(tasks * self._by_class(outputs, xp), axis=1)

    def _by_class(self, outputs: Tensor, xp: ModuleType) -> Tensor:
        """From (images, tasks, a task's own classes) to (images, tasks, all classes)."""
        flat = xp.reshape(outputs, (-1, len(self._places) * self._pool.width))
        return xp.take(xp.pad(flat, [(0, 0), (0, 1)]), self._places, axis=1)
