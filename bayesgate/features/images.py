"""Images as methods see them: pixels or cached features on request, decoded ahead of need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.backbones.resize import Resize
from bayesgate.data.sources import ImageSource
from bayesgate.distributed.devices import active_workers, replica_count
from bayesgate.distributed.sharding import divide_among_workers, own_rows
from bayesgate.errors import ImageError
from bayesgate.features.cache import FeatureCache
from bayesgate.progress import progress_bar

T = TypeVar("T")
R = TypeVar("R")

CHUNK = 64  # images between two writes to the cache: the most that an interruption loses
_DECODERS = 2  # each may hold a full-size photo


@dataclass
class _Held:
    """One image, with what has been read or computed of it."""

    source: ImageSource
    digest: str | None = None
    pixels: dict[Resize, np.ndarray] = field(default_factory=dict)
    features: dict[Backbone, np.ndarray] = field(default_factory=dict)
    error: ImageError | None = None


class Images:
    """A list of images that holds none of them in memory."""

    def __init__(self, sources: Sequence[ImageSource], cache: FeatureCache | None = None) -> None:
        self.sources = sources
        self._cache = cache

    def __len__(self) -> int:
        return len(self.sources)

    def subset(self, indices: Iterable[int]) -> Images:
        return Images([self.sources[index] for index in indices], self._cache)

    def chunks(self, size: int) -> Iterator[Images]:
        for start in range(0, len(self), size):
            yield self.subset(range(start, min(start + size, len(self))))

    def pixels(self, resize: Resize) -> np.ndarray:
        """uint8 pixels, (images, size, size, 3)."""
        return self.load(pixels=[resize]).pixels(resize)

    def features(self, backbone: Backbone) -> np.ndarray:
        """The backbone's pooled features, (images, dimensions)."""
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
        self, features: Sequence[Backbone] = (), pixels: Sequence[Resize] = ()
    ) -> LoadedImages:
        """Read what these need into memory; an image whose features are cached is not decoded."""
        loaded = LoadedImages([_Held(source) for source in self.sources], self._cache)
        loaded.fetch(features, pixels)
        return loaded


class LoadedImages(Images):
    """A few images in memory. An unreadable one raises its error when its data is asked for."""

    def __init__(self, held: Sequence[_Held], cache: FeatureCache | None) -> None:
        super().__init__([image.source for image in held], cache)
        self._held = held

    @property
    def errors(self) -> list[ImageError | None]:
        return [image.error for image in self._held]

    def subset(self, indices: Iterable[int]) -> LoadedImages:
        return LoadedImages([self._held[index] for index in indices], self._cache)

    def digests(self) -> list[str | None]:
        """Each image's content digest, or None where it cannot be read."""
        for image in self._held:
            if image.digest is None and image.error is None:
                try:
                    image.digest = image.source.digest()
                except ImageError as error:
                    image.error = error
        return [image.digest for image in self._held]

    def fetch(self, features: Sequence[Backbone], pixels: Sequence[Resize]) -> None:
        for backbone in features:
            self._look_up(backbone)
        jobs = []
        for image in self._held:
            resizes = {*pixels, *(b.resize for b in features if b not in image.features)}
            if image.error is None and (missing := resizes - image.pixels.keys()):
                jobs.append((image, missing))
        with ThreadPoolExecutor(_DECODERS) as decoders:
            list(decoders.map(lambda job: _decode(*job), jobs))

    def pixels(self, resize: Resize) -> np.ndarray:
        self._require([], [resize])
        rows = [image.pixels[resize] for image in self._held]
        return np.array(rows, "uint8").reshape(-1, resize.size, resize.size, 3)

    def iter_features(self, backbone: Backbone) -> Iterator[np.ndarray]:
        if self._held and active_workers():
            # Shares do not depend on the workers' caches, which may differ.
            rows = divide_among_workers(lambda own: self.subset(own).features(backbone), len(self))
            self._look_up(backbone)
            found = zip(self._held, rows, strict=True)
            self._keep(backbone, [pair for pair in found if backbone not in pair[0].features])
            yield rows
            return
        self._require([backbone], [])
        missing = [image for image in self._held if backbone not in image.features]
        if missing:
            computed = backbone.features(np.stack([i.pixels[backbone.resize] for i in missing]))
            self._keep(backbone, list(zip(missing, computed, strict=True)))
        if self._held:
            yield np.stack([image.features[backbone] for image in self._held])

    def _keep(self, backbone: Backbone, computed: Sequence[tuple[_Held, np.ndarray]]) -> None:
        for image, row in computed:
            image.features[backbone] = row
        if self._cache and (entries := {i.digest: row for i, row in computed if i.digest}):
            self._cache.put(backbone.key, entries)

    def _require(self, features: Sequence[Backbone], pixels: Sequence[Resize]) -> None:
        self.fetch(features, pixels)
        for image in self._held:
            if image.error:
                raise image.error

    def _look_up(self, backbone: Backbone) -> None:
        if self._cache is None:
            return
        self.digests()
        wanted = [i for i in self._held if i.digest and backbone not in i.features]
        found = self._cache.get(backbone.key, [str(i.digest) for i in wanted]) if wanted else {}
        for image in wanted:
            if image.digest in found:
                image.features[backbone] = found[image.digest]


def _decode(image: _Held, resizes: Iterable[Resize]) -> None:
    try:
        picture = image.source.open()
    except ImageError as error:
        image.error = error
    else:
        image.pixels |= {resize: resize(picture) for resize in resizes}


def one_ahead(prepare: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, with the next item prepared in a thread while the caller works on this one."""
    remaining = map(prepare, items)
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, remaining, None)
        while (ready := upcoming.result()) is not None:
            upcoming = thread.submit(next, remaining, None)
            yield ready
