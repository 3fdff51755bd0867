"""Says how long the features of many images will take, before they are computed."""

from collections.abc import Sequence
from time import perf_counter

import numpy as np

from bayesgate.backbones.backbone import Backbone
from bayesgate.distributed.devices import active_workers
from bayesgate.features.images import Images
from bayesgate.progress import announce

_LEAST_IMAGES = 100
_LEAST_SECONDS = 5
_WARM_UP = 2  # images, which pay for loading the network
_FEWEST_TIMED, _MOST_TIMED = 4, 32


def forecast(images: Images, backbones: Sequence[Backbone]) -> None:
    """Times a few images, drawn afresh so that they are cached as often as the others are.

    Their features stay in the cache, so the time is not lost.
    """
    if len(images) < _LEAST_IMAGES or active_workers():
        return
    timed = min(max(len(images) // 100 * 2, _FEWEST_TIMED), _MOST_TIMED)
    rows = np.random.default_rng().choice(len(images), _WARM_UP + timed, replace=False)
    _seconds(images.subset(rows[:_WARM_UP]), backbones)
    seconds = _seconds(images.subset(rows[_WARM_UP:]), backbones) * len(images) / timed
    if seconds >= _LEAST_SECONDS:
        announce(f"The features of {len(images):,} images will take about {_duration(seconds)}.")


def _seconds(images: Images, backbones: Sequence[Backbone]) -> float:
    start = perf_counter()
    for backbone in backbones:
        images.load().features(backbone)
    return perf_counter() - start


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{5 * round(seconds / 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"
