"""One method learning one sequence of tasks, a task at a time, in a folder it can resume from."""

import shutil
from collections.abc import Sequence
from functools import cached_property

import bayesgate
from bayesgate.distributed.devices import is_chief, use_devices
from experiments.config import Execution
from experiments.features import fill_cache
from experiments.measure import evaluate
from experiments.method import Method
from experiments.record import Record, Setup, Training, environment
from experiments.tasks import TaskData
from experiments.timing import stopwatch


class Run:
    """The saved model says how many tasks are learned, and the record how many are tested.

    A task's cost is recorded before its model is saved, so a kill at any point leaves a record
    that covers the saved model.
    """

    def __init__(
        self, setup: Setup, tasks: Sequence[TaskData], method: Method, execution: Execution
    ) -> None:
        self.setup = setup
        self.tasks = tasks
        self.method = method
        self.folder = execution.out / "runs" / f"{setup.entry.method}-{setup.key()}"
        self.record = Record(
            setup=setup,
            environment=environment(execution.devices),
            needs_task_name=method.needs_task_name,
        )
        self._devices = execution.devices
        self._record_path = self.folder / "record.json"
        self._model_path = self.folder / "model"

    def resume(self, fresh: bool) -> None:
        """Take up what an earlier process left in the folder, or discard it."""
        if not fresh and self._record_path.exists():
            stored = Record.read(self._record_path)
            done = len(stored.evaluations)
            if done == len(self.tasks) or (done and self._model_path.exists()):
                self.record = stored.model_copy(update={"setup": self.setup})  # for its label
                return
        if is_chief() and self.folder.exists():
            shutil.rmtree(self.folder)

    @property
    def tasks_done(self) -> int:
        return len(self.record.evaluations)

    @property
    def finished(self) -> bool:
        return self.tasks_done == len(self.tasks)

    def advance(self) -> None:
        """Learn the next task, unless that was saved before a kill, and test all so far."""
        index = self.tasks_done
        if len(self._model.info()["tasks"]) == index:
            self.record.training[index:] = [self._learn(self.tasks[index])]
            self._write_record()
            self._model.save(self._model_path)
        seen = self.tasks[: index + 1]
        self.record.evaluations.append(evaluate(self._model, seen, self.method.needs_task_name))
        self._write_record()
        if self.finished:
            del self._model  # frees the experts for the runs that follow

    @cached_property
    def _model(self) -> bayesgate.Classifier:
        if self.tasks_done:
            return bayesgate.load(self._model_path)
        return self.method.classifier(self.setup.seed)

    def _write_record(self) -> None:
        if is_chief():
            self.record.write(self._record_path)

    def _learn(self, task: TaskData) -> Training:
        with stopwatch() as feature_seconds, use_devices(self._devices):
            cache = fill_cache(self.method.feature_backbones, task.sources)
        with stopwatch() as seconds:
            self._model.learn(
                task.train,
                task=task.name,
                shared_layers=self.setup.entry.shared_layers,
                devices=self._devices,
            )
        info = self._model.info()
        return Training(
            seconds=seconds,
            feature_seconds=feature_seconds,
            cache=cache,
            model_bytes=info["bytes"],
            details=dict(info["tasks"][-1]["details"]),
        )
