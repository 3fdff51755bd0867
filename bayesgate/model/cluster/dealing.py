"""Which images of a task go to one worker, and which are held out, before any is read."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from bayesgate.data.image_source import ImageSource
from bayesgate.data.regions.undivided import is_one_image, likely_regions
from bayesgate.features.images import Images
from bayesgate.learner import Additive
from bayesgate.model.cluster.shares import images_a_share, in_shares
from bayesgate.model.cluster.summing import MOST_IMAGES, Share
from bayesgate.model.learn.intake import lesson_of
from bayesgate.types import Label

_REGIONS_HELD_OUT = 1000


class Work(NamedTuple):
    sources: Sequence[ImageSource]
    labels: Sequence[Label]
    groups: Sequence[str] | None


def held_out_of(work: Work, learner: Additive) -> set[int]:
    """The learner would count a slide as one image, and hold out none of few, or too many."""
    sources, labels, groups = work
    if not groups or all(map(is_one_image, sources)):
        return set(learner.held_out(lesson_of("", Images(sources), labels, groups)).tolist())
    times = _REGIONS_HELD_OUT // len(sources) + 1
    repeated = lesson_of("", Images([*sources] * times), [*labels] * times, [*groups] * times)
    rows = sorted(set((learner.held_out(repeated) % len(sources)).tolist()))
    quota, regions, kept = _REGIONS_HELD_OUT / len(set(labels)), Counter[Label](), set()
    for row in rows:
        if regions[labels[row]] < quota:
            regions[labels[row]] += likely_regions(sources[row])
            kept.add(groups[row])
    return {row for row in rows if groups[row] in kept}


def dealt(work: Work, least_sample: int, held_out: Container[int]) -> Iterator[Share]:
    for rows in _samples(work, least_sample) if least_sample else _stretches(work):
        yield Share(
            [work.sources[row] for row in rows],
            [work.labels[row] for row in rows],
            work.groups and [work.groups[row] for row in rows],
            [row in held_out for row in rows],
        )


def _stretches(work: Work) -> Iterator[list[int]]:
    rows = (row for file in _by_file(work, range(len(work.sources))) for row in file)
    return in_shares(rows, work.sources.__getitem__, images_a_share(work.sources, MOST_IMAGES))


def _samples(work: Work, least: int) -> Iterator[list[int]]:
    """Each is spread evenly over one class."""
    by_label = defaultdict(list)
    for row, label in enumerate(work.labels):
        by_label[label].append(row)
    for own in by_label.values():
        files = _by_file(work, own)
        count = min(max(len(own) // least, 1), len(files))
        yield from ([row for file in files[n::count] for row in file] for n in range(count))


def _by_file(work: Work, rows: Iterable[int]) -> list[list[int]]:
    """A table may list the regions of a file apart."""
    files = defaultdict(list)
    for row in rows:
        files[work.sources[row].whole].append(row)
    return list(files.values())
