"""All that identifies a backbone's features."""

import hashlib
import operator
from typing import Literal, TypeAlias

import pydantic

MAX_IMAGE_SIZE = 1024
HUB_ID = r"^\w[\w.-]*/\w[\w.-]*$"
Filter: TypeAlias = Literal["bicubic", "bilinear", "nearest", "lanczos", "box", "hamming"]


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
    resize: Filter
    mean: tuple[float, float, float]  # on a scale of 0 to 1, in the network's channel order
    std: tuple[float, float, float]
    channels: Literal["rgb", "bgr"] = "rgb"
    pooling: Literal["class+mean-token", "average", "flatten"]
    precision: Literal["float32", "int8"] = "float32"
    # The fields below are left out at their defaults, so that older keys and manifests stay valid.
    repository: str | None = pydantic.Field(None, pattern=HUB_ID, exclude_if=operator.not_)
    sharded: bool = pydantic.Field(False, exclude_if=operator.not_)  # in that repository
    # The side to which images are brought before they are reduced to `image_size`.
    resized_from: int | None = pydantic.Field(
        None, ge=1, le=MAX_IMAGE_SIZE, exclude_if=operator.not_
    )
    # Blocks, counted from 1, whose mean patch tokens follow the other features.
    mean_tokens: tuple[pydantic.PositiveInt, ...] = pydantic.Field((), exclude_if=operator.not_)
    # The other networks of `A+B`, which see the same pixels. The fields above describe A.
    joined: tuple["FeatureSpec", ...] = pydantic.Field((), exclude_if=operator.not_)

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.image_size, self.image_size, 3

    @property
    def fast(self) -> bool:
        return self.precision == "int8"

    @property
    def members(self) -> tuple["FeatureSpec", ...]:
        """A spec for each network: this one alone, unless others are joined to it."""
        name = self.name.removesuffix("".join(f"+{other.name}" for other in self.joined))
        return self.model_copy(update={"name": name, "joined": ()}), *self.joined

    def stored_weights(self) -> set[str]:
        """The digests of the weights that no hub can serve, which travel inside the model."""
        return {member.weights_digest for member in self.members if member.revision is None}

    def all_with(self, **fields: object) -> "FeatureSpec":
        """A copy with these fields changed for every member."""
        joined = tuple(other.model_copy(update=fields) for other in self.joined)
        return self.model_copy(update={**fields, "joined": joined})

    def key(self) -> str:
        """A digest of what decides the features, wherever the weights came from."""
        origin = dict.fromkeys(("name", "revision", "repository", "sharded"), True)
        deciding = self.model_dump_json(exclude={**origin, "joined": {"__all__": origin}})
        return hashlib.sha256(deciding.encode()).hexdigest()
