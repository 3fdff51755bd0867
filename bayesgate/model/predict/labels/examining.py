"""A model's probabilities for judged images, each image once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesgate.data.labelled import LabelledImages
from bayesgate.data.sources import ImageSource
from bayesgate.data.tags.judgements import are_judgements, cells_of
from bayesgate.errors import DataError
from bayesgate.evaluation.labels.table import LabelTable
from bayesgate.evaluation.scoring import Unreadable
from bayesgate.model.predict.labelled_answers import Examination
from bayesgate.model.predict.labels.rows import thresholds_of
from bayesgate.model.state import State


@dataclass(frozen=True)
class Examined:
    """All but `errors` is of the readable images. `rows` are their positions in the data."""

    data: LabelledImages
    rows: np.ndarray
    table: LabelTable
    novelty: np.ndarray
    learned: np.ndarray | None  # None without a ledger
    errors: list[Unreadable]

    @classmethod
    def of(cls, state: State, data: LabelledImages, cache: bool) -> Self:
        examination, parts, causes = Examination(state, data, cache), [], []
        for answered in examination.answers():
            causes += answered.images.errors
            parts += [answered.scores.probabilities] if answered.scores else []
        if not parts:
            raise DataError(f"none of the images can be read; the first: {causes[0]}")
        data, readable = examination.data, np.flatnonzero([cause is None for cause in causes])
        own, firsts = data.subset(readable).gathered([examination.digests[n] for n in readable])
        labels, truth = state.knowledge.classes, state.knowledge.as_known(own.labels)
        assert are_judgements(truth)
        groups = (
            np.unique_inverse(np.array(own.groups, object))[1] if own.groups else readable[firsts]
        )
        probabilities, cells = np.concatenate(parts)[firsts], cells_of(truth, labels)
        familiar = examination.familiar()
        return cls(
            own,
            readable[firsts],
            LabelTable(labels, probabilities, thresholds_of(state), cells, groups),
            np.concatenate(examination.novelty)[firsts],
            familiar.image[readable[firsts]] if familiar else None,
            [_unreadable(s, cause) for s, cause in zip(data.sources, causes, strict=True) if cause],
        )


def _unreadable(source: ImageSource, cause: object) -> Unreadable:
    return {"path": source.name, "error": str(cause)}
