"""The images under review, and their features, which stay in memory."""

import random
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bayesgate.curation.pool import Pool
from bayesgate.data.sources import ImageSource, UnreadableSource
from bayesgate.errors import DataError
from bayesgate.features.images import LoadedImages, one_ahead
from bayesgate.model.state import State, feature_cache
from bayesgate.web.review.decisions import key_of

_CHUNK = 32  # images between two steps of the progress bar


@dataclass(frozen=True)
class Item:
    """One picture. Files with the same bytes are one item, and get the same decision."""

    source: ImageSource
    digest: str
    keys: list[str]


class Collection:
    """`items` only grows, so an item's position is its id on the page and its row in a pool."""

    def __init__(self, sources: Iterable[ImageSource], first: Container[str]) -> None:
        by_key = {key_of(str(source.path)): _nameable(source) for source in sources}
        if not by_key:
            raise DataError("there are no images to review")
        self._waiting = list(by_key.items())
        # Work can begin on the part that has been read, so that part must be a fair sample.
        random.Random(0).shuffle(self._waiting)
        self._waiting.sort(key=lambda pair: pair[0] not in first)
        self.total, self.read = len(by_key), 0
        self.items: list[Item] = []
        self.id_of: dict[str, int] = {}  # by key
        self.unreadable: list[tuple[str, str]] = []  # the path, and the cause
        self._by_digest: dict[str, int] = {}
        self._embedded: list[np.ndarray] = []
        self._fingerprints: list[np.ndarray] = []

    def reading(self, state: State, cache: bool) -> Iterator[None]:
        """Reads all images, and yields after every few."""
        images = state.images([source for _, source in self._waiting], feature_cache(cache))
        backbones = [state.learner.gate_backbone]
        for loaded in one_ahead(lambda c: c.load(backbones, facts=True), images.chunks(_CHUNK)):
            self._add(loaded, state)
            self.read += len(loaded)
            yield

    def pool(self) -> Pool:
        """Of the items so far. Call it between two steps of `reading`."""
        pool = Pool.of(np.concatenate(self._embedded), np.concatenate(self._fingerprints))
        self._embedded = [pool.embedded]
        return pool

    def _add(self, loaded: LoadedImages, state: State) -> None:
        new = []
        for row, (digest, error) in enumerate(zip(loaded.digests(), loaded.errors, strict=True)):
            key, source = self._waiting[self.read + row]
            if error or digest is None:
                self.unreadable.append((str(source.path), str(error)))
                continue
            if digest not in self._by_digest:
                self._by_digest[digest] = len(self.items)
                self.items.append(Item(source, digest, []))
                new.append(row)
            self.items[self._by_digest[digest]].keys.append(key)
            self.id_of[key] = self._by_digest[digest]
        if new:
            self._embedded.append(state.learner.embed(loaded.subset(new)).astype("float32"))
            self._fingerprints.append(loaded.subset(new).fingerprints())


def _nameable(source: ImageSource) -> ImageSource:
    key = key_of(str(source.path))
    if key.encode(errors="replace").decode() == key:
        return source
    return UnreadableSource("its name is not UTF-8, so no table can list it", source.path)
