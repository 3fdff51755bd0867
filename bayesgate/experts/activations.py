"""The trunk's output for a task's images, computed once and reused in every epoch."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from bayesgate.progress import progress_bar

if TYPE_CHECKING:
    from bayesgate.backbones.network import Network
    from bayesgate.backbones.resize import Resize
    from bayesgate.experts.options import ExpertOptions
    from bayesgate.features.images import Images

MEMORY_BYTES = 256 * 2**20  # a larger array goes to a temporary file
_CHUNK = 32
_SMALLEST_CROP = 0.8  # of the side


def augment(pixels: np.ndarray, flip: bool, rng: np.random.Generator) -> np.ndarray:
    """A random square crop of each image, enlarged to the old size."""
    size = pixels.shape[1]
    views = []
    for image in pixels:
        side = size * rng.uniform(_SMALLEST_CROP, 1)
        left, top = rng.uniform(0, size - side, 2)
        box = (left, top, left + side, top + side)
        view = Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR, box)
        views.append(ImageOps.mirror(view) if flip and rng.random() < 0.5 else view)
    return np.stack([np.asarray(view) for view in views])


def _allocate(shape: tuple[int, ...]) -> np.ndarray:
    if 4 * math.prod(shape) <= MEMORY_BYTES:
        return np.empty(shape, "float32")
    with tempfile.TemporaryFile() as file:  # the mapping outlives the handle
        return np.memmap(file, "float32", "w+", shape=shape)


def cache_activations(
    images: Images, network: Network, resize: Resize, cut: int, options: ExpertOptions, seed: int
) -> list[np.ndarray]:
    """An array (1 + views, images, ...) for each tensor that crosses `cut`; view 0 is unchanged."""
    trunk, rng = network.trunk([cut]), np.random.default_rng(seed)
    shape = (1 + options.views, len(images))
    stores: list[np.ndarray] = []
    with progress_bar("shared layers", len(images)) as bar:
        for number, chunk in enumerate(images.chunks(_CHUNK)):
            pixels = chunk.pixels(resize)
            for view in range(shape[0]):
                crossing = trunk(augment(pixels, options.flip, rng) if view else pixels)[cut]
                stores = stores or [_allocate(shape + array.shape[1:]) for array in crossing]
                for store, array in zip(stores, crossing, strict=True):
                    store[view, number * _CHUNK : (number + 1) * _CHUNK] = array
            bar.update(len(chunk))
    return stores


@dataclass(frozen=True)
class CachedExamples:
    """Some `rows` of cached activations with their targets; each epoch shows the next view."""

    stores: Sequence[np.ndarray]
    targets: Sequence[np.ndarray]
    rows: np.ndarray
    views: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: np.ndarray, epoch: int) -> tuple[tuple[np.ndarray, ...], ...]:
        rows = self.rows[indices]
        views = (rows + epoch) % (1 + self.views)
        activations = tuple(np.asarray(store[views, rows]) for store in self.stores)
        return activations, tuple(target[rows] for target in self.targets)
