"""Brings an image to a network's input size."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from bayesgate.storage.spec import Filter
from bayesgate.types import Tensor

_HALF_PRECISION = 2**11  # Pillow weighs pixels in fixed point, with 22 bits after the point


@dataclass(frozen=True)
class Resize:
    """Squeezes the whole image into a square; nothing is cropped away."""

    size: int
    interpolation: Filter = "bicubic"
    via: int | None = None  # the side of a larger square that the image is brought to first

    def __call__(self, image: Image.Image) -> np.ndarray:
        if self.via:
            image = image.resize((self.via, self.via), self._resampling)
        return np.asarray(image.resize((self.size, self.size), self._resampling))

    def symbolic(self, pixels: Tensor) -> Tensor:
        """The step from `via` to `size` in keras.ops, with exactly Pillow's result."""
        if not self.via:
            return pixels
        from keras import ops

        identity = Image.fromarray(np.eye(self.via, dtype="int32") * _HALF_PRECISION**2)
        weights = np.asarray(identity.resize((self.size, self.via), self._resampling))
        # Each half's sums are whole numbers under 2**24, which float32 adds without error.
        high, low = np.array(np.divmod(weights, _HALF_PRECISION), "float32")

        def resampled(rows: Tensor) -> Tensor:
            carry = ops.floor(ops.matmul(rows, low) / _HALF_PRECISION)
            total = ops.matmul(rows, high) + carry
            return ops.clip(ops.floor(total / _HALF_PRECISION + 0.5), 0, 255)

        across = resampled(ops.transpose(ops.cast(pixels, "float32"), (0, 3, 1, 2)))
        return ops.transpose(resampled(ops.transpose(across, (0, 1, 3, 2))), (0, 3, 2, 1))

    @property
    def _resampling(self) -> Image.Resampling:
        return Image.Resampling[self.interpolation.upper()]
