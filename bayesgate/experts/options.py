"""The settings of an expert."""

from typing import ClassVar

from pydantic import Field

from bayesgate.options import Options


class ExpertOptions(Options):
    """From `epochs` to `flip` these concern a branch; a head alone needs none of them."""

    adjustable: ClassVar[frozenset[str]] = frozenset({"experts_in_memory"})

    validation: float = Field(default=0.15, ge=0, lt=1, description="share of images held out")
    head_penalty: float = Field(default=0.01, gt=0, description="L2 penalty on the head")
    epochs: int = Field(default=10, ge=1, description="most passes when fine-tuning a branch")
    patience: int = Field(default=2, ge=1, description="epochs without progress before stopping")
    batch_size: int = Field(default=32, ge=1, description="images in a training step")
    learning_rate: float = Field(default=1e-4, gt=0, description="Adam's rate for a branch")
    views: int = Field(default=2, ge=0, le=100, description="augmented copies of each image")
    flip: bool = Field(default=False, description="mirror half of the augmented copies")
    experts_in_memory: int | None = Field(
        default=None, ge=1, description="most experts kept loaded; no limit when unset"
    )
