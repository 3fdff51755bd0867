"""A model held against labelled images: `evaluate` and `calibrate`."""

import os

import numpy as np

from bayesgate.data.labelled import LabelledImages, read_labelled
from bayesgate.errors import DataError, warn
from bayesgate.evaluation.scoring import Evaluation, left_out, score
from bayesgate.model.answering import probabilities_of, rows_of
from bayesgate.model.rows import RowMaker, as_table
from bayesgate.model.state import State
from bayesgate.types import LabelledInput, Labels, PathLike, listed


def evaluate(
    state: State, data: LabelledInput, labels: "Labels | None", cache: bool, report: PathLike | None
) -> Evaluation:
    parts = _read_each(data, labels)
    sources = [source for part in parts for source in part.sources]
    truth = state.knowledge.as_known(label for part in parts for label in part.labels)
    maker = RowMaker(state.knowledge)
    rows = list(rows_of(state, maker, sources, cache))
    result = score(rows, truth, state.knowledge)
    for sentence in left_out(result):
        warn(sentence)
    if report is not None:
        from bayesgate.evaluation.report import write_report  # slow to import

        write_report(report, as_table(rows, maker.columns), sources, truth, state.knowledge.owners)
    return result


def calibrated(state: State, data: LabelledInput, labels: "Labels | None", cache: bool) -> State:
    labelled = read_labelled(data, labels)
    truth = state.knowledge.as_known(labelled.labels)
    probabilities = probabilities_of(state, labelled.sources, None, cache)
    if unlearned := sorted(set(truth) - state.knowledge.counts.keys(), key=str):
        raise DataError(f"cannot calibrate on classes never learned: {listed(unlearned)}")
    of_truth = probabilities[np.arange(len(truth)), state.knowledge.columns(truth)]
    return state.with_calibration(of_truth)


def _read_each(data: LabelledInput, labels: "Labels | None") -> list[LabelledImages]:
    """`data` may also be a list of folders and tables."""
    parts = list(data) if labels is None and isinstance(data, list | tuple) else []
    if parts and all(isinstance(part, str | os.PathLike) for part in parts):
        return [read_labelled(part) for part in parts]
    return [read_labelled(data, labels)]
