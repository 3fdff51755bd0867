"""The object that users hold."""

from __future__ import annotations

import html
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from bayesgate.backbones.presets import DEFAULT_BACKBONE
from bayesgate.data.sources import iter_images
from bayesgate.distributed.devices import use_devices
from bayesgate.evaluation.scoring import Evaluation
from bayesgate.methods.registry import DEFAULT_METHOD
from bayesgate.model import measuring
from bayesgate.model.answering import probabilities_of, row_maker, rows_of
from bayesgate.model.design import new_model
from bayesgate.model.handle import Handle
from bayesgate.model.learning import begin_task, forget_task, summarise
from bayesgate.model.rows import Prediction, as_table
from bayesgate.model.state import State
from bayesgate.model.summary import LearnSummary
from bayesgate.storage.info import ModelInfo, describe
from bayesgate.storage.outputs import check_output
from bayesgate.types import (
    Devices,
    ImageInput,
    LabelledInput,
    Labels,
    OptionValues,
    PathLike,
    listed,
)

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
        options: OptionValues | None = None,
        fast: bool = False,
    ) -> None:
        snapshot, learner = new_model(
            method=method,
            backbone=backbone,
            gate_backbone=gate_backbone,
            image_size=image_size,
            seed=seed,
            options=options or {},
            fast=fast,
        )
        self._handle = Handle(State(snapshot, learner))

    @property
    def _state(self) -> State:
        return self._handle.state

    @property
    def classes_(self) -> np.ndarray:
        """The learned labels, sorted: the columns of `predict_proba`."""
        classes = self._state.knowledge.classes
        return np.array(classes, dtype=object if any(type(c) is str for c in classes) else None)

    def learn(
        self,
        data: LabelledInput,
        labels: Labels | None = None,
        *,
        task: str | None = None,
        replace: bool = False,
        shared_layers: int | None = None,
        skip_unreadable: bool = False,
        cache: bool = True,
        devices: Devices = "auto",
    ) -> LearnSummary:
        """Learn a task from class folders, a label table, or images with `labels`.

        On any failure the model stays as it was.
        """
        with use_devices(devices):
            state, intake = begin_task(
                self._state,
                data,
                labels,
                task=task,
                replace=replace,
                shared_layers=shared_layers,
                skip_unreadable=skip_unreadable,
                cache=cache,
            )
            learned = state.learner.learn(intake.lesson, state.knowledge)
        self._handle.state = state.with_task(intake, learned)
        return summarise(state, intake, learned)

    def forget(self, task: str) -> None:
        """Remove a task. The next `save` deletes its files."""
        self._handle.state = forget_task(self._state, task)

    def predict(
        self,
        images: ImageInput,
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
        if report is not None:
            check_output(report, "page")
        maker = row_maker(state, task, top_k, coverage)
        sources = list(iter_images(images))
        table = as_table(rows_of(state, maker, sources, cache), maker.columns)
        if report is not None:
            from bayesgate.evaluation.report import write_report  # slow to import

            write_report(report, table, sources, None, state.knowledge.owners)
        return table

    def predict_iter(
        self,
        images: ImageInput,
        *,
        task: str | None = None,
        top_k: int = 1,
        coverage: float | None = None,
        cache: bool | None = None,
    ) -> Iterator[Prediction]:
        """The rows of `predict` as dictionaries, as they are ready and in constant memory."""
        state = self._state
        return rows_of(state, row_maker(state, task, top_k, coverage), iter_images(images), cache)

    def predict_proba(
        self, images: ImageInput, *, task: str | None = None, cache: bool | None = None
    ) -> np.ndarray:
        """Probabilities (images, classes) in the order of `classes_`. A bad image is an error."""
        state = self._state
        given = row_maker(state, task).task
        return probabilities_of(state, list(iter_images(images)), given, cache)

    def evaluate(
        self,
        data: LabelledInput,
        labels: Labels | None = None,
        *,
        cache: bool = True,
        report: PathLike | None = None,
    ) -> Evaluation:
        """Accuracy, task accuracy and calibration on labelled data, or on a list of folders."""
        if report is not None:
            check_output(report, "page")
        return measuring.evaluate(self._state, data, labels, cache, report)

    def calibrate(
        self, data: LabelledInput, labels: Labels | None = None, *, cache: bool = True
    ) -> None:
        """Enable `predict(coverage=...)`, from labelled images that the model has not learned.

        The calibration expires when a task is learned or forgotten.
        """
        self._handle.state = measuring.calibrated(self._state, data, labels, cache)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model folder in one atomic step.

        What another process has changed there since is kept. A model whose tasks would be lost is
        replaced only with `overwrite`, and a folder that is not a model never.
        """
        self._handle.save(path, overwrite)

    def info(self) -> ModelInfo:
        """The settings and tasks, as `bayesgate info --format json` gives them."""
        snapshot = self._state.snapshot
        return describe(snapshot.manifest, snapshot.blobs.values())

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


def handle_of(model: Classifier) -> Handle:
    """The way in for the package's other layers, which keeps it off the public class."""
    return model._handle  # noqa: SLF001


def classifier_on(inside: State | Handle) -> Classifier:
    model = Classifier.__new__(Classifier)
    model._handle = inside if isinstance(inside, Handle) else Handle(inside)  # noqa: SLF001
    return model
