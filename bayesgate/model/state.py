"""A model at one moment: its stored form, and the learner that gives it meaning."""

from __future__ import annotations

import numbers
import os
import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from bayesgate.backbones.backbone import Backbone, open_backbone
from bayesgate.errors import ModelError, OptionError
from bayesgate.evaluation.conformal import set_floor
from bayesgate.learner import Learned, Learner, Predictor
from bayesgate.methods.registry import learner_class
from bayesgate.model.intake import Intake
from bayesgate.storage.blob import Blob
from bayesgate.storage.knowledge import Knowledge
from bayesgate.storage.manifest import MAX_SEED, Calibration, Manifest, Settings, TaskRecord
from bayesgate.storage.snapshot import Snapshot
from bayesgate.storage.spec import FeatureSpec
from bayesgate.version import __version__


class State:
    """Immutable, so a thread that predicts sees a whole model while another one learns."""

    def __init__(self, snapshot: Snapshot, learner: Learner) -> None:
        self.snapshot = snapshot
        self.learner = learner
        self._predictor: Predictor | None = None
        self._lock = threading.Lock()

    @classmethod
    def new(
        cls,
        method: str,
        backbone: str | os.PathLike[str],
        gate_backbone: str | os.PathLike[str] | None,
        image_size: int | None,
        seed: int,
        options: Mapping[str, Any],
        fast: bool,
    ) -> State:
        if not isinstance(seed, numbers.Integral) or not 0 <= seed <= MAX_SEED:
            raise OptionError(f"seed must be a whole number from 0 to {MAX_SEED}, got {seed!r}")
        kind = learner_class(method)
        parsed = kind.options_type.parse(options)
        if gate_backbone is not None and not kind.takes_gate_backbone:
            raise OptionError(f"the method {method} takes no gate_backbone")
        experts = open_backbone(backbone, image_size)
        gate = experts if gate_backbone is None else open_backbone(gate_backbone, image_size)
        if fast:
            experts, gate = (each.made_fast(image_size is None) for each in (experts, gate))
        settings = Settings(
            method=method,
            options=parsed.model_dump(mode="json"),
            seed=int(seed),
            backbone=experts.spec,
            gate_backbone=None if gate == experts else gate.spec,
        )
        weights = {b.weights.digest: b.weights for b in (experts, gate) if b.weights}
        learner = kind(experts, gate, parsed, int(seed))
        snapshot = Snapshot(Manifest(settings=settings), weights)
        return cls(snapshot.with_shared(learner.begin()), learner)

    @classmethod
    def restore(cls, snapshot: Snapshot, options: Mapping[str, Any]) -> State:
        """`options` may differ from the stored ones only where they are adjustable."""
        settings = snapshot.manifest.settings
        try:
            kind = learner_class(settings.method)
            stored = kind.options_type.parse(settings.options)
        except OptionError as error:
            raise ModelError(f"cannot open the model: {error}") from None
        parsed = kind.options_type.parse({**settings.options, **options})
        for name in options.keys() - kind.options_type.adjustable:
            if getattr(parsed, name) != getattr(stored, name):
                raise ModelError(
                    f"the model was made with {name}={getattr(stored, name)}, which cannot be "
                    f"changed to {options[name]}"
                )

        def backbone(spec: FeatureSpec) -> Backbone:
            return Backbone(spec, None if spec.revision else snapshot.blobs[spec.weights_digest])

        experts = backbone(settings.backbone)
        gate = backbone(settings.gate_backbone) if settings.gate_backbone else experts
        return cls(snapshot, kind(experts, gate, parsed, settings.seed))

    @property
    def knowledge(self) -> Knowledge:
        return self.snapshot.knowledge

    @property
    def settings(self) -> Settings:
        return self.snapshot.manifest.settings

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
        specs = {name: getattr(self.settings, name) for name in ("backbone", "gate_backbone")}
        exact = {
            name: spec and spec.model_copy(update={"precision": "float32"})
            for name, spec in specs.items()
        }
        snapshot = self.snapshot.changed(settings=self.settings.model_copy(update=exact))
        return State.restore(snapshot, self.learner.options.model_dump(mode="json"))

    def with_calibration(self, true_class_probabilities: np.ndarray) -> State:
        blob = Blob.of_arrays({"probabilities": np.sort(true_class_probabilities)})
        record = Calibration(tasks_digest=self.snapshot.manifest.tasks_digest(), file=blob.digest)
        return State(self.snapshot.changed([blob], calibration=record), self.learner)

    def set_floor(self, coverage: float) -> float:
        calibration = self.snapshot.manifest.calibration
        if calibration is None:
            raise ModelError(
                "prediction sets need a calibration, which expires whenever the tasks change: "
                "run calibrate on labelled images that the model has not learned"
            )
        return set_floor(self.snapshot.blobs[calibration.file].read()["probabilities"], coverage)
