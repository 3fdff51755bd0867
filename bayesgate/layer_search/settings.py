"""The settings of a search, shared by Python and the command line."""

from typing import Literal

from pydantic import Field

from bayesgate.options import Options

StrategyName = Literal["bayes", "slides", "bisection", "random", "exhaustive"]


class SearchSettings(Options):
    drop: float = Field(
        default=2.0, ge=0, le=100, description="Accuracy that may be lost, in points."
    )
    strategy: StrategyName = Field(default="bayes", description="How the next trial is chosen.")
    budget: int = Field(
        default=10,
        ge=1,
        description="Most trials after the unshared one. An exhaustive search ignores it.",
    )
    validation_share: float = Field(
        default=0.2,
        gt=0,
        lt=1,
        description="Share of the new images held out when no validation images are given.",
    )


DEFAULTS = SearchSettings()
