"""One batch's work, traced once and run on every replica."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import keras
import numpy as np
import tensorflow as tf

from bayesgate.distributed.devices import alone
from bayesgate.distributed.replicas import Replicated
from bayesgate.distributed.sharding import Nested, share
from bayesgate.training.examples import Examples
from bayesgate.training.optimizers import make_optimizer
from bayesgate.training.schedule import Schedule
from bayesgate.types import Tensor

# (batch, seed, training) -> a loss for each example. Give the seed to any number of `keras.random`
# calls: each call, step and replica draws differently.
Loss = Callable[[Nested, keras.random.SeedGenerator, bool], Tensor]


class StepSeeds(keras.random.SeedGenerator):
    """Seeds counted up from a tensor. A stock generator's variable is the same on all replicas."""

    def __init__(self, first: tf.Tensor) -> None:
        self.first = tf.ensure_shape(first, [2])
        self.draws = count()

    def next(self, ordered: bool = True) -> tf.Tensor:
        return self.first + tf.constant([0, next(self.draws)])


@dataclass(frozen=True)
class Objective:
    """Variables and the loss that they descend.

    Variables that are not trainable, such as BatchNorm's moving statistics, get no gradient, but
    are kept equal across replicas and restored with the best epoch: pass `model.weights`.
    """

    variables: Sequence[keras.Variable]
    loss: Loss
    repeats: int = 1  # batches in a row before the next objective has its turn
    # For each variable, None or a boolean array of its shape. Weights marked False never change.
    masks: Sequence[np.ndarray | None] | None = None


class BatchLoss:
    """Evaluates a loss on a batch that is divided among the replicas."""

    def __init__(self, loss: Loss, examples: Examples) -> None:
        self.loss = loss
        self.examples = examples
        self.replicated = Replicated(self.run)

    def __call__(self, indices: np.ndarray, epoch: int, seed: np.ndarray) -> tf.Tensor:
        """The batch's mean loss. `seed` is two int32s."""
        shards = []
        for replica in self.replicated.local:
            rows = share(len(indices), replica, self.replicated.count)
            # BatchNorm makes NaN of an empty batch, so an idle replica gets a row of no weight.
            chosen = indices[rows or range(1)]
            copies = 2 if len(chosen) == 1 else 1  # oneDNN convolves a lone image very slowly
            with alone():
                batch = self.examples.take(chosen.repeat(copies), epoch)
            weight = np.float32(1 / len(indices) / copies if rows else 0)
            shards.append((batch, seed ^ np.array([replica, 0], "int32"), weight))
        return self.replicated(shards)

    def close(self) -> None:
        """Break the cycle through the graph, which would keep the optimizer's memory in use."""
        vars(self.replicated).clear()
        vars(self).clear()

    def run(self, batch: Nested, seed: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
        return self.share_of_loss(batch, seed, weight, training=False)

    def share_of_loss(
        self, batch: Nested, seed: tf.Tensor, weight: tf.Tensor, training: bool
    ) -> tf.Tensor:
        losses = self.loss(batch, StepSeeds(seed), training)
        if losses.shape.rank not in (1, None):  # a mean would be weighted wrongly, and silently
            raise ValueError(f"a loss must give one value an example, not shape {losses.shape}")
        return tf.reduce_sum(tf.cast(losses, "float32")) * weight


class TrainingStep(BatchLoss):
    """Also moves an objective's variables down the gradient."""

    def __init__(
        self, objective: Objective, examples: Examples, schedule: Schedule, steps: int
    ) -> None:
        super().__init__(objective.loss, examples)
        masks = objective.masks or [None] * len(objective.variables)
        pairs = [pair for pair in zip(objective.variables, masks, strict=True) if pair[0].trainable]
        self.variables = [variable for variable, _ in pairs]
        self.masks = [None if mask is None else tf.constant(mask != 0) for _, mask in pairs]
        self.schedule = schedule
        self.optimizer = make_optimizer(schedule, steps)
        self.optimizer.build(self.variables)

    def run(self, batch: Nested, seed: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
        weights = [variable.value for variable in self.variables]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            loss = self.share_of_loss(batch, seed, weight, training=True)
        found = tape.gradient(loss, weights)
        used = [index for index, gradient in enumerate(found) if gradient is not None]
        gradients = [self._masked(index, tf.convert_to_tensor(found[index])) for index in used]
        if self.schedule.clip_norm is not None:
            gradients = self._clipped(gradients, self.schedule.clip_norm)
        if self.schedule.weight_decay:
            # The optimizer adds up the replicas' gradients, so each brings a share of the penalty.
            decay = self.schedule.weight_decay / self.replicated.count
            gradients = [
                gradient + self._masked(index, decay * weights[index])
                for index, gradient in zip(used, gradients, strict=True)
            ]
        self.optimizer.apply(gradients, [self.variables[index] for index in used])
        return loss

    def _masked(self, index: int, gradient: tf.Tensor) -> tf.Tensor:
        """A gradient that is always zero gathers no momentum, so its weight stays exactly."""
        mask = self.masks[index]
        return gradient if mask is None else tf.where(mask, gradient, 0.0)

    def _clipped(self, gradients: list[tf.Tensor], limit: float) -> list[tf.Tensor]:
        """Clip the whole batch's gradient; Keras would clip each replica's part on its own."""
        shares = tf.distribute.get_replica_context().all_reduce("mean", gradients)
        return tf.clip_by_global_norm(shares, limit / self.replicated.count)[0]


def input_gradient(function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """The gradient of `sum(function(inputs))` by `inputs`. A loss may use it, as WGAN-GP does."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        outputs = function(inputs)
    return tape.gradient(outputs, inputs)
