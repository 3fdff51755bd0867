"""The object that users hold."""

from __future__ import annotations

import html
import itertools
import os
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesgate.backbones.presets import DEFAULT_BACKBONE
from bayesgate.data.labelled import read_labelled
from bayesgate.data.sources import iter_images
from bayesgate.distributed.devices import is_chief, use_devices
from bayesgate.distributed.sharding import require_agreement
from bayesgate.errors import DataError, ImageError, ModelError, OptionError, warn
from bayesgate.evaluation.scoring import left_out, score
from bayesgate.features.cache import FeatureCache
from bayesgate.learner import Learned, Lesson
from bayesgate.methods.registry import DEFAULT_METHOD
from bayesgate.model.answering import Row, RowMaker, answer, as_table
from bayesgate.model.intake import Intake, take_in
from bayesgate.model.state import State
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.folder import ModelFolder
from bayesgate.storage.manifest import Manifest
from bayesgate.types import PathLike, listed

if TYPE_CHECKING:
    import pandas as pd


class Classifier:
    """An image classifier that learns one task after another.

    `backbone` is a preset or a weights folder, `options` are the method's own settings, and
    `image_size` defaults to the backbone's. `fast` runs a transformer in 8 bits on the CPU, and
    makes that default one patch smaller. Predicting is safe from several threads at once.
    """

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        backbone: PathLike = DEFAULT_BACKBONE,
        seed: int = 0,
        *,
        image_size: int | None = None,
        gate_backbone: PathLike | None = None,
        options: Mapping[str, Any] | None = None,
        fast: bool = False,
    ) -> None:
        self._state = State.new(
            method, backbone, gate_backbone, image_size, seed, options or {}, fast
        )
        self._saved: dict[Path, Manifest] = {}  # what each folder last got from or gave this model

    @classmethod
    def _of(cls, state: State, saved: dict[Path, Manifest]) -> Classifier:
        model = cls.__new__(cls)
        model._state, model._saved = state, saved
        return model

    @property
    def classes_(self) -> np.ndarray:
        """The learned labels, sorted: the columns of `predict_proba`."""
        classes = self._state.knowledge.classes
        return np.array(classes, dtype=object if any(type(c) is str for c in classes) else None)

    def learn(
        self,
        data: Any,
        labels: Any = None,
        *,
        task: str | None = None,
        replace: bool = False,
        shared_layers: int | None = None,
        skip_unreadable: bool = False,
        cache: bool = True,
        devices: str = "auto",
    ) -> LearnSummary:
        """Learn a task from class folders, a label table, or images with `labels`.

        On any failure the model stays as it was.
        """
        with use_devices(devices):
            state, intake = self._begin_task(
                data, labels, task, replace, shared_layers, skip_unreadable, cache
            )
            learned = state.learner.learn(intake.lesson, state.knowledge)
        return self._finish_task(state, intake, learned)

    def _begin_task(
        self,
        data: Any,
        labels: Any,
        task: str | None,
        replace: bool,
        shared_layers: int | None,
        skip_unreadable: bool,
        cache: bool,
    ) -> tuple[State, Intake]:
        """The state to learn from, which lacks a task being replaced, and the checked lesson."""
        state = self._state
        if shared_layers is not None and not state.learner.takes_shared_layers:
            raise OptionError(f"the method {state.settings.method} takes no shared_layers")
        labelled = read_labelled(data, labels)
        taken = {known.name for known in state.knowledge.tasks}
        numbered = (f"task-{n}" for n in itertools.count(len(taken) + 1))
        default = labelled.name or next(name for name in numbered if name not in taken)
        name = _task_name(default if task is None else task)
        if name in taken and not replace:
            raise ModelError(
                f"the model already has a task named {name!r}: "
                "choose another name with --task, or swap that task with --replace"
            )
        if name in taken:
            state, notes = state.without_task(name)
            for note in notes:
                warn(note)
        intake = take_in(
            labelled,
            name,
            state.knowledge,
            state.learner.gate_backbone,
            cache=_cache(cache),
            shared_layers=shared_layers,
            skip_unreadable=skip_unreadable,
        )
        require_agreement("images, labels and model", lambda: _identity(state, intake.lesson))
        return state, intake

    def _finish_task(self, state: State, intake: Intake, learned: Learned) -> LearnSummary:
        self._state = state.with_task(intake, learned)
        lesson = intake.lesson
        return LearnSummary(
            task=lesson.name,
            classes=lesson.classes,
            images=len(lesson.images),
            known_classes=[label for label in lesson.classes if label in state.knowledge.counts],
            held_out_accuracy=learned.held_out_accuracy,
            collisions=learned.collisions,
            skipped=intake.skipped,
            notes=learned.notes,
        )

    def forget(self, task: str) -> None:
        """Remove a task. The next `save` deletes its files."""
        self._state, notes = self._state.without_task(_task_name(task))
        for note in notes:
            warn(note)

    def predict(
        self,
        images: Any,
        *,
        task: str | None = None,
        top_k: int = 1,
        coverage: float | None = None,
        cache: bool | None = None,
        report: PathLike | None = None,
    ) -> pd.DataFrame:
        """A row for each image, in input order. An unreadable image has only its `error` filled.

        `task` limits the answer to that task's classes, `top_k` adds the runners-up, and `coverage`
        adds a `label_set` (see `calibrate`). The feature cache is read unless `cache` is False, and
        written only when it is True.
        """
        state = self._state
        maker = _row_maker(state, task, top_k, coverage)
        sources = list(iter_images(images))
        table = as_table(_rows(state, maker, sources, cache), maker.columns)
        if report is not None:
            _write_report(report, table, sources, None, state.knowledge.owners)
        return table

    def predict_iter(
        self,
        images: Any,
        *,
        task: str | None = None,
        top_k: int = 1,
        coverage: float | None = None,
        cache: bool | None = None,
    ) -> Iterator[Row]:
        """The rows of `predict` as dictionaries, as they are ready and in constant memory."""
        state = self._state
        return _rows(state, _row_maker(state, task, top_k, coverage), iter_images(images), cache)

    def predict_proba(
        self, images: Any, *, task: str | None = None, cache: bool | None = None
    ) -> np.ndarray:
        """Probabilities (images, classes) in the order of `classes_`. A bad image is an error."""
        state = self._state
        given = _row_maker(state, task).task
        parts = [np.empty((0, len(state.knowledge.classes)))]
        for answered in answer(state.predictor, list(iter_images(images)), _cache(cache), given):
            for source, error in zip(answered.sources, answered.errors, strict=True):
                if error:
                    raise ImageError(f"cannot read {source.path or 'an image'}: {error}")
            parts += [answered.scores.probabilities] if answered.scores else []
        return np.concatenate(parts)

    def evaluate(
        self, data: Any, labels: Any = None, *, cache: bool = True, report: PathLike | None = None
    ) -> dict[str, Any]:
        """Accuracy, task accuracy and calibration on labelled data, or on a list of folders."""
        state = self._state
        several = labels is None and isinstance(data, list | tuple) and len(data) > 0
        if several and all(isinstance(part, str | os.PathLike) for part in data):
            parts = [read_labelled(part) for part in data]
        else:
            parts = [read_labelled(data, labels)]
        sources = [source for part in parts for source in part.sources]
        truth = state.knowledge.as_known(label for part in parts for label in part.labels)
        maker = RowMaker(state.knowledge)
        rows = list(_rows(state, maker, sources, cache))
        result = score(rows, truth, state.knowledge)
        for sentence in left_out(result):
            warn(sentence)
        if report is not None:
            table = as_table(rows, maker.columns)
            _write_report(report, table, sources, truth, state.knowledge.owners)
        return result

    def calibrate(self, data: Any, labels: Any = None, *, cache: bool = True) -> None:
        """Enable `predict(coverage=...)`, from labelled images that the model has not learned.

        The calibration expires when a task is learned or forgotten.
        """
        state = self._state
        labelled = read_labelled(data, labels)
        truth = state.knowledge.as_known(labelled.labels)
        probabilities = self.predict_proba(labelled.sources, cache=cache)
        if unlearned := sorted(set(truth) - state.knowledge.counts.keys(), key=str):
            raise DataError(f"cannot calibrate on classes never learned: {listed(unlearned)}")
        of_truth = probabilities[np.arange(len(truth)), state.knowledge.columns(truth)]
        self._state = state.with_calibration(of_truth)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model folder in one atomic step.

        What another process has changed there since is kept. A model whose tasks would be lost is
        replaced only with `overwrite`, and a folder that is not a model never.
        """
        folder = ModelFolder(path)
        snapshot = self._state.snapshot
        if is_chief():
            folder.save(snapshot.manifest, snapshot.blobs, self._saved.get(folder.path), overwrite)
        self._saved[folder.path] = snapshot.manifest

    def info(self) -> dict[str, Any]:
        """The settings and tasks, as `bayesgate info --format json` gives them."""
        return self._state.snapshot.describe()

    def __repr__(self) -> str:
        settings, knowledge = self._state.settings, self._state.knowledge
        return (
            f"<Classifier: {settings.method} on {settings.backbone.name} at "
            f"{settings.backbone.image_size} px, {len(knowledge.tasks)} tasks, "
            f"{len(knowledge.classes)} classes>"
        )

    def _repr_html_(self) -> str:
        import pandas as pd

        rows = [
            (t.name, listed(t.classes), sum(t.counts), t.date) for t in self._state.knowledge.tasks
        ]
        table = pd.DataFrame(rows, columns=["task", "classes", "images", "learned"])
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{table.to_html(index=False)}"


def _identity(state: State, lesson: Lesson) -> str:
    """All that the outcome of a lesson depends on, which workers must have in common."""
    learned = [(t.name, t.classes, t.counts, t.data_digest) for t in state.knowledge.tasks]
    digests = [source.digest() for source in lesson.images.sources]
    labels = [lesson.classes[target] for target in lesson.targets]
    taught = (lesson.name, lesson.shared_layers, lesson.groups, labels, digests)
    return repr((state.settings, learned, taught))


def _task_name(name: object) -> str:
    if not str(name).strip() or any(unicodedata.category(c) == "Cs" for c in str(name)):
        raise OptionError(f"a task's name must be UTF-8 text and not empty, got {name!r}")
    return unicodedata.normalize("NFC", str(name))


def _cache(use: bool | None) -> FeatureCache | None:
    return None if use is False else FeatureCache.from_environment(writable=bool(use))


def _row_maker(
    state: State, task: str | None, top_k: int = 1, coverage: float | None = None
) -> RowMaker:
    if top_k < 1:
        raise OptionError(f"top_k must be at least 1, got {top_k}")
    return RowMaker(
        state.knowledge,
        None if task is None else state.knowledge.task(_task_name(task)),
        top_k,
        None if coverage is None else state.set_floor(coverage),
    )


def _rows(state: State, maker: RowMaker, sources: Any, cache: bool | None) -> Iterator[Row]:
    chunks = answer(state.predictor, sources, _cache(cache), maker.task)
    return (row for answered in chunks for row in maker.rows(answered))


def _write_report(*arguments: Any) -> None:
    from bayesgate.evaluation.report import write_report  # slow to import

    write_report(*arguments)
