"""A part that is cut into tiles, or filmed, is as bad as its worst region.

Its label is the whole file's: most tiles of a cracked part are sound.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from bayesgate.data.image_source import ImageSource
from bayesgate.data.labelled import LabelledImages
from bayesgate.features.images import LoadedImages
from bayesgate.model.predict.rows import Answered


def worst_rows(data: LabelledImages, rows: Iterable[int], novelty: Sequence[float]) -> list[int]:
    """Of `rows`, one for each part."""
    worst: dict[object, int] = {}
    for row in rows:
        part = _part(data.sources[row], row)
        worst[part] = max(worst.get(part, row), row, key=novelty.__getitem__)
    return list(worst.values())


def worst_answers(answers: Iterable[Answered]) -> dict[int, Answered]:
    """One for each part, by its row. A region that cannot be read makes its file an error."""
    worst: dict[object, tuple[float, int, Answered]] = {}
    for row, (novelty, answered) in enumerate(one for each in answers for one in _singly(each)):
        part = _part(answered.images.sources[0], row)
        if part not in worst or novelty > worst[part][0]:
            worst[part] = novelty, row, answered
    return {row: answered for _, row, answered in worst.values()}


def _part(source: ImageSource, row: int) -> object:
    """A region that was labelled itself is its own."""
    return source.whole if source.swept else row


def _singly(answered: Answered) -> Iterator[tuple[float, Answered]]:
    """Without their pixels."""
    images, readable = answered.images, count()
    for image in images.held:
        alone = LoadedImages([replace(image, pixels={}, features={})], None, images.reading)
        if image.error or not answered.scores:
            yield math.inf, Answered(alone, None)
        else:
            scores = answered.scores.at(np.array([next(readable)]))
            yield np.asarray(scores.novelty).item(), Answered(alone, scores)
