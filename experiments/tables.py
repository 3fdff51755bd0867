"""Tidy tables from the records of runs, and their summary over seeds."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from experiments.folders import RESULTS

if TYPE_CHECKING:
    from experiments.config import Config
    from experiments.record import Record

Json: TypeAlias = dict[str, Any]  # a row of a table, or a part of runs.json

CLOCK_NAMES = {"cpu": "process CPU", "wall": "wall"}
NEED_TASKS = ("average_accuracy", "gate_accuracy", "accuracy_given_task")  # void for `at_once`

# Column of metrics.csv: its heading in the summary, the factor it is shown with, and decimals.
SUMMARY_COLUMNS = {
    "accuracy": ("final accuracy, %", 100, 1),
    "average_accuracy": ("average incremental, %", 100, 1),
    "gate_accuracy": ("right task, %", 100, 1),
    "accuracy_given_task": ("task given, %", 100, 1),
    "forgetting": ("forgetting, points", 100, 1),
    "ece": ("ECE", 1, 3),
    "training_seconds": ("training, {clock} s", 1, 1),
    "inference_ms": ("inference, {clock} ms an image", 1, 2),
    "model_bytes": ("model, MB", 1e-6, 1),
    "stored_images": ("stored images", 1, 0),
}


@dataclass(frozen=True)
class Results:
    """One experiment at one number of tasks."""

    metrics: pd.DataFrame  # a row a run and a number of tasks learned
    matrix: pd.DataFrame  # the same, for each of the tasks learned
    about: Json  # the config, and each run's set-up, versions and hardware

    @classmethod
    def of(cls, config: Config, records: Sequence[Record]) -> Results:
        metrics = [row for record in records for row in metric_rows(record, config.clock)]
        matrix = [row for record in records for row in _matrix_rows(record)]
        about = {"config": config.model_dump(), "runs": [_about(record) for record in records]}
        return cls(_table(metrics), _table(matrix), about)

    @classmethod
    def read(cls, folder: str | Path) -> Results:
        folder = Path(folder)
        about = json.loads((folder / "runs.json").read_text(encoding="utf-8"))
        metrics, matrix = (
            pd.read_csv(folder / name, converters={"method": str}, dtype={"class_order": "Int64"})
            for name in ("metrics.csv", "matrix.csv")
        )
        return cls(metrics, matrix, about)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tables = {"metrics": self.metrics, "matrix": self.matrix, "summary": self.summary()}
        for name, table in tables.items():
            table.round(5).to_csv(folder / f"{name}.csv", index=False)
        (folder / "runs.json").write_text(json.dumps(self.about) + "\n", encoding="utf-8")
        (folder / "summary.md").write_text(self.markdown() + "\n", encoding="utf-8")

    @property
    def clock(self) -> str:
        return CLOCK_NAMES[self.about["config"]["clock"]]

    @property
    def task_count(self) -> int:
        return int(self.metrics["tasks"].max())

    @property
    def provenance(self) -> str:
        """The data, profile and backbones behind these results, in a line."""
        config = self.about["config"]
        data = config["data"][0] if len(config["data"]) == 1 else config["name"]
        backbones = {name: None for run in self.about["runs"] for name in run["setup"]["backbones"]}
        tested_on = ["validation split"] if config["validation"] else []
        limit = config["train_per_class"]
        cut = [f"{limit} training images a class"] if limit else []
        return ", ".join([data, f"{config['profile']} profile", *cut, *tested_on, *backbones])

    def only(self, *methods: str) -> Results:
        metrics, matrix = (t[t["method"].isin(methods)] for t in (self.metrics, self.matrix))
        runs = [run for run in self.about["runs"] if run["setup"]["entry"]["label"] in methods]
        return Results(metrics, matrix, self.about | {"runs": runs})

    def incremental(self) -> pd.DataFrame:
        """The rows of `metrics`, less those of references that learned all classes at once."""
        entries = self.about["config"]["methods"]
        references = [entry["label"] for entry in entries if entry["at_once"]]
        return self.metrics[~self.metrics["method"].isin(references)]

    def final(self) -> pd.DataFrame:
        """Each run's row after its last task."""
        return self.metrics[self.metrics["tasks_learned"] == self.metrics["tasks"]]

    def summary(self) -> pd.DataFrame:
        """A row a method and metric: mean and sample deviation over class orders and seeds."""
        values = self.final().melt("method", list(SUMMARY_COLUMNS), var_name="metric")
        by_metric = values.groupby(["method", "metric"], sort=False)["value"]
        return by_metric.agg(mean="mean", deviation="std", runs="count").reset_index()

    def markdown(self) -> str:
        """The summary as people read it."""
        summary = {(row["method"], row["metric"]): row for row in self.summary().to_dict("records")}
        rows = []
        for method, runs in self.metrics.groupby("method", sort=False):
            row = {"method": f"{method} †" if runs["needs_task_name"].any() else method}
            for metric, (heading, factor, decimals) in SUMMARY_COLUMNS.items():
                spread = [factor * summary[method, metric][key] for key in ("mean", "deviation")]
                shown = " ± ".join(f"{value:.{decimals}f}" for value in spread if pd.notna(value))
                row[heading.format(clock=self.clock)] = shown
            rows.append(row | {"feature cache": " and ".join(sorted(set(runs["cache"])))})
        table = pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True)
        if self.metrics["needs_task_name"].any():
            table += "\n\n† must be told the task's name, so it has no accuracy without it"
        return table


def committed(name: str, profile: str = "quick") -> list[Results]:
    """An experiment's tables under `RESULTS`, from the fewest tasks to the most."""
    found = [Results.read(folder) for folder in RESULTS.glob(f"{name}-[0-9]*tasks-{profile}")]
    return sorted(found, key=lambda results: results.task_count)


def metric_rows(record: Record, clock: str) -> list[Json]:
    """The metrics after each task that the run has finished."""
    rows: list[Json] = []
    history: list[np.ndarray] = []
    for done, result in enumerate(record.evaluations, 1):
        if result is None:
            continue
        whole = (
            len(rows) == done - 1
        )  # average accuracy and forgetting need a test after every task
        training, images = record.training[:done], sum(result.images)
        correct = _counts(result.correct, done)
        history.append(correct / result.images)
        accuracy = correct.sum() / images
        rows.append(
            {
                **_run_columns(record),
                "tasks": len(record.setup.tasks),
                "tasks_learned": done,
                "needs_task_name": record.needs_task_name,
                "accuracy": accuracy,
                "average_accuracy": np.mean([*(row["accuracy"] for row in rows), accuracy])
                if whole
                else np.nan,
                "gate_accuracy": _or_nan(result.right_task) / images,
                "accuracy_given_task": sum(result.correct_given_task) / images,
                "forgetting": forgetting(history) if whole else np.nan,
                "ece": _or_nan(result.ece),
                "clock": clock,
                "training_seconds": sum(getattr(task.seconds, clock) for task in training),
                "feature_seconds": sum(getattr(task.feature_seconds, clock) for task in training),
                "inference_ms": 1000 * getattr(result.seconds, clock) / images,
                "cache": training[-1].cache,
                "model_bytes": training[-1].model_bytes,
                "stored_images": training[-1].details.get("stored_images", 0),
            }
        )
    if record.setup.entry.at_once:
        return [row | dict.fromkeys(NEED_TASKS, np.nan) for row in rows]
    return rows


def forgetting(history: Sequence[np.ndarray]) -> float:
    """The mean, over earlier tasks, of a task's best earlier accuracy less its present one.

    `history[i][j]` is the accuracy on task j after learning task i.
    """
    *earlier, now = history
    drops = [max(then[task] for then in earlier[task:]) - now[task] for task in range(len(earlier))]
    return float(np.mean(drops)) if drops else np.nan


def _matrix_rows(record: Record) -> list[Json]:
    return [
        {
            **_run_columns(record),
            "tasks_learned": done,
            "task": task + 1,
            "accuracy": correct / result.images[task],
            "accuracy_given_task": result.correct_given_task[task] / result.images[task],
        }
        for done, result in enumerate(record.evaluations, 1)
        if result is not None
        for task, correct in enumerate(_counts(result.correct, done))
    ]


def _run_columns(record: Record) -> Json:
    setup = record.setup
    return {"method": setup.entry.label, "class_order": setup.class_order, "seed": setup.seed}


def _about(record: Record) -> Json:
    described = record.model_dump(mode="json", include={"setup", "environment"})
    return described | {"first_task_details": record.training[0].details}


def _counts(correct: list[int] | None, tasks: int) -> np.ndarray:
    return np.full(tasks, np.nan) if correct is None else np.array(correct)


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value


def _table(rows: list[Json]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({"class_order": "Int64"})
