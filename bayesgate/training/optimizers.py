"""Keras's Adam and SGD, with each variable updated by one fused TensorFlow kernel.

The stock update is a dozen operations a variable, each a pass over its memory. On a CPU that
costs as much as the gradients of a small batch, and takes longer to trace than a small network.
"""

import keras
import tensorflow as tf

from bayesgate.training.schedule import Schedule
from bayesgate.types import Tensor


class FusedAdam(keras.optimizers.Adam):
    def build(self, variables: list[keras.Variable]) -> None:
        keras.optimizers.Optimizer.build(self, variables)
        self.means, self.squares = self.add_optimizer_variables(variables, ["mean", "square"])

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations.value + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self.means[index].value.handle,
            v=self.squares[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class FusedSGD(keras.optimizers.SGD):
    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Tensor
    ) -> None:
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle,
            accum=self.momentums[self._get_variable_index(variable)].value.handle,
            lr=tf.cast(learning_rate, variable.dtype),
            grad=gradient,
            momentum=self.momentum,
        )


def make_optimizer(schedule: Schedule, steps: int) -> keras.optimizers.Optimizer:
    """The schedule's optimizer for a run of `steps` updates, without weight decay or clipping."""
    rate = _learning_rate(schedule, max(steps, 1))
    if schedule.optimizer == "adam":
        return FusedAdam(rate, *map(float, schedule.betas))
    if schedule.momentum:
        return FusedSGD(rate, float(schedule.momentum))
    return keras.optimizers.SGD(rate)


def _learning_rate(
    schedule: Schedule, steps: int
) -> float | keras.optimizers.schedules.LearningRateSchedule:
    start = float(schedule.learning_rate)
    if schedule.decay == "cosine":
        return keras.optimizers.schedules.CosineDecay(start, steps)
    if schedule.decay == "step" and schedule.milestones:
        last_steps = [round(share * steps) - 1 for share in schedule.milestones]
        rates = [start * schedule.decay_factor**drops for drops in range(len(last_steps) + 1)]
        return keras.optimizers.schedules.PiecewiseConstantDecay(last_steps, rates)
    return start
