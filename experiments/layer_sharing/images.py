"""Choosing images by class and position."""

from collections import Counter
from collections.abc import Collection

from bayesgate.data.labelled import LabelledImages
from bayesgate.types import Label


def pick(
    images: LabelledImages, count: int, after: int = 0, classes: Collection[Label] | None = None
) -> LabelledImages:
    """The `count` images of each class that follow its first `after`."""
    seen: Counter[Label] = Counter()
    rows = []
    for row, label in enumerate(images.labels):
        seen[label] += 1
        if after < seen[label] <= after + count and (classes is None or label in classes):
            rows.append(row)
    return images.subset(rows)
