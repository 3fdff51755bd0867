"""A stored head's opinion of features, over its dropout samples, in NumPy."""

import numpy as np
from scipy.special import softmax

from bayesgate.experts.uncertainty import Opinions
from bayesgate.types import Arrays

_STEP_VALUES = 2**21  # most logits at once, which bounds the working memory


def ask_head(embedded: np.ndarray, masks: np.ndarray, head: Arrays) -> np.ndarray:
    """(3, images, classes) from unit-length features (images, samples or 1, dimensions)."""
    kernel, bias = head["kernel"], head["bias"]
    samples, classes = len(masks), len(bias)
    step = max(1, _STEP_VALUES // (samples * classes))
    parts = []
    for first in range(0, len(embedded), step):
        rows = embedded[first : first + step]
        # The masks go on whichever is smaller: the features, or the kernel that they share.
        if rows.shape[1] == 1 and len(rows) > classes:
            kernels = (kernel.T[:, None] * masks).reshape(-1, len(kernel))
            logits = (kernels @ rows[:, 0].T).reshape(classes, samples, -1)
        else:
            masked = (masks[:, None] * rows.swapaxes(0, 1)).reshape(-1, len(kernel))
            logits = (kernel.T @ masked.T).reshape(classes, samples, -1)
        # With the images last in memory, sums over a few classes run along long rows.
        parts.append(Opinions.of(softmax(logits + bias[:, None, None], axis=0).T, np))
    return np.concatenate(parts, axis=1)
