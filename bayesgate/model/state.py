"""A model at one moment: its stored form, and the learner that gives it meaning."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Unpack

import numpy as np

from bayesgate.data.keywords import DataKeywords, SourceKeywords
from bayesgate.data.labelled import LabelledImages, read_labelled
from bayesgate.data.reading import FORMAT_1, Reading
from bayesgate.data.sources import ImageSource, iter_images
from bayesgate.errors import ModelError
from bayesgate.evaluation.conformal import ConformalScores, as_arrays
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import Images
from bayesgate.learner import Learned, Learner, Predictor
from bayesgate.model.design import stored_learner
from bayesgate.model.intake import Intake
from bayesgate.storage.blob import Blob
from bayesgate.storage.knowledge import Knowledge
from bayesgate.storage.manifest import Calibration, TaskRecord
from bayesgate.storage.settings import Settings
from bayesgate.storage.snapshot import Snapshot
from bayesgate.types import ImageInput, LabelledInput, Labels, OptionValues
from bayesgate.version import __version__


class State:
    """Immutable, so a thread that predicts sees a whole model while another one learns."""

    def __init__(self, snapshot: Snapshot, learner: Learner) -> None:
        self.snapshot = snapshot
        self.learner = learner
        self._predictor: Predictor | None = None
        self._lock = threading.Lock()

    @classmethod
    def restore(cls, snapshot: Snapshot, options: OptionValues) -> State:
        return cls(snapshot, stored_learner(snapshot, options))

    @property
    def knowledge(self) -> Knowledge:
        return self.snapshot.knowledge

    @property
    def settings(self) -> Settings:
        return self.snapshot.manifest.settings

    @property
    def reading(self) -> Reading:
        return FORMAT_1

    def sources(
        self, images: ImageInput, **keywords: Unpack[SourceKeywords]
    ) -> Iterator[ImageSource]:
        return iter_images(images, self.reading, **keywords)

    def labelled(
        self,
        data: LabelledInput | LabelledImages,
        labels: Labels | None = None,
        *,
        skip_unlabelled: bool = False,
        **keywords: Unpack[DataKeywords],
    ) -> LabelledImages:
        return read_labelled(
            data, labels, self.reading, skip_unlabelled=skip_unlabelled, **keywords
        )

    def images(self, sources: Sequence[ImageSource], cache: FeatureCache | None) -> Images:
        """Images that read as this model does."""
        return Images(sources, cache, self.reading)

    @property
    def whole_settings(self) -> Settings:
        """`settings` with the defaults of options that are newer than the model."""
        options = self.learner.options_type.parse(self.settings.options)
        return self.settings.model_copy(update={"options": options.model_dump(mode="json")})

    @property
    def predictor(self) -> Predictor:
        if not self.knowledge.tasks:
            raise ModelError("the model has learned no task yet")
        with self._lock:
            if self._predictor is None:
                self._predictor = self.learner.predictor(self.knowledge)
            return self._predictor

    def with_task(self, intake: Intake, learned: Learned) -> State:
        lesson = intake.lesson
        files = {name: Blob.of_arrays(arrays) for name, arrays in learned.files.items()}
        record = TaskRecord(
            name=lesson.name,
            classes=lesson.classes,
            counts=tuple(np.bincount(lesson.targets).tolist()),
            files={name: blob.digest for name, blob in files.items()},
            details=dict(learned.details),
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            data_digest=intake.data_digest,
            library_version=__version__,
        )
        snapshot = self.snapshot.with_shared(learned.shared)
        tasks = (*snapshot.manifest.tasks, record)
        return State(snapshot.changed(files.values(), tasks=tasks), self.learner)

    def without_task(self, name: str) -> tuple[State, list[str]]:
        """The state after forgetting, and what the user should know about it."""
        forgotten = self.learner.forget(self.knowledge.task(name), self.knowledge)
        snapshot = self.snapshot.without(name, forgotten.drop_shared)
        return State(snapshot, self.learner), list(forgotten.notes)

    def at_full_precision(self) -> State:
        """A fast model's knowledge on the backbone that it was rounded from."""
        specs = {"backbone": self.settings.backbone, "gate_backbone": self.settings.gate_backbone}
        exact = {
            name: spec and spec.model_copy(update={"precision": "float32"})
            for name, spec in specs.items()
        }
        snapshot = self.snapshot.changed(settings=self.settings.model_copy(update=exact))
        return State.restore(snapshot, self.learner.options.model_dump(mode="json"))

    def with_calibration(self, true_class_probabilities: np.ndarray, columns: np.ndarray) -> State:
        blob = Blob.of_arrays(as_arrays(true_class_probabilities, columns))
        record = Calibration(tasks_digest=self.snapshot.manifest.tasks_digest(), file=blob.digest)
        return State(self.snapshot.changed([blob], calibration=record), self.learner)

    @property
    def conformal_scores(self) -> ConformalScores:
        calibration = self.snapshot.manifest.calibration
        if calibration is None:
            raise ModelError(
                "prediction sets need a calibration, which expires whenever the tasks change: "
                "run calibrate on labelled images that the model has not learned"
            )
        arrays = self.snapshot.blobs[calibration.file].read()
        return ConformalScores.of_arrays(arrays, self.knowledge.classes)


def feature_cache(use: bool | None) -> FeatureCache | None:
    """None reads the cache without writing it."""
    return None if use is False else FeatureCache.from_environment(writable=bool(use))
