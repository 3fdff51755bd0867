"""`evaluate`: a model held against labelled images."""

import os
from dataclasses import dataclass
from typing import Self

from bayesgate.data.labelled import LabelledImages
from bayesgate.data.labels import spelling_key
from bayesgate.data.stores.addresses import url_in
from bayesgate.errors import ModelError, OptionError, warn
from bayesgate.evaluation.comparison import Answers, compare
from bayesgate.evaluation.scoring import Evaluation, Familiar, flattering, score, unread
from bayesgate.evaluation.table import ScoredTable
from bayesgate.model.curate.explaining import overlay_maker
from bayesgate.model.handle import Handle
from bayesgate.model.predict.answering import row_maker
from bayesgate.model.predict.deciding import Batch, Situation
from bayesgate.model.predict.decision_results import add_decisions
from bayesgate.model.predict.labelled_answers import Examination
from bayesgate.model.predict.rows import Prediction, as_table
from bayesgate.model.state import State
from bayesgate.types import Label, PathLike


@dataclass(frozen=True)
class Other:
    state: State
    name: str
    version: int | None = None


@dataclass(frozen=True)
class _Sitting:
    """One model's answers to the images."""

    state: State
    data: LabelledImages
    rows: list[Prediction]
    familiar: Familiar | None
    batch: Batch

    @classmethod
    def of(cls, state: State, data: LabelledImages, cache: bool, situation: Situation) -> Self:
        batch = Batch(state, situation, measured=True)
        examination = Examination(batch.state, data, cache)
        rows = list(batch.rows(row_maker(batch), examination.answers()))
        return cls(state, examination.data, rows, examination.familiar(), batch)

    def answers(self, truth: list[Label]) -> Answers:
        learned = self.familiar.image if self.familiar else None
        table = ScoredTable.of_rows(self.rows, truth, self.data.groups)
        return Answers(table, self.state.knowledge.classes, learned)


def evaluate(
    handle: Handle,
    given: LabelledImages,
    other: Other | None,
    situation: Situation,
    cache: bool,
    report: PathLike | None,
) -> Evaluation:
    state = handle.state
    if other and not other.state.knowledge.tasks:
        raise ModelError("the model to compare with has learned no task")
    own = _Sitting.of(state, given, cache, situation)
    labelled, truth = own.data, list(own.data.labels)
    result = score(own.rows, truth, state.knowledge, labelled.groups, own.familiar)
    curves = add_decisions(result, own.batch, own.rows, labelled)
    if other:
        others = _Sitting.of(other.state, labelled, cache, Situation())
        result["against"] = compare(
            own.answers(truth),
            others.answers(_as_spelled_by(other.state, truth)),
            [source.name for source in labelled.sources],
            other.name,
            other.version,
        )
        _warn_of_unread(own.rows, others.rows)
    for sentence in (*unread(result), *flattering(result)):
        warn(sentence)
    if report is not None:
        from bayesgate.evaluation.report import write_report  # slow to import

        write_report(
            report,
            as_table(own.rows, row_maker(own.batch).columns),
            labelled.sources,
            truth,
            state.knowledge.owners,
            model=handle.title,
            reading=state.reading,
            evaluation=result,
            groups=labelled.groups,
            trade_offs=curves,
            explain=overlay_maker(state),
        )
    return result


def opened(against: Handle | PathLike | int, handle: Handle) -> Other:
    other = _other(against, handle)
    if other.state.learner.multi_label != handle.state.learner.multi_label:
        raise ModelError(
            "a model of one class an image cannot be compared with one of several labels"
        )
    return other


def _other(against: Handle | PathLike | int, handle: Handle) -> Other:
    if isinstance(against, Handle):
        return Other(against.state, _folder_of(against) or "the other model")
    if isinstance(against, str | os.PathLike):
        return Other(Handle.open(against, {}).state, url_in(against) or os.fspath(against))
    if handle.folder is None:
        raise OptionError("only a saved model has versions; give `against` another model")
    earlier = Handle.open(handle.folder.name, {}, version=against)
    return Other(earlier.state, f"version {against}", against)


def _folder_of(handle: Handle) -> str | None:
    return str(list(handle.saved)[-1]) if handle.saved else handle.url


def _as_spelled_by(state: State, truth: list[Label]) -> list[Label]:
    """One model may know as "Glass", or as 7, what the other knows as "glass" or "7"."""
    classes, given = state.knowledge.classes, set(map(str, truth))
    spare = {spelling_key(str(label)): label for label in classes if str(label) not in given}
    exact = {str(label): label for label in classes}
    return [exact.get(str(label), spare.get(spelling_key(str(label)), label)) for label in truth]


def _warn_of_unread(own: list[Prediction], others: list[Prediction]) -> None:
    pairs = zip(own, others, strict=True)
    if causes := [other["error"] for row, other in pairs if other["error"] and not row["error"]]:
        warn(
            f"the other model cannot read {len(causes)} of the images, which the comparison "
            f"leaves out; the first: {causes[0]}"
        )
