"""The settings in profiles.yaml."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, PositiveInt

from bayesgate.errors import OptionError
from bayesgate.model.classifier import Classifier
from bayesgate.options import Options

BY_THE_NEW_TASK = " by the new task"  # ends the name of a case that is so judged


class Setup(Options):
    """Images are taken from each class's training files in order: first to train, then to judge."""

    data: str
    backbone: str
    image_size: PositiveInt
    train_per_class: PositiveInt
    validation_per_class: PositiveInt
    options: dict[str, object]
    seed: int = 0

    def classifier(self) -> Classifier:
        return Classifier(
            "branch", self.backbone, self.seed, image_size=self.image_size, options=self.options
        )


class CurveSetup(Setup):
    base_data: str  # a head on the unchanged backbone, which the similarity rule asks
    base_per_class: PositiveInt
    drops: list[float]
    seeds: PositiveInt
    synthetic_curves: PositiveInt


class Case(Options):
    """Classes are counted along one shuffled order: the base's first, then `skip`, then `new`."""

    base: PositiveInt
    new: PositiveInt
    skip: int = 0
    new_data: str | None = None  # the new classes are this data set's first instead
    drops: list[float]
    cuts: list[int] = Field(default_factory=list)  # for a curve of accuracy against n
    judged_by: Literal["combined", "new"] = "combined"  # the validation accuracy of a search
    epochs: PositiveInt | None = None  # of its branches, in place of the option
    test_per_class: PositiveInt | None = None  # in place of the set-up's

    @property
    def name(self) -> str:
        name = f"{self.base}+{Path(self.new_data).name if self.new_data else self.new}"
        return name if self.judged_by == "combined" else name + BY_THE_NEW_TASK


class Fallback(Options):
    """What changes if the base is not accurate enough."""

    image_size: PositiveInt
    options: dict[str, object] = Field(default_factory=dict)


class Gate(Options):
    backbone: str
    image_size: PositiveInt


class CasesSetup(Setup):
    test_per_class: PositiveInt
    class_order: int
    budget: PositiveInt
    strategies: list[str]
    cases: list[Case]
    gates: list[Gate]
    spread_validation: bool = False  # CIFAR's names sort by sub-kind, so the last differ
    least_base_accuracy: float = 0  # on its validation images
    fallbacks: list[Fallback] = Field(default_factory=list)

    @property
    def data_needed(self) -> list[str]:
        return [self.data, *(case.new_data for case in self.cases if case.new_data)]

    def candidates(self) -> list[Setup]:
        """The set-ups for a base, in the order to try them."""
        first = self.model_dump(include=set(Setup.model_fields))
        changes = [
            {"image_size": each.image_size, "options": self.options | each.options}
            for each in self.fallbacks
        ]
        return [Setup.parse(first | change) for change in ({}, *changes)]


class Profile(Options):
    curve: CurveSetup | None = None
    cases: CasesSetup


def load_profile(path: Path, name: str) -> Profile:
    try:
        return Profile.parse(yaml.safe_load(path.read_bytes())[name])
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        cause = " ".join(repr(error).split())
        raise OptionError(f"cannot read the profile {name!r} from {path}: {cause}") from None
