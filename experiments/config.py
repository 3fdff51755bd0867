"""An experiment's YAML file: which data, cut into which tasks, learned by which methods."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic
import yaml
from pydantic import BeforeValidator, Field, PositiveInt

from bayesgate.errors import OptionError
from bayesgate.types import Devices

FULL_PROFILE = "full"


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


Seed = Annotated[int, Field(ge=0, lt=2**32)]
OneOrMore = BeforeValidator(_listed), Field(min_length=1)


class _Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")


class _Network(_Strict):
    """What a config says for all its methods, and a method may say for itself."""

    backbone: str | None = None
    image_size: PositiveInt | None = None
    features: bool = True  # False for a method that reads pixels only: nothing is extracted for it


class Entry(_Network):
    """One row of the comparison: a method and its settings."""

    method: str
    # The first character keeps a spreadsheet from reading the label as a formula.
    label: str = Field(pattern=r"^\w[\w ,.+()=/'-]*$", max_length=60)
    gate_backbone: str | None = None
    shared_layers: int | None = None
    options: dict[str, object] = {}
    gate_statistics_from: str | None = None  # a data set that gives the option gate_statistics
    at_once: bool = False  # a reference that learns all classes as one task


class Config(_Network):
    """One profile of an experiment. docs/research/experiments.md explains each key."""

    name: str
    profile: str
    data: Annotated[list[str], *OneOrMore]
    tasks: Annotated[list[PositiveInt], *OneOrMore] | None = None
    train_per_class: PositiveInt | None = None
    test_per_class: PositiveInt | None = None
    resplit: float | None = Field(None, gt=0, lt=1)
    validation: bool = False
    class_orders: Annotated[list[Seed | None], *OneOrMore] = [None]
    seeds: Annotated[list[Seed], *OneOrMore] = [0]
    tests: PositiveInt | None = None  # how often to test after the first task; unset is always
    clock: Literal["cpu", "wall"] = "cpu"
    methods: list[Entry] = Field(min_length=1)

    @pydantic.field_validator("methods", mode="before")
    @classmethod
    def _spell_out(cls, entries: object, info: pydantic.ValidationInfo) -> list[dict[str, object]]:
        common = {key: info.data[key] for key in _Network.model_fields if key in info.data}
        given = [each if isinstance(each, dict) else {"method": each} for each in _listed(entries)]
        return [{**common, "label": entry.get("method"), **entry} for entry in given]

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        labels = [entry.label for entry in self.methods]
        if len(set(labels)) < len(labels):
            raise ValueError(f"each method needs a label of its own; these are {labels}")
        if (len(self.data) == 1) != (self.tasks is not None):
            raise ValueError("give one data set and a number of `tasks`, or a data set a task")
        return self

    @property
    def task_counts(self) -> list[int]:
        return self.tasks or [len(self.data)]

    @property
    def data_needed(self) -> list[str]:
        references = (entry.gate_statistics_from for entry in self.methods)
        return [*self.data, *filter(None, references)]

    def untested(self, task_count: int) -> list[int]:
        """The numbers of tasks learned after which no test is made."""
        tests = self.tests or task_count
        tested = {1, *(-(-task_count * step // tests) for step in range(1, tests + 1))}
        return [learned for learned in range(1, task_count + 1) if learned not in tested]

    def title(self, task_count: int) -> str:
        """The name of the folder that holds the tables for this many tasks."""
        suffix = "-validation" if self.validation else ""
        return f"{self.name}-{task_count}tasks-{self.profile}{suffix}"

    def only(self, labels: list[str]) -> Self:
        """Keep the methods with these labels."""
        known = [entry.label for entry in self.methods]
        if unknown := set(labels) - set(known):
            raise OptionError(f"{self.name} has no method labelled {min(unknown)!r}, only {known}")
        kept = [entry for entry in self.methods if entry.label in labels]
        return self.model_copy(update={"methods": kept})

    def with_weights(self, files: Mapping[str, str]) -> Self:
        """Read each preset named in `files` from its file, wherever the config uses it."""
        methods = []
        for entry in self.methods:
            presets = entry.model_dump(include={"backbone", "gate_backbone"})
            local = {key: f"{name}={files[name]}" for key, name in presets.items() if name in files}
            methods.append(entry.model_copy(update=local))
        return self.model_copy(update={"methods": methods})


@dataclass(frozen=True)
class Execution:
    """Where and how to run. None of it changes what is learned."""

    out: Path
    devices: Devices = "auto"
    tensorboard: bool = False
    fresh: bool = False


class MissingProfileError(OptionError):
    """The config is sound, but does not have the profile that was asked for."""


def load_config(path: Path, profile: str, overrides: Mapping[str, object] | None = None) -> Config:
    """The file's keys, replaced by the profile's and then by `overrides`."""
    try:
        with path.open("rb") as file:
            content = yaml.safe_load(file)
        keys = pydantic.TypeAdapter(dict[str, object]).validate_python(content)
        profiles = pydantic.TypeAdapter(dict[str, dict[str, object]]).validate_python(
            keys.pop("profiles", {FULL_PROFILE: {}})
        )
        if profile not in profiles:
            raise MissingProfileError(f"{path} has no profile {profile!r}, only {list(profiles)}")
        keys |= profiles[profile] | dict(overrides or {})
        return Config.model_validate({"name": path.stem, **keys, "profile": profile})
    except (OSError, yaml.YAMLError) as error:
        raise OptionError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "config"
        raise OptionError(f"{path}: {where}: {problem['msg']}") from None
