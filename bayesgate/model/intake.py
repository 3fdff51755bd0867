"""Checks a task's data before the long work starts, and turns it into a lesson."""

import hashlib
from dataclasses import dataclass

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.data.labelled import LabelledImages
from bayesgate.data.labels import check_class_count, warn_of_look_alikes
from bayesgate.errors import DataError, warn
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import CHUNK, Images
from bayesgate.learner import Lesson
from bayesgate.progress import progress_bar
from bayesgate.storage.knowledge import Knowledge, sorted_labels


@dataclass(frozen=True)
class Intake:
    """A lesson whose images are all readable."""

    lesson: Lesson
    data_digest: str  # of the images' contents, whatever their order, names and labels
    skipped: tuple[str, ...]


def take_in(
    data: LabelledImages,
    name: str,
    knowledge: Knowledge,
    backbone: Backbone,
    *,
    cache: FeatureCache | None,
    shared_layers: int | None,
    skip_unreadable: bool,
) -> Intake:
    labels = knowledge.as_known(data.labels)
    check_class_count(len({*labels, *knowledge.classes}))
    images = Images(data.sources, cache)
    readable, problems, data_digest = _inspect(images, backbone)
    if problems and not (skip_unreadable and readable):
        advice = "; repair or remove them, or skip them with --skip-unreadable" * bool(readable)
        raise DataError(
            f"{len(problems)} of {len(images)} images cannot be read, so nothing was learned"
            f"{advice}: {'; '.join(problems)}"
        )
    if problems:
        warn(f"skipping {len(problems)} unreadable images: {'; '.join(problems)}")

    classes = sorted_labels(labels[row] for row in readable)
    position = {label: index for index, label in enumerate(classes)}
    warn_of_look_alikes(classes, knowledge.classes)
    for task in knowledge.tasks:
        if task.data_digest == data_digest:
            warn(f"these images were already learned as the task {task.name!r}; they count twice")
    lesson = Lesson(
        name=name,
        images=images.subset(readable),
        classes=classes,
        targets=np.array([position[labels[row]] for row in readable]),
        groups=data.groups and [data.groups[row] for row in readable],
        shared_layers=shared_layers,
    )
    return Intake(lesson, data_digest, tuple(problems))


def _inspect(images: Images, backbone: Backbone) -> tuple[list[int], list[str], str]:
    """The rows that can be read, what is wrong with the others, and a digest of the former."""
    readable: list[int] = []
    problems: list[str] = []
    digests: list[str] = []
    with progress_bar("checking images", len(images)) as bar:
        for chunk in images.chunks(CHUNK):
            loaded = chunk.load([backbone])
            for source, digest, error in zip(
                loaded.sources, loaded.digests(), loaded.errors, strict=True
            ):
                row = len(readable) + len(problems)
                if error:
                    problems.append(f"{source.path or f'image {row}'} ({error})")
                else:
                    readable.append(row)
                    digests.append(str(digest))
            bar.update(len(chunk))
    return readable, problems, hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()
