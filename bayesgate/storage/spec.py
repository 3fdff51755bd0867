"""All that identifies a backbone's features."""

import hashlib
from typing import Literal

import pydantic

MAX_IMAGE_SIZE = 1024


class FeatureSpec(pydantic.BaseModel):
    """Two backbones with equal specs give equal features. It is stored in the manifest."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    family: str = pydantic.Field(pattern=r"^[a-z0-9-]+$")  # one of backbones/families
    architecture: dict[str, str | int | float]
    weights_digest: str = pydantic.Field(pattern=r"^[0-9a-f]{64}$")  # SHA-256 of the safetensors
    # The hub commit; None when the weights are stored in the model.
    revision: str | None = pydantic.Field(pattern=r"^[0-9a-f]{40}$")
    image_size: int = pydantic.Field(ge=1, le=MAX_IMAGE_SIZE)
    resize: Literal["bicubic", "bilinear"]
    mean: tuple[float, float, float]  # on a scale of 0 to 1, in the network's channel order
    std: tuple[float, float, float]
    channels: Literal["rgb", "bgr"] = "rgb"
    pooling: Literal["class+mean-token", "average", "flatten"]
    precision: Literal["float32", "int8"] = "float32"

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.image_size, self.image_size, 3

    @property
    def fast(self) -> bool:
        return self.precision == "int8"

    def key(self) -> str:
        """A digest of what decides the features, wherever the weights came from."""
        deciding = self.model_dump_json(exclude={"name", "revision"})
        return hashlib.sha256(deciding.encode()).hexdigest()
