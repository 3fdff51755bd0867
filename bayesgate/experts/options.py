"""The settings of an expert."""

from typing import Literal, TypeAlias

from pydantic import Field, model_validator

from bayesgate.experts.randomness import Dropout
from bayesgate.options import Options
from bayesgate.types import OptionValues

Measure: TypeAlias = Literal["total", "aleatoric", "epistemic", "top-class"]

_LIGHT_PENALTY = 0.001


class ExpertOptions(Options):
    """From `epochs` to `flip` these concern a branch; a head alone needs none of them."""

    adjustable = frozenset({"experts_in_memory"})

    validation: float = Field(default=0.15, ge=0, lt=1, description="share of images held out")
    head_penalty: float = Field(default=0.01, gt=0, description="L2 penalty on the head")
    epochs: int = Field(default=10, ge=1, description="most passes when fine-tuning a branch")
    patience: int = Field(default=2, ge=1, description="epochs without progress before stopping")
    batch_size: int = Field(default=32, ge=1, description="images in a training step")
    learning_rate: float = Field(default=1e-4, gt=0, description="Adam's rate for a branch")
    decay: Literal["constant", "cosine"] = Field(
        default="constant", description="with cosine, that rate falls to zero by the last epoch"
    )
    views: int = Field(default=2, ge=0, le=100, description="augmented copies of each image")
    flip: bool = Field(default=False, description="mirror half of the augmented copies")
    experts_in_memory: int | None = Field(
        default=None, ge=1, description="most experts kept loaded; no limit when unset"
    )


class BayesianOptions(ExpertOptions):
    """For methods that keep a Monte Carlo dropout network for each task."""

    adjustable = ExpertOptions.adjustable | {"samples", "uncertainty"}

    samples: int = Field(default=100, ge=1, le=10_000, description="dropout samples, T")
    head_dropout: float = Field(default=0.5, ge=0, lt=1, description="dropout rate before the head")
    branch_dropout: float = Field(
        default=0.05, ge=0, lt=1, description="dropout rate before each weight layer of a branch"
    )
    bayesian_penalty: float = Field(
        default=0.1, gt=0, description="L2 penalty on a Bayesian network's head"
    )
    uncertainty: Measure = Field(default="total", description="the figure that gates compare")

    @model_validator(mode="before")
    @classmethod
    def _penalty_for_measure(cls, values: OptionValues) -> OptionValues:
        """The usual penalty flattens a foreign image's outputs, where these two measures fall."""
        if values.get("uncertainty") in ("epistemic", "top-class"):
            return {"bayesian_penalty": _LIGHT_PENALTY, **values}
        return values

    def dropout(self, seed: int) -> Dropout:
        return Dropout(self.branch_dropout, self.head_dropout, self.samples, seed)
