"""Work that gives something for each image, such as its answer, on the engine in use."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from bayesgate.data.regions.undivided import Findings, all_regions, any_undivided, numbered_regions
from bayesgate.data.sources import ImageSource
from bayesgate.distributed.engine import on_ray, on_workers
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import LoadedImages
from bayesgate.model.cluster.shares import Seen, Travelling, images_a_share, in_chunks, in_shares
from bayesgate.model.state import State

R = TypeVar("R")
S = TypeVar("S", bound=Iterable[ImageSource])
# It goes through the images chunk by chunk, and gives each chunk with what it has made of it.
Work: TypeAlias = Callable[[State, S, FeatureCache | None], Iterator[tuple[LoadedImages, R]]]

_MOST_IMAGES = 256  # in a share: what an interruption loses of each worker
_IMAGES_OF_A_STREAM = 64


def streamed(
    work: Work[S, R], state: State, sources: S, cache: FeatureCache | None
) -> Iterator[tuple[LoadedImages, R]]:
    """From Ray, images come without pixels and features, and undivided ones as their regions."""
    return _from_ray(work, state, sources) if on_ray() else work(state, sources, cache)


@dataclass(frozen=True)
class _Job(Generic[R]):
    work: Work[list[ImageSource], R]
    model: Travelling

    def __call__(self, share: list[ImageSource]) -> tuple[Findings, list[tuple[list[Seen], R]]]:
        """With no cache, which `forget` could not purge on another machine."""
        found, done = list[tuple[int, ImageSource]](), list[tuple[list[Seen], R]]()
        regions = numbered_regions(share)
        # A file's regions are read while its copy is still at hand.
        for some in in_chunks(regions) if any_undivided(share) else [list(regions)]:
            found += some
            chunks = self.work(self.model.state, [region for _, region in some], None)
            done += ((list(map(Seen.of, images.held)), made) for images, made in chunks)
        return Findings.of(share, found), done


def _from_ray(
    work: Work, state: State, sources: Iterable[ImageSource]
) -> Iterator[tuple[LoadedImages, R]]:
    size = _IMAGES_OF_A_STREAM
    if isinstance(sources, Collection):
        size = images_a_share(sources, _MOST_IMAGES)
    shares = in_shares(sources, lambda source: source, size)
    for share, (findings, chunks) in on_workers(_Job(work, Travelling(state)), shares):
        findings.settle(share)
        remaining = all_regions(share)
        for seen, made in chunks:
            held = [each.held(source) for each, source in zip(seen, remaining, strict=False)]
            yield LoadedImages(held, None, state.reading), made
