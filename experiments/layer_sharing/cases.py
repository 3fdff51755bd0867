"""The slides' CIFAR-100 cases: train a base, search on validation images, report on test images."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import bayesgate
from bayesgate.evaluation.table import ScoredTable
from bayesgate.layer_search.result import SearchResult
from bayesgate.storage.knowledge import sorted_labels
from bayesgate.types import Devices
from experiments.datasets.load import load_dataset
from experiments.layer_sharing.config import Case, CasesSetup, Gate
from experiments.layer_sharing.images import pick
from experiments.tasks import TaskData, joined

_NOT_OF_THE_BASE = {"cases", "gates", "strategies", "budget", "test_per_class"}


def run_cases(setup: CasesSetup, work: Path, devices: Devices) -> Iterator[dict[str, pd.DataFrame]]:
    """The tables so far, after each search: every trial, and the test accuracies of its answers."""
    trials, answers = [], []
    for case in setup.cases:
        run = _CaseRun(setup, case, work, devices)
        for strategy in setup.strategies:
            for drop in case.drops:
                result = run.search(strategy, drop)
                search: dict[str, object] = {"case": case.name, "strategy": strategy, "drop": drop}
                tried = result.trials.drop(columns=["seconds", "reused"])
                trials.append(tried.assign(**search, images=result.to_dict()["validation_images"]))
                chosen = {"unshared": 0, "n*": result.closest, "recommended": result.shared_layers}
                for answer, n in chosen.items():
                    if n not in run.tested:
                        run.tested[n] = run.test(result.model_at(n))
                    about = {"answer": answer, "shared_layers": n, "trials": len(tried) - 1}
                    answers.append(search | about | run.tested[n])
                yield {"case-trials": pd.concat(trials), "cases": pd.DataFrame(answers)}


class _CaseRun:
    def __init__(self, setup: CasesSetup, case: Case, work: Path, devices: Devices) -> None:
        self._setup, self._work, self._devices = setup, work, devices
        data = load_dataset(setup.data)
        names = sorted_labels(data.train.labels)
        order = [names[i] for i in np.random.RandomState(setup.class_order).permutation(len(names))]
        parts = {"base": order[: case.base], "new": order[case.base + case.skip :][: case.new]}
        self._tasks = {
            name: TaskData(
                name,
                pick(data.train, setup.train_per_class, classes=classes),
                pick(data.test, setup.test_per_class, classes=classes),
            )
            for name, classes in parts.items()
        }
        self._validation = {
            name: pick(data.train, setup.validation_per_class, setup.train_per_class, classes)
            for name, classes in parts.items()
        }
        self._test = joined([task.test for task in self._tasks.values()])
        self._base = self._trained_base()
        self._posteriors = {gate: self._gate_posterior(gate) for gate in setup.gates}
        self.tested: dict[int, dict[str, float]] = {}

    def search(self, strategy: str, drop: float) -> SearchResult:
        return bayesgate.search_layers(
            self._base,
            self._tasks["new"].train,
            task="new",
            drop=drop,
            validation=self._validation["new"],
            old_validation=self._validation["base"],
            strategy=strategy,
            budget=self._setup.budget,
            trials=self._work / "trials",
            dry_run=True,
            devices=self._devices,
        )

    def test(self, model: bayesgate.Classifier) -> dict[str, float]:
        """Each task's own accuracy, the combined one, and the same branches behind each gate."""
        outputs = model.predict_proba(self._test.sources, cache=True)

        def table(scores: np.ndarray) -> ScoredTable:
            return ScoredTable.of_scores(scores, model.classes_, self._test.labels)

        row = {"test_images": len(outputs), "combined": table(outputs).accuracy}
        # No class is in both tasks, so a task's columns are its branch's softmax, rescaled.
        members = np.array([np.isin(model.classes_, t.classes) for t in self._tasks.values()])
        for (name, task), columns in zip(self._tasks.items(), members, strict=True):
            row[f"{name}_alone"] = table(outputs * columns).of_classes(task.classes).accuracy
        within_task = outputs / (outputs @ members.T @ members)
        for gate, posterior in self._posteriors.items():
            routed = within_task * (posterior @ members.T @ members)
            row[f"gated {gate.backbone}"] = table(routed).accuracy
            row[f"gate alone {gate.backbone}"] = table(posterior).accuracy
        return row

    def _gate_posterior(self, gate: Gate) -> np.ndarray:
        model = bayesgate.Classifier(backbone=gate.backbone, image_size=gate.image_size)
        for task in self._tasks.values():
            model.learn(task.train, task=task.name, devices=self._devices)
        return model.predict_proba(self._test.sources, cache=True)

    def _trained_base(self) -> bayesgate.Classifier:
        """Trained once for all the cases that have this base, and for a run that resumes."""
        setup, images = self._setup, self._tasks["base"].train
        key = hashlib.sha256(setup.model_dump_json(exclude=_NOT_OF_THE_BASE).encode()).hexdigest()
        folder = self._work / f"base-{len(set(images.labels))}-{key[:12]}"
        if not folder.exists():
            model = setup.classifier()
            model.learn(images, task="base", devices=self._devices)
            model.save(folder)
        return bayesgate.load(folder)
