"""Fill the feature cache ahead of a method, so that all methods are timed on equal terms."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesgate.backbones.backbone import Backbone
from bayesgate.data.reading import DEFAULT
from bayesgate.data.sources import ImageSource
from bayesgate.distributed.devices import active_workers
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import CHUNK, Images
from experiments.record import CacheState
from experiments.timing import stopwatch

SAMPLE = 16  # images timed to foretell the rest
_USABLE_SHARE = 0.8  # of the cache, whose file also holds keys and half-empty pages


@dataclass(frozen=True)
class Backlog:
    images: int
    seconds: float


def feature_bytes(backbones: Sequence[Backbone], images: int) -> int:
    return 4 * images * sum(backbone.dimensions for backbone in backbones)


def outgrows_cache(size: int) -> bool:
    """Such features would push out all others, and then each other before they were read."""
    cache = FeatureCache.from_environment()
    return cache is not None and size > _USABLE_SHARE * cache.limit


def fill_cache(backbones: Sequence[Backbone], sources: Sequence[ImageSource]) -> CacheState:
    """Extract what is missing, and say how the cache was found."""
    cache = FeatureCache.from_environment()
    if not backbones or not (cache or active_workers()):
        return "unused"
    cold = any(_uncached(cache, backbone, sources) for backbone in backbones)
    for backbone in backbones if cold or active_workers() else ():
        # All the images, not the missing ones: workers' caches differ, and they must keep in step.
        for _ in Images(sources, cache, DEFAULT).iter_features(backbone):
            pass
    return "cold" if cold else "warm"


def backlog(backbone: Backbone, sources: Sequence[ImageSource]) -> Backlog:
    """How many images lack features, and how long they will take, judged by a few of them."""
    missing = _uncached(FeatureCache.from_environment(), backbone, sources)
    if not missing:
        return Backlog(0, 0.0)
    sample = Images(missing[:SAMPLE])
    sample.features(backbone)  # builds and traces the network
    with stopwatch() as seconds:
        sample.features(backbone)
    return Backlog(len(missing), seconds.wall * len(missing) / len(sample))


def _uncached(
    cache: FeatureCache | None, backbone: Backbone, sources: Sequence[ImageSource]
) -> list[ImageSource]:
    missing: list[ImageSource] = []
    for chunk in Images(sources).chunks(16 * CHUNK):
        digests = [source.digest() for source in chunk.sources]
        found = cache.get(backbone.key, digests) if cache else {}
        missing += [s for s, d in zip(chunk.sources, digests, strict=True) if d not in found]
    return missing
