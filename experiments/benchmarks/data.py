"""The tasks that the benchmarks learn."""

from collections.abc import Sequence

from bayesgate import Classifier
from experiments.config import load_config
from experiments.folders import CONFIGS
from experiments.tasks import TaskData, load_data, make_tasks

FIELD = ["field/waste", "field/coffee_symptoms", "field/coffee_leaves"]


def cifar_quick(count: int, **overrides: object) -> list[TaskData]:
    """CIFAR quick in `count` tasks; `overrides` are keys of its experiment config."""
    config = load_config(CONFIGS / "cifar100.yaml", "quick", overrides)
    return make_tasks(load_data(config), count, config.class_orders[0])


def domains(*names: str) -> list[TaskData]:
    """The named domains, or all six."""
    data_sets = load_data(load_config(CONFIGS / "domains.yaml", "quick"))
    by_name = {data.name: data for data in data_sets}
    return [by_name[name] for name in names or by_name]


def taught(model: Classifier, tasks: Sequence[TaskData], cut: int | None = None) -> Classifier:
    for task in tasks:
        model.learn(task.train, task=task.name, shared_layers=cut)
    return model


def field() -> list[TaskData]:
    """The three field sets, each a job of its own."""
    return load_data(load_config(CONFIGS / "domains.yaml", "quick", {"data": FIELD}))
