"""Classification and distillation losses, each giving one value for each example."""

from collections.abc import Callable, Sequence

import numpy as np
from keras import ops

from bayesgate.types import Tensor

TEMPERATURE = 2.0

# (the network's inputs, targets, training) -> losses
Loss = Callable[[Sequence[Tensor], Tensor, bool], Tensor]


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return ops.sparse_categorical_crossentropy(targets, logits, from_logits=True)


def classification(network: Callable[..., Tensor], frozen_statistics: bool = False) -> Loss:
    """Cross-entropy. With `frozen_statistics`, BatchNorm stays in inference mode."""

    def loss(inputs: Sequence[Tensor], targets: Tensor, training: bool) -> Tensor:
        return cross_entropy(network(inputs, training=training and not frozen_statistics), targets)

    return loss


def distillation(logits: Tensor, teacher_logits: Tensor, columns: np.ndarray) -> Tensor:
    """Cross-entropy between the two networks' softened answers among the classes in `columns`."""
    student, teacher = (
        ops.take(each, columns, axis=1) / TEMPERATURE for each in (logits, teacher_logits)
    )
    return -ops.sum(ops.softmax(teacher) * ops.log_softmax(student), axis=1)
