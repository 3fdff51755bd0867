"""The settings in profiles.yaml."""

from pathlib import Path

import yaml
from pydantic import PositiveInt

from bayesgate.errors import OptionError
from bayesgate.model.classifier import Classifier
from bayesgate.options import Options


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
    drops: list[float]

    @property
    def name(self) -> str:
        return f"{self.base}+{self.new}"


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


class Profile(Options):
    curve: CurveSetup
    cases: CasesSetup


def load_profile(path: Path, name: str) -> Profile:
    try:
        return Profile.parse(yaml.safe_load(path.read_bytes())[name])
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        cause = " ".join(repr(error).split())
        raise OptionError(f"cannot read the profile {name!r} from {path}: {cause}") from None
