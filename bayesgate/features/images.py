"""Images as methods see them: pixels or cached features on request, decoded ahead of need."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import TypeVar

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.backbones.resize import Resize
from bayesgate.data import fingerprints
from bayesgate.data.reading import DEFAULT, Reading
from bayesgate.data.regions.undivided import regions_of
from bayesgate.data.sources import ImageSource
from bayesgate.data.stores.driver import IN_FLIGHT, ahead
from bayesgate.distributed.devices import active_workers, replica_count
from bayesgate.distributed.sharding import divide_among_workers, own_rows
from bayesgate.errors import ImageError, OptionError
from bayesgate.features.cache import FeatureCache
from bayesgate.features.facts import Facts
from bayesgate.features.held import CacheEntries, Held, Remembered
from bayesgate.progress import progress_bar

T = TypeVar("T")
R = TypeVar("R")

CHUNK = 64  # images between two writes to the cache: the most that an interruption loses
_BANDS_TRIED = 9  # images
_DECODERS = 2  # each may hold a full-size photo


class Images:
    """A list of images that holds none of them in memory, but for what it has `checked`."""

    at_hand = True  # False where other machines read them, and this one should not

    def __init__(
        self,
        sources: Sequence[ImageSource],
        cache: FeatureCache | None = None,
        reading: Reading = DEFAULT,
        remembered: Remembered | None = None,
    ) -> None:
        self.sources = sources
        self.reading = reading
        self._cache = cache
        self._remembered = remembered or Remembered()

    def __len__(self) -> int:
        return len(self.sources)

    def subset(self, indices: Iterable[int]) -> Images:
        sources = [self.sources[index] for index in indices]
        return Images(sources, self._cache, self.reading, self._remembered)

    def digests(self) -> list[str | None]:
        """Their digests, without decoding. None where a file cannot be read."""
        chunks = self._remembering("looking up images", Images.load)
        return [digest for chunk in chunks for digest in chunk.digests()]

    def checked(
        self, features: Sequence[Backbone], pixels: Sequence[Resize] = ()
    ) -> tuple[list[str | None], list[Facts | None], list[ImageError | None]]:
        """Their digests, facts and errors, from a decoding that serves what is named too."""
        digests, facts, errors = [], [], []
        for chunk in self._remembering("checking images", lambda c: c.load(features, pixels, True)):
            digests += chunk.digests()
            facts += chunk.facts()
            errors += chunk.errors
        return digests, facts, errors

    def _remembering(
        self, doing: str, load: Callable[[Images], LoadedImages]
    ) -> Iterator[LoadedImages]:
        """Neither these images nor a subset need read again what was loaded."""
        with progress_bar(doing, len(self)) as bar:
            for loaded in map(load, self.chunks(CHUNK)):
                yield loaded
                for image in loaded.held:
                    self._remembered.keep(image)
                bar.update(len(loaded))

    def chunks(self, size: int) -> Iterator[Images]:
        for start in range(0, len(self), size):
            yield self.subset(range(start, min(start + size, len(self))))

    def pixels(self, resize: Resize) -> np.ndarray:
        """uint8 pixels, (images, size, size, 3)."""
        return self.load(pixels=[resize]).pixels(resize)

    def features(self, backbone: Backbone) -> np.ndarray:
        """The backbone's pooled features, (images, dimensions); of several views, joined."""
        chunks = list(self.iter_features(backbone))
        return np.concatenate(chunks) if chunks else np.empty((0, backbone.dimensions), "float32")

    def iter_features(self, backbone: Backbone) -> Iterator[np.ndarray]:
        """`features` in chunks, for work in bounded memory."""
        own = own_rows()

        def prepare(chunk: Images) -> LoadedImages:
            loaded = chunk.load()
            loaded.subset(own(len(chunk))).fetch([backbone], [])
            return loaded

        with progress_bar("features", len(self)) as bar:
            for chunk in one_ahead(prepare, self.chunks(CHUNK * replica_count())):
                yield chunk.features(backbone)
                bar.update(len(chunk))

    def load(
        self, features: Sequence[Backbone] = (), pixels: Sequence[Resize] = (), facts: bool = False
    ) -> LoadedImages:
        """Read what these need into memory; an image whose features are cached is not decoded.

        Say `facts` if they or the fingerprints will be asked for, so that one decoding serves all.
        """
        held = list(map(self._remembered.recall, self.sources))
        loaded = LoadedImages(held, self._cache, self.reading)
        loaded.fetch(features, pixels, facts)
        return loaded


class LoadedImages(Images):
    """A few images in memory. An unreadable one raises its error when its data is asked for."""

    def __init__(self, held: Sequence[Held], cache: FeatureCache | None, reading: Reading) -> None:
        super().__init__([image.source for image in held], cache, reading)
        self.held = held
        self._entries = CacheEntries(cache, reading)

    @property
    def errors(self) -> list[ImageError | None]:
        return [image.error for image in self.held]

    def subset(self, indices: Iterable[int]) -> LoadedImages:
        return LoadedImages([self.held[index] for index in indices], self._cache, self.reading)

    def digests(self) -> list[str | None]:
        """Each image's content digest, or None where it cannot be read."""
        return list(ahead(Held.digested, self.held, lambda i: i.source.is_remote and not i.digest))

    def load(
        self, features: Sequence[Backbone] = (), pixels: Sequence[Resize] = (), facts: bool = False
    ) -> LoadedImages:
        self.fetch(features, pixels, facts)
        return self

    def facts(self) -> list[Facts | None]:
        """None where an image cannot be read."""
        self.fetch([], [], facts=True)
        return [None if image.error else image.facts for image in self.held]

    def fingerprints(self) -> np.ndarray:
        """(images, 32) uint8. Those of unreadable images are zeros, which are near to nothing."""
        rows = (facts.fingerprint if facts else bytes(fingerprints.SIZE) for facts in self.facts())
        return np.frombuffer(b"".join(rows), "uint8").reshape(-1, fingerprints.SIZE)

    def fetch(
        self, features: Sequence[Backbone], pixels: Sequence[Resize], facts: bool = False
    ) -> None:
        if features or pixels or facts:
            # To ask the cache first would take a request for the digest, and often another.
            unread = (
                row
                for row, image in enumerate(self.held)
                if image.source.is_remote and not (image.digest or image.error or image.pixels)
            )
            self.subset(unread).read(features, pixels, facts)
        if facts or (features and self._entries.needs_facts):
            self._entries.look_up_facts(self.held)
        self._entries.look_up(features, self.held)
        if self.read(features, pixels, facts) and self._entries.needs_facts:
            self._entries.look_up(features, self.held)  # Decoding has told where to look.

    def read(
        self,
        features: Sequence[Backbone],
        pixels: Sequence[Resize],
        facts: bool = False,
        unless: Callable[[str], bool] | None = None,
    ) -> bool:
        """Decodes those that lack any of this, `unless` their digest says no. False if none do."""
        by_file = defaultdict(list)
        for image in self.held:
            resizes = {*pixels, *(b.resize for b in features if b not in image.features)}
            missing = resizes - image.pixels.keys()
            if image.error is None and (missing or (facts and image.facts is None)):
                by_file[image.source.whole].append((image, missing))
        if not by_file:
            return False
        unknown = [image for jobs in by_file.values() for image, _ in jobs if image.facts is None]
        digest = facts or bool(features and self._cache)
        facts = facts or bool(features and self._cache and self._cache.writable)
        decoders = threading.Semaphore(_DECODERS)

        def decode(of_one_file: list[tuple[Held, set[Resize]]]) -> None:
            with of_one_file[0][0].source.kept_open():
                for image, resizes in of_one_file:
                    source = image.fetched(digest)
                    if source and not (unless and unless(str(image.digest))):
                        with decoders:
                            image.decode(source, resizes, self.reading, facts)

        waits = any(file.is_remote for file in by_file)
        with ThreadPoolExecutor(IN_FLIGHT if waits else _DECODERS) as readers:
            list(readers.map(decode, by_file.values()))
        self._entries.keep_facts(unknown)
        return True

    def pixels(self, resize: Resize) -> np.ndarray:
        self._require([], [resize])
        rows = [image.pixels[resize] for image in self.held]
        if any(len(views) > 1 for views in rows):
            raise OptionError(
                "`channels='all'` joins features, so it cannot serve a method or branch that needs "
                "the pixels; choose up to three channels"
            )
        return np.array(rows, "uint8").reshape(-1, resize.size, resize.size, 3)

    def iter_features(self, backbone: Backbone) -> Iterator[np.ndarray]:
        if self.held and active_workers():
            # Shares do not depend on the workers' caches, which may differ.
            rows = divide_among_workers(lambda own: self.subset(own).features(backbone), len(self))
            self._entries.look_up([backbone], self.held)
            found = zip(self.held, rows, strict=True)
            self._entries.keep(
                backbone, [each for each in found if backbone not in each[0].features]
            )
            yield rows
            return
        self._require([backbone], [])
        missing = [image for image in self.held if backbone not in image.features]
        if missing:
            views = np.concatenate([image.pixels[backbone.resize] for image in missing])
            computed = backbone.features(views).reshape(len(missing), -1)
            self._entries.keep(backbone, list(zip(missing, computed, strict=True)))
        if self.held:
            yield np.stack([image.features[backbone] for image in self.held])

    def _require(self, features: Sequence[Backbone], pixels: Sequence[Resize]) -> None:
        self.fetch(features, pixels)
        for image in self.held:
            if image.error:
                raise image.error


def with_usual_bands(reading: Reading, sources: Sequence[ImageSource]) -> Reading:
    """For all channels, their number: the commonest among a few images, should one be odd."""
    counts: Counter[int] = Counter()
    for source in sources[:: len(sources) // _BANDS_TRIED + 1]:
        for first in islice(regions_of(source), 1):
            with suppress(ImageError):
                counts[max(first.read(reading).bands, 3)] += 1
    return reading.model_copy(update={"bands": max(counts, key=counts.__getitem__, default=3)})


def one_ahead(prepare: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, with the next item prepared in a thread while the caller works on this one."""
    remaining = map(prepare, items)
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, remaining, None)
        while (ready := upcoming.result()) is not None:
            upcoming = thread.submit(next, remaining, None)
            yield ready
