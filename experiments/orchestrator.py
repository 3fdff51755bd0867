"""Run every method of a config on every class order and seed, and gather the results."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext

import filelock
import tensorflow as tf

from bayesgate import register_method
from bayesgate.distributed.devices import is_chief, use_devices
from bayesgate.errors import ModelError
from bayesgate.training.tensorboard import log_losses
from experiments.config import Config, Execution
from experiments.estimate import in_words, seconds_left
from experiments.features import backlog
from experiments.machine import devices_in_use
from experiments.method import Method, backbone_title
from experiments.probe import PROBE_NAME, LinearProbe
from experiments.record import Setup
from experiments.run import Run
from experiments.tables import SUMMARY_COLUMNS, Results, metric_rows
from experiments.tasks import TaskData, as_one_task, data_digest, load_data, make_tasks

TENSORBOARD = "tensorboard"

log = logging.getLogger(__name__)
register_method(PROBE_NAME, LinearProbe)


def run_experiment(config: Config, execution: Execution) -> Iterator[tuple[str, Results]]:
    """The title and results for each of the config's task counts, as soon as they are ready."""
    _meet_workers(execution.devices)  # before TensorFlow is first used
    methods = [Method(entry) for entry in config.methods]
    data_sets = load_data(config)
    digest = data_digest(data_sets)
    plans = {
        config.title(count): _plan(config, count, methods, data_sets, digest, execution)
        for count in config.task_counts
    }
    log.info(devices_in_use(execution.devices))
    begun = set()  # task counts share an `at_once` run, which `fresh` must discard only once
    for part, (title, runs) in enumerate(plans.items(), 1):
        log.info("%s (part %d of %d): %d runs", title, part, len(plans), len(runs))
        _meet_workers(execution.devices)  # the chief's records must be whole before they are read
        with _locked(runs):
            for run in runs:
                run.resume(fresh=execution.fresh and run.folder not in begun)
                begun.add(run.folder)
            _finish(runs, data_sets, config.clock, execution.tensorboard)
        yield title, Results.of(config, [run.record for run in runs])


def _meet_workers(devices: str) -> None:
    with use_devices(devices):
        pass


def _plan(
    config: Config,
    count: int,
    methods: Sequence[Method],
    data_sets: Sequence[TaskData],
    digest: str,
    execution: Execution,
) -> list[Run]:
    sequences = {order: make_tasks(data_sets, count, order) for order in config.class_orders}
    at_once: dict[int | None, list[TaskData]] = {None: [as_one_task(data_sets)]}
    runs = []
    for method in methods:
        orders = at_once if method.entry.at_once else sequences
        for order, seed in itertools.product(orders, dict.fromkeys(config.seeds)):
            classes = {task.name: list(task.classes) for task in orders[order]}
            setup = Setup(
                entry=method.entry,
                backbones=method.backbones,
                seed=seed,
                class_order=order,
                tasks=classes,
                data_digest=digest,
                untested=config.untested(len(classes)),
            )
            runs.append(Run(setup, orders[order], method, execution))
    return runs


@contextmanager
def _locked(runs: Sequence[Run]) -> Iterator[None]:
    with ExitStack() as locks:
        for run in runs if is_chief() else ():
            try:
                locks.enter_context(filelock.FileLock(f"{run.folder}.lock", blocking=False))
            except filelock.Timeout:
                label = run.setup.entry.label
                raise ModelError(f"{label}: the same run is under way in {run.folder}") from None
        yield


def _finish(
    runs: Sequence[Run], data_sets: Sequence[TaskData], clock: str, tensorboard: bool
) -> None:
    def advance(run: Run) -> None:
        losses = run.folder / TENSORBOARD / f"task-{run.tasks_done + 1}"
        with log_losses(losses) if tensorboard else nullcontext():
            run.advance()
        _report_task(run, clock)
        if tensorboard:
            _write_scalars(run, clock, first_task=run.tasks_done - 1)

    if tensorboard:
        for run in runs:
            _write_scalars(run, clock, first_task=0)
    if resumed := sum(run.tasks_done for run in runs):
        log.info("%d of %d tasks are done already", resumed, sum(len(run.tasks) for run in runs))
    _announce_features([run for run in runs if not run.finished], data_sets)

    # One task of each method comes first: it shows the pace, and any failure, early.
    incremental = [run for run in runs if not run.setup.entry.at_once]
    for _, same_method in itertools.groupby(incremental, key=lambda run: run.setup.entry.label):
        first = next(same_method)
        if first.tasks_done == 0:
            advance(first)
    for run in runs:
        if run in incremental and not run.finished:
            log.info("learning and testing: %s left", in_words(seconds_left(incremental)))
        while not run.finished:
            advance(run)


def _announce_features(runs: Sequence[Run], data_sets: Sequence[TaskData]) -> None:
    sources = as_one_task(data_sets).sources
    for label, size in {
        r.setup.entry.label: r.feature_bytes for r in runs if not r.uses_cache
    }.items():
        message = "%s: %.1f GB of features would outgrow BAYESGATE_CACHE_SIZE, so none is kept"
        log.info(message, label, size / 1e9)
    cached = [run.method for run in runs if run.uses_cache]
    for backbone in dict.fromkeys(each for method in cached for each in method.feature_backbones):
        missing = backlog(backbone, sources)
        if missing.images:
            message = "features of %s: %d of %d images are not cached yet, which takes %s"
            log.info(
                message,
                backbone_title(backbone),
                missing.images,
                len(sources),
                in_words(missing.seconds),
            )


def _report_task(run: Run, clock: str) -> None:
    setup, row = run.setup, metric_rows(run.record, clock)[-1]
    metric = "accuracy_given_task" if run.record.needs_task_name else "accuracy"
    order = "" if setup.class_order is None else f", class order {setup.class_order}"
    who = f"{setup.entry.label}{order}, seed {setup.seed}"
    result = f"{metric.replace('_', ' ')} {row[metric]:.1%}"
    if run.tasks_done in setup.untested:
        result = "learned"
    log.info("%s: task %d of %d, %s", who, run.tasks_done, len(run.tasks), result)


def _write_scalars(run: Run, clock: str, first_task: int) -> None:
    if not is_chief():
        return
    writer = tf.summary.create_file_writer(str(run.folder / TENSORBOARD))
    with writer.as_default():
        for row in metric_rows(run.record, clock):
            for metric in SUMMARY_COLUMNS if row["tasks_learned"] > first_task else ():
                tf.summary.scalar(metric, row[metric], step=row["tasks_learned"])
    writer.close()
