"""Choosing images by class and position."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from bayesgate.data.labelled import LabelledImages
from bayesgate.errors import DataError
from bayesgate.storage.knowledge import sorted_labels
from bayesgate.types import Label, listed
from experiments.datasets.load import load_dataset
from experiments.layer_sharing.config import Case, CasesSetup
from experiments.tasks import VALIDATION_SHARE, TaskData, hashed_once, joined


def pick(
    images: LabelledImages, count: int, after: int = 0, classes: Collection[Label] | None = None
) -> LabelledImages:
    """The `count` images of each class that follow its first `after`."""
    seen: Counter[Label] = Counter()
    rows = []
    for row, label in enumerate(images.labels):
        seen[label] += 1
        if after < seen[label] <= after + count and (classes is None or label in classes):
            rows.append(row)
    return images.subset(rows)


def spread_out(images: LabelledImages, share: float) -> tuple[LabelledImages, LabelledImages]:
    """The rest, and evenly spaced images that are `share` of each class."""
    counts, labels = Counter(images.labels), np.array(images.labels, object)
    held = np.zeros(len(labels), bool)
    for label, count in counts.items():
        places = np.linspace(0, count, round(share * count), endpoint=False).astype(int)
        held[np.flatnonzero(labels == label)[places]] = True
    return images.subset(np.flatnonzero(~held)), images.subset(np.flatnonzero(held))


def tasks_of(
    setup: CasesSetup, case: Case
) -> tuple[dict[str, TaskData], dict[str, LabelledImages]]:
    """The tasks `base` and `new`, and the validation images of each."""
    data = load_dataset(setup.data)
    names = sorted_labels(data.train.labels)
    order = [names[i] for i in np.random.RandomState(setup.class_order).permutation(len(names))]
    parts = {"base": (data, order[: case.base], setup.train_per_class)}
    if case.new_data is None:
        classes = order[case.base + case.skip :][: case.new]
        parts["new"] = data, classes, setup.train_per_class
    else:
        other = load_dataset(case.new_data)
        counts = Counter(other.train.labels)
        if shared := sorted_labels(counts.keys() & set(order[: case.base])):
            raise DataError(f"{case.new_data} has classes of the base too: {listed(shared)}")
        most = int(min(counts.values()) * (1 - VALIDATION_SHARE))
        parts["new"] = (
            other,
            list(sorted_labels(counts)[: case.new]),
            min(most, setup.train_per_class),
        )
    tasks, validation = {}, {}
    for name, (source, classes, count) in parts.items():
        train = pick(source.train, count, classes=classes)
        validation[name] = pick(source.train, setup.validation_per_class, count, classes)
        if setup.spread_validation:
            both = joined([train, validation[name]])
            train, validation[name] = spread_out(both, len(validation[name]) / len(both))
        test = pick(source.test, case.test_per_class or setup.test_per_class, classes=classes)
        tasks[name] = TaskData(name, hashed_once(train), hashed_once(test))
    return tasks, validation
