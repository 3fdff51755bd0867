"""The confusion matrix, cut down to what a page can show."""

from collections import Counter
from typing import NamedTuple

from bayesgate.evaluation.table import ScoredTable
from bayesgate.storage.knowledge import sorted_labels
from bayesgate.types import Label

MAX_CLASSES = 30


class ConfusionRow(NamedTuple):
    """How often a true class got each shown label, and any of the others."""

    truth: Label
    counts: list[int]
    others: int
    images: int


class Confusion(NamedTuple):
    classes: tuple[Label, ...]
    rows: list[ConfusionRow]
    total: int  # classes that are true or answered, shown or not


def confusion(table: ScoredTable) -> Confusion:
    """Of many classes, those of the commonest mistakes."""
    pairs = Counter(zip(table.truth, table.label, strict=True))
    mistaken = (label for pair, _ in pairs.most_common() if pair[0] != pair[1] for label in pair)
    ranked = list(dict.fromkeys([*mistaken, *sorted_labels(table.truth)]))
    classes = sorted_labels(ranked[:MAX_CLASSES])
    rows = []
    for truth in classes:
        counts, images = [pairs[truth, label] for label in classes], table.tally.images[truth]
        rows.append(ConfusionRow(truth, counts, images - sum(counts), images))
    return Confusion(classes, rows, len(ranked))
