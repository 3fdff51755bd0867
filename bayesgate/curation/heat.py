"""From a network's coarse grids to a heat map that follows the picture's own edges."""

from collections.abc import Sequence

import numpy as np
import scipy  # its parts load when they are first used
from PIL import Image

_SIDE = 112
_WINDOW = 15
_FLATNESS = 1e-3  # the colour variance below which a window has no edge to follow


def heat_map(grids: Sequence[np.ndarray], picture: Image.Image) -> np.ndarray:
    """(height, width) float32, scaled to lie between -1 and 1."""
    coarse = np.sum([_resized(grid, (_SIDE, _SIDE)) for grid in grids], axis=0)
    colours = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BOX)) / 255
    heat = _resized(scipy.ndimage.gaussian_filter(_guided(coarse, colours), 1), picture.size)
    return heat / (max(heat.max(), -heat.min()) or np.float32(1))


def _resized(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    image = Image.fromarray(values.astype("float32"))
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC))


def _guided(values: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The guided filter (He, Sun and Tang, 2010): in each window, linear in the colours."""

    def mean(array: np.ndarray) -> np.ndarray:
        return scipy.ndimage.uniform_filter(array, _WINDOW, axes=(0, 1))

    def outer(vectors: np.ndarray) -> np.ndarray:
        return vectors[..., :, None] * vectors[..., None, :]

    colour, value = mean(colours), mean(values)
    spread = mean(outer(colours)) - outer(colour) + _FLATNESS * np.eye(3)
    together = mean(colours * values[..., None]) - colour * value[..., None]
    slopes = np.linalg.solve(spread, together[..., None])[..., 0]
    return (mean(slopes) * colours).sum(axis=-1) + mean(value - (slopes * colour).sum(axis=-1))
