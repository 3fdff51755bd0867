"""From a backbone's features to the vectors that are summed."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from bayesgate.errors import OptionError
from bayesgate.types import Tensor
from bayesgate.vectors import unit_length

MAX_DIMENSIONS = 8192


def embed_pieces(features: Tensor, widths: Sequence[int], xp: ModuleType = np) -> Tensor:
    """Each piece at unit length, side by side.

    An image of many bands has several views, one after the other. A piece then holds its part of
    each view.
    """
    check_width(features.shape[-1])
    views = features.shape[-1] // sum(widths)
    starts = np.cumsum([0, *widths])[:-1].tolist()
    parts = [
        unit_length(features[:, (first := view * sum(widths) + start) : first + width], xp)
        for start, width in zip(starts, widths, strict=True)
        for view in range(views)
    ]
    joined = xp.concatenate(parts, axis=-1)
    return joined if views == 1 else joined / views**0.5


def check_width(dimensions: int) -> None:
    if dimensions > MAX_DIMENSIONS:
        raise OptionError(
            f"this backbone gives {dimensions} features, and the Bayesian gate takes at "
            f"most {MAX_DIMENSIONS}; choose another backbone or a smaller image size"
        )
