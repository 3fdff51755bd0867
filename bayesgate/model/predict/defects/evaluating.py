"""`evaluate` for a model of good parts: the images of every other class are defects."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from bayesgate.curation.defect_maps import defect_overlay
from bayesgate.data.inspection.layouts import means_good
from bayesgate.data.inspection.masks import mask_of
from bayesgate.data.labelled import LabelledImages
from bayesgate.data.stores.store import Store
from bayesgate.errors import ImageError, ModelError, warn
from bayesgate.evaluation.comparison import Answers, compare
from bayesgate.evaluation.defects.figures import DefectEvaluation, cautions
from bayesgate.evaluation.defects.localisation import Localisation, PixelCounts
from bayesgate.evaluation.scoring import Familiar, score, unread
from bayesgate.evaluation.table import ScoredTable
from bayesgate.learner import DefectScores
from bayesgate.model.handle import Handle
from bayesgate.model.predict.answering import row_maker
from bayesgate.model.predict.deciding import Batch, Situation
from bayesgate.model.predict.decision_results import add_decisions
from bayesgate.model.predict.defects.worst_regions import worst_answers
from bayesgate.model.predict.evaluating import Other
from bayesgate.model.predict.labelled_answers import Examination
from bayesgate.model.predict.rows import Prediction
from bayesgate.model.state import State
from bayesgate.types import Label, PathLike

_VERDICTS = ("good", "defective")


@dataclass(frozen=True)
class _Sitting:
    """One model's answers to the images."""

    every: LabelledImages
    data: LabelledImages  # of a file that was cut up, the region that this model finds worst
    rows: list[Prediction]
    maps: dict[int, np.ndarray]  # by row
    familiar: Familiar | None
    batch: Batch

    @classmethod
    def of(cls, state: State, data: LabelledImages, cache: bool, situation: Situation) -> Self:
        batch = Batch(state, situation, measured=True)
        examination = Examination(batch.state, data, cache)
        worst = worst_answers(examination.answers())
        rows, taken = list(batch.rows(row_maker(batch), worst.values())), list(worst)
        scores = (cast(DefectScores | None, each.scores) for each in worst.values())
        maps = {row: each.maps[0] for row, each in enumerate(scores) if each}
        every, familiar = examination.data, examination.familiar()
        return cls(every, every.subset(taken), rows, maps, familiar and familiar.at(taken), batch)

    def verdicts(self, is_defect: list[bool]) -> Answers:
        """As the answers of a classifier, whose confidence is a half at the threshold."""
        rows = [
            row if row["novelty"] is None else _as_verdict(row, row["novelty"]) for row in self.rows
        ]
        truth = [_VERDICTS[each] for each in is_defect]
        table = ScoredTable.of_rows(rows, truth, self.data.groups)
        return Answers(table, _VERDICTS, self.familiar.image if self.familiar else None)


def evaluate(
    handle: Handle,
    given: LabelledImages,
    other: Other | None,
    situation: Situation,
    cache: bool,
    report: PathLike | None,
) -> DefectEvaluation:
    state = handle.state
    if other and not (other.state.learner.as_defect_finder() and other.state.knowledge.tasks):
        raise ModelError("a model that finds defects can be compared only with another that does")
    own, known = _Sitting.of(state, given, cache, situation), state.knowledge.counts
    labelled = own.data
    truth: list[Label] = [
        row["label"]
        if row["label"] is not None and means_good(label) and label not in known
        else label
        for row, label in zip(own.rows, labelled.labels, strict=True)
    ]
    is_defect = [label not in known for label in truth]
    result: DefectEvaluation = {
        **score(own.rows, truth, state.knowledge, labelled.groups, own.familiar),
        "masks": _localisation(labelled, own.maps, is_defect),
    }
    curves = add_decisions(result, own.batch, own.rows, replace(labelled, labels=truth))
    if other:
        answers = (own, _Sitting.of(other.state, own.every, cache, Situation()))
        ours, theirs = (each.verdicts(is_defect) for each in answers)
        paths = [source.path for source in labelled.sources]
        result["against"] = compare(ours, theirs, paths, other.name, other.version)
    for sentence in (*unread(result), *cautions(result)):
        warn(sentence)
    if report is not None:
        from bayesgate.evaluation.defects.report import write_report  # slow to import

        write_report(
            report,
            own.rows,
            lambda row: defect_overlay(labelled.sources[row].open(state.reading), own.maps[row]),
            handle.title,
            [str(label) if bad else None for label, bad in zip(truth, is_defect, strict=True)],
            result,
            curves,
        )
    return result


def _as_verdict(row: Prediction, novelty: float) -> Prediction:
    return row | {"label": _VERDICTS[novelty > 1], "confidence": max(novelty, 1) / (novelty + 1)}


def _localisation(
    data: LabelledImages, maps: dict[int, np.ndarray], is_defect: list[bool]
) -> Localisation | None:
    counts = PixelCounts()
    store = Store()
    for row, grid in maps.items():
        source = data.sources[row]
        if not is_defect[row]:
            counts.add_good(grid)
        elif source.path and not source.place and (mask := _mask(source.path, store)) is not None:
            counts.add_defect(grid, mask, data.groups[row] if data.groups else str(row))
    return counts.figures()


def _mask(path: str, store: Store) -> np.ndarray | None:
    try:
        return mask_of(path, store)
    except ImageError as error:
        warn(f"cannot read the mask of {path}: {error}")
        return None
