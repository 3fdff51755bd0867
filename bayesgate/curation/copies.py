"""Which images are copies of each other: fingerprints propose, and the pixels decide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from PIL import Image

from bayesgate.data.fingerprints import linked, near_pairs
from bayesgate.errors import ImageError
from bayesgate.progress import progress_bar

_SIDE = 64
_LEAST_SIDE = 8
_PIXELS_A_CELL = 3
_NOISE_LEVELS, _MOST_LEVELS = 12, 30
_MOST_PEAK = 3
_SKETCHES_KEPT = 4096


@dataclass(frozen=True)
class Copies:
    original: np.ndarray  # (images,) the first row of each image's set of copies
    lookalikes: np.ndarray  # (pairs, 2) other pictures of one fingerprint, as from a fixed camera

    @cached_property
    def has_lookalike(self) -> np.ndarray:
        """(images,) bool."""
        return np.isin(self.original, self.original[self.lookalikes])

    @classmethod
    def among(
        cls,
        digests: Sequence[str],
        fingerprints: np.ndarray,
        picture: Callable[[int], Image.Image] | None,
    ) -> Self:
        """`picture` opens a row, and is asked only for those that may be inexact copies."""
        _, first, same = np.unique(np.array(digests, "S"), return_index=True, return_inverse=True)
        distinct = np.sort(first)
        pairs = distinct[near_pairs(fingerprints[distinct])]
        confirmed = _confirmed(pairs, picture) if picture else np.zeros(len(pairs), bool)
        original = linked(len(digests), pairs[confirmed])[first[same]]
        refuted = pairs[original[pairs[:, 0]] != original[pairs[:, 1]]]
        return cls(original, refuted)


def _confirmed(pairs: np.ndarray, picture: Callable[[int], Image.Image]) -> np.ndarray:
    @lru_cache(_SKETCHES_KEPT)
    def sketch(row: int) -> tuple[Image.Image, int]:
        whole = picture(row)
        return whole.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BICUBIC), min(whole.size)

    def alike(left: int, right: int) -> bool:
        try:
            (ours, our_side), (theirs, their_side) = sketch(left), sketch(right)
        except ImageError:  # The file has gone since it was read.
            return False
        return _same_picture(ours, theirs, min(our_side, their_side))

    confirmed = np.zeros(len(pairs), bool)
    with progress_bar("comparing", len(pairs), "pair") as bar:
        for at, (left, right) in enumerate(pairs.tolist()):
            confirmed[at] = alike(left, right)
            bar.update()
    return confirmed


def _same_picture(ours: Image.Image, theirs: Image.Image, least_side: int) -> bool:
    """Compared on cells large enough that compression and resampling nearly average out.

    What they leave is spread over the picture, where a crack or a digit differs in one place.
    """
    side = int(np.clip(least_side // _PIXELS_A_CELL, _LEAST_SIDE, _SIDE))
    a, b = (np.asarray(s.resize((side, side)), int) for s in (ours, theirs))
    gaps = np.abs(a - b)
    allowed = np.clip(_MOST_PEAK * np.quantile(gaps, 0.98), _NOISE_LEVELS, _MOST_LEVELS)
    return bool(gaps.max() <= allowed)
