"""The map step of learning: a worker reads its share once, checks it and sums it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesgate.data.reading import Reading
from bayesgate.data.regions.undivided import Findings, numbered_regions
from bayesgate.data.sources import ImageSource
from bayesgate.features.held import Held
from bayesgate.features.images import Images, LoadedImages, one_ahead
from bayesgate.learner import Additive, Lesson, Statistics
from bayesgate.model.cluster.shares import Seen, Travelling, in_chunks
from bayesgate.model.learn.intake import lesson_of
from bayesgate.storage.corrections.statements import image_numbers
from bayesgate.storage.ledger import short
from bayesgate.types import Label

MOST_IMAGES = 1024  # in one sum, whose statistics take up to 30 MB


class Share(NamedTuple):
    sources: Sequence[ImageSource]
    labels: Sequence[Label]
    groups: Sequence[str] | None
    held_out: Sequence[bool]

    def lesson(self, images: LoadedImages, rows: Sequence[int]) -> Lesson:
        """Of regions of those `rows`. Without groups, copies at least stay together."""
        groups = [self.groups[row] for row in rows] if self.groups else map(str, images.digests())
        return lesson_of("", images, [self.labels[row] for row in rows], list(groups))


class Summed(NamedTuple):
    """Of each region of the share in turn. The statistics are of those that have facts."""

    findings: Findings
    seen: list[Seen]
    statistics: Statistics | None
    vectors: dict[int, np.ndarray]  # of the held-out ones, by their position in `seen`


@dataclass(frozen=True)
class Summing:
    model: Travelling
    reading: Reading
    known: np.ndarray  # sorted `image_numbers` of those that are only to be digested

    def __call__(self, share: Share) -> Summed:
        learner = self.model.state.learner.as_additive()
        assert learner is not None
        found, seen = list[tuple[int, ImageSource]](), list[Seen]()
        total, vectors = None, dict[int, np.ndarray]()
        for part in self._parts(learner, share.sources):
            rows, images = [row for row, _ in part], [image for _, image in part]
            every, start = LoadedImages(images, None, self.reading), len(seen)
            found += zip(rows, every.sources, strict=True)
            seen += map(Seen.of, images)
            if sound := [at for at, image in enumerate(images) if image.facts]:
                lesson = share.lesson(every.subset(sound), [rows[at] for at in sound])
                total = plus(total, learner.statistics(lesson))
            if held := [at for at in sound if share.held_out[rows[at]]]:
                own = learner.decision_vectors(every.subset(held))
                vectors |= {start + at: vector for at, vector in zip(held, own, strict=True)}
        return Summed(Findings.of(share.sources, found), seen, total, vectors)

    def _parts(
        self, learner: Additive, sources: Sequence[ImageSource]
    ) -> Iterator[list[tuple[int, Held]]]:
        """Regions with their sources' positions. A slide's are too many to be held at once."""
        backbones, part = learner.cached_backbones, list[tuple[int, Held]]()

        def read(chunk: list[tuple[int, ImageSource]]) -> tuple[list[int], LoadedImages]:
            loaded = Images([region for _, region in chunk], None, self.reading).load()
            loaded.read(backbones, learner.pixels, facts=True, unless=self._is_known)
            return [row for row, _ in chunk], loaded

        for rows, loaded in one_ahead(read, in_chunks(numbered_regions(sources))):
            decoded = loaded.subset(row for row, each in enumerate(loaded.held) if each.facts)
            for backbone in backbones:
                decoded.features(backbone)
            for image in decoded.held:
                image.pixels = {resize: image.pixels[resize] for resize in learner.pixels}
            part += zip(rows, loaded.held, strict=True)
            if len(part) >= MOST_IMAGES:
                yield part
                part = []
        yield part

    def _is_known(self, digest: str) -> bool:
        (number,) = image_numbers([short(digest)])
        at = np.searchsorted(self.known, number)
        return bool(at < len(self.known) and self.known[at] == number)


def plus(total: Statistics | None, part: Statistics | None) -> Statistics | None:
    return (total + part).compacted() if total and part else total or part
