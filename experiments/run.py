"""One method learning one sequence of tasks, a task at a time, in a folder it can resume from."""

import shutil
from collections.abc import Sequence
from functools import cached_property

import bayesgate
from bayesgate.distributed.devices import is_chief, use_devices
from bayesgate.training.checkpoints import keep_checkpoints
from experiments.config import Execution
from experiments.features import feature_bytes, fill_cache, outgrows_cache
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
        images = sum(len(task.train) + len(task.test) for task in tasks)
        self.feature_bytes = feature_bytes(method.feature_backbones, images)
        self.uses_cache = not outgrows_cache(self.feature_bytes)
        self._devices, self._out = execution.devices, execution.out
        self._checkpoints = execution.out / "checkpoints" / self.folder.name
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
        if is_chief() and fresh and self._checkpoints.exists():
            shutil.rmtree(self._checkpoints)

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
        seen, result = self.tasks[: index + 1], None
        if len(seen) not in self.setup.untested:
            result = evaluate(self._model, seen, self.method.needs_task_name, self.uses_cache)
        self.record.evaluations.append(result)
        self._write_record()
        if self.finished:
            del self._model  # frees the experts for the runs that follow

    @cached_property
    def _model(self) -> bayesgate.Classifier:
        if self.tasks_done:
            return bayesgate.load(self._model_path)
        return self.method.classifier(self.setup.seed, self._out)

    def _write_record(self) -> None:
        if is_chief():
            self.record.write(self._record_path)

    def _learn(self, task: TaskData) -> Training:
        with stopwatch() as feature_seconds, use_devices(self._devices):
            cache = fill_cache(
                self.method.feature_backbones if self.uses_cache else [], task.sources
            )
        with stopwatch() as seconds, keep_checkpoints(self._checkpoints):
            self._model.learn(
                task.train,
                task=task.name,
                shared_layers=self.setup.entry.shared_layers,
                cache=self.uses_cache,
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
