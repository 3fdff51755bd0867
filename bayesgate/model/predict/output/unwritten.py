"""Which images an output still lacks."""

import hashlib
import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice

from bayesgate.data.image_source import ImageSource
from bayesgate.data.regions.dividing import divide_ahead
from bayesgate.data.regions.places import Place, place_in
from bayesgate.data.regions.undivided import all_regions
from bayesgate.distributed.engine import use_engine
from bayesgate.types import Engine

_FILES_A_ROUND = 4096


class Unwritten:
    """An image that is given twice has two rows. One in memory is known by its number among such.

    `written` counts the rows by their keys, and is used up.
    """

    def __init__(self, written: Counter[int], engine: Engine | None) -> None:
        self._written, self._unmet, self._engine = written, written.total(), engine
        self._keys_in_memory = deque[int]()

    def among(self, sources: Iterable[ImageSource]) -> Iterator[ImageSource]:
        numbers = count()
        for source in self._divided_while_unmet(iter(sources)):
            key = _key(source.path or next(numbers), source.place)
            if self._written[key]:
                self._written[key] -= 1
                self._unmet -= 1
                continue
            if not source.path:
                self._keys_in_memory.append(key)
            yield source

    def key_of(self, row: Mapping[str, object]) -> int:
        """For the row of each image that was lacking, in turn."""
        return _key(row["path"], place_in(row)) if row["path"] else self._keys_in_memory.popleft()

    def _divided_while_unmet(self, sources: Iterator[ImageSource]) -> Iterator[ImageSource]:
        """A cluster's files come undivided. The rounds grow, so that few are opened needlessly."""
        size = 1
        while self._engine == "ray" and (some := list(islice(sources, min(size, self._unmet)))):
            with use_engine(self._engine):
                divide_ahead(some)
            yield from all_regions(some)
            size = min(2 * size, _FILES_A_ROUND)
        yield from sources


def _key(image: object, place: Place) -> int:
    name = json.dumps([image, dict(place)])
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())
