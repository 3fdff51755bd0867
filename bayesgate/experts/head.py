"""The head: softmax regression on features of unit length."""

import math
import warnings

import numpy as np
from keras import ops

from bayesgate.types import Tensor
from bayesgate.vectors import unit_length

_DROPOUT_ROWS = 4000  # enough masked copies for their mean loss to stand for the expected one


def softmax(logits: Tensor) -> Tensor:
    """Keras's own warns about an axis of size 1, which is what a task of one class has."""
    return ops.exp(ops.log_softmax(logits))


def fit_head(
    features: np.ndarray,
    targets: np.ndarray,
    penalty: float,
    dropout_rate: float = 0.0,
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """The `kernel` and `bias` that minimise the penalised cross-entropy, under dropout if any.

    The problem is convex, so it is solved outright and has no learning rate or epochs to tune.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    if targets.max() == 0:
        kernel = np.zeros((features.shape[1], 1), "float32")
        return {"kernel": kernel, "bias": np.zeros(1, "float32")}
    inputs = unit_length(features)
    copies = math.ceil(_DROPOUT_ROWS / len(inputs)) if dropout_rate else 1
    if dropout_rate:
        inputs = np.tile(inputs, (copies, 1)) / (1 - dropout_rate)
        inputs *= np.random.default_rng(seed).random(inputs.shape, "float32") >= dropout_rate
    # For two classes scikit-learn fits the difference of two columns, which doubles the penalty.
    binary = targets.max() == 1
    model = LogisticRegression(C=(2 if binary else 1) / (penalty * copies), max_iter=300)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(inputs, np.tile(targets, copies))
    kernel, bias = model.coef_.T, model.intercept_
    if binary:
        kernel, bias = kernel * [-0.5, 0.5], bias * [-0.5, 0.5]
    return {"kernel": np.ascontiguousarray(kernel, "float32"), "bias": bias.astype("float32")}
