"""Fine-tuned branches as the experts of some of the default method's tasks."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
from keras import ops

from bayesgate.backbones.backbone import Backbone
from bayesgate.experts.options import ExpertOptions
from bayesgate.experts.pool import EXPERT, Activations, ExpertPool
from bayesgate.experts.symbolic import SymbolicExperts
from bayesgate.gates.gaussian_tasks import task_shares
from bayesgate.storage.knowledge import Knowledge, Task
from bayesgate.types import Tensor

_NEGLIGIBLE = 1e-7  # a branch whose task is less probable than this is not run


class TunedExperts:
    """The gate says how probable a task is; its branch divides that among the task's classes."""

    def __init__(
        self,
        knowledge: Knowledge,
        backbone: Backbone,
        gate_backbone: Backbone,
        options: ExpertOptions,
    ) -> None:
        branched = [EXPERT in task.files for task in knowledge.tasks]
        tasks = [task for task in knowledge.tasks if EXPERT in task.files]
        self.pool = ExpertPool(
            tasks, backbone, options.experts_in_memory, pooled=gate_backbone == backbone
        )
        self._shares = task_shares(knowledge)[:, branched]
        # From the branches' outputs, laid end to end, to the model's classes.
        self._placement = np.zeros((len(tasks) * self.pool.width, len(knowledge.classes)))
        for position, task in enumerate(tasks):
            outputs = position * self.pool.width + np.arange(len(task.classes))
            self._placement[outputs, knowledge.columns(task.classes)] = 1

    def consult(
        self, activations: Activations, posterior: np.ndarray, task: Task | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Run the branches, and return what applies their answers to `posterior` or its samples."""
        shares = self._shares
        if task is not None:
            shares = np.ones_like(shares) * [other.name == task.name for other in self.pool.tasks]
        answers = self.pool.opinions(activations, posterior @ shares > _NEGLIGIBLE).probabilities
        return lambda probabilities: self._divide(probabilities, answers, shares, np)

    def symbolic(self) -> Callable[[Tensor, Tensor], Tensor]:
        """From the gate's posterior and the pixels to the final probabilities, in keras.ops."""
        experts, trunk = SymbolicExperts(self.pool, EXPERT), self.pool.trunk

        def refine(posterior: Tensor, pixels: Tensor) -> Tensor:
            everyone = ops.ones_like(posterior @ self._shares)
            answers = experts.opinions(trunk.symbolic(pixels), everyone).probabilities
            return self._divide(posterior, answers, self._shares, ops)

        return refine

    def _divide(
        self, posterior: Tensor, answers: Tensor, shares: np.ndarray, xp: ModuleType
    ) -> Tensor:
        weighted = xp.expand_dims(posterior @ shares, -1) * answers
        flat = xp.reshape(weighted, (*posterior.shape[:-2], -1, len(self._placement)))
        return posterior * (1 - shares.sum(axis=1)) + flat @ self._placement
