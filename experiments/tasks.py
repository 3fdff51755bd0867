"""From a config's data sets to the sequence of tasks that every method is shown."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesgate.data.labelled import LabelledImages
from bayesgate.data.picture import Picture
from bayesgate.data.reading import Reading
from bayesgate.data.sources import ImageSource
from bayesgate.data.splits import holdout
from bayesgate.errors import DataError
from bayesgate.storage.knowledge import sorted_labels
from bayesgate.types import Label
from experiments.config import Config
from experiments.datasets.load import load_dataset

VALIDATION_SHARE = 0.2
SPLIT_SEED = 0  # not a run's seed: every run is tested on the same images


@dataclass(frozen=True)
class TaskData:
    """Images to learn from and to be tested on. A whole data set is one of these too."""

    name: str
    train: LabelledImages
    test: LabelledImages

    @property
    def classes(self) -> tuple[Label, ...]:
        return sorted_labels(self.train.labels)

    @property
    def sources(self) -> list[ImageSource]:
        return [*self.train.sources, *self.test.sources]


def load_data(config: Config) -> list[TaskData]:
    """The config's data sets, cut down and split as it says."""
    data_sets = []
    for name in config.data:
        loaded = load_dataset(name)
        train = _first_of_each_class(loaded.train, config.train_per_class)
        test = _first_of_each_class(loaded.test, config.test_per_class)
        train, test = hashed_once(train), hashed_once(test)
        if config.resplit:
            train, test = _split(joined([train, test]), config.resplit)
        if config.validation:
            train, test = _split(train, VALIDATION_SHARE)
        if unseen := set(test.labels) - set(train.labels):
            raise DataError(f"{name}: class {sorted_labels(unseen)[0]!r} has no training images")
        data_sets.append(TaskData(str(loaded.train.name), train, test))
    return data_sets


def make_tasks(data_sets: Sequence[TaskData], count: int, order: int | None) -> list[TaskData]:
    """Several data sets are a task each. A single one is cut by class into `count` tasks."""
    if len(data_sets) > 1:
        tasks = [data_sets[position] for position in _permutation(len(data_sets), order)]
    else:
        tasks = _cut_by_class(data_sets[0], count, order)
    for task in tasks:
        if not task.test.labels:
            raise DataError(f"{task.name!r} has no test images")
    name, uses = Counter(task.name for task in tasks).most_common(1)[0]
    if uses > 1:
        raise DataError(f"{uses} data sets are called {name!r}; a task needs a name of its own")
    return tasks


def as_one_task(data_sets: Sequence[TaskData]) -> TaskData:
    train = joined([data.train for data in data_sets])
    return TaskData("all classes", train, joined([data.test for data in data_sets]))


def joined(parts: Sequence[LabelledImages]) -> LabelledImages:
    grouped = all(part.groups is not None for part in parts)
    return LabelledImages(
        sources=[source for part in parts for source in part.sources],
        labels=[label for part in parts for label in part.labels],
        groups=[group for part in parts for group in part.groups or ()] if grouped else None,
        name=None,
    )


def data_digest(data_sets: Sequence[TaskData]) -> str:
    """Changes with any image, label or group, or the side of the split that it is on."""
    content = [
        [[source.digest() for source in part.sources], part.labels, part.groups]
        for data in data_sets
        for part in (data.train, data.test)
    ]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


class _Hashed(ImageSource):
    """An image that remembers its digest: an experiment asks for it thousands of times."""

    __slots__ = ("_digest", "_source")

    def __init__(self, source: ImageSource) -> None:
        super().__init__(source.path)
        self._source, self._digest = source, ""

    def digest(self) -> str:
        self._digest = self._digest or self._source.digest()
        return self._digest

    def read(self, reading: Reading) -> Picture:
        return self._source.read(reading)


def hashed_once(images: LabelledImages) -> LabelledImages:
    return replace(images, sources=[_Hashed(source) for source in images.sources])


def _permutation(size: int, order: int | None) -> np.ndarray:
    # RandomState, not default_rng: order 1993 is then the one that iCaRL's successors share.
    return np.arange(size) if order is None else np.random.RandomState(order).permutation(size)


def _cut_by_class(data: TaskData, count: int, order: int | None) -> list[TaskData]:
    classes = data.classes
    if count > len(classes):
        raise DataError(f"{data.name} has {len(classes)} classes, too few for {count} tasks")
    tasks = []
    for number, positions in enumerate(np.array_split(_permutation(len(classes), order), count), 1):
        chosen = {classes[position] for position in positions}
        train, test = _of_classes(data.train, chosen), _of_classes(data.test, chosen)
        tasks.append(TaskData(f"task {number}", train, test))
    return tasks


def _of_classes(images: LabelledImages, classes: Collection[Label]) -> LabelledImages:
    return images.subset([row for row, label in enumerate(images.labels) if label in classes])


def _first_of_each_class(images: LabelledImages, limit: int | None) -> LabelledImages:
    seen: Counter[Label] = Counter()
    rows = []
    for row, label in enumerate(images.labels):
        seen[label] += 1
        if limit is None or seen[label] <= limit:
            rows.append(row)
    return images.subset(rows)


def _split(images: LabelledImages, held_share: float) -> tuple[LabelledImages, LabelledImages]:
    position = {label: index for index, label in enumerate(sorted_labels(images.labels))}
    targets = np.array([position[label] for label in images.labels])
    kept, held = holdout(targets, held_share, SPLIT_SEED, images.groups)
    return images.subset(kept), images.subset(held)
