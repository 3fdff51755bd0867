"""Which images are copies of each other: fingerprints propose, and the pixels decide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from PIL import Image

from bayesgate.data.fingerprints import linked, near_pairs
from bayesgate.errors import ImageError
from bayesgate.progress import progress_bar

_SIDE = 64
_LEAST_SIDE = 8
_PIXELS_A_CELL = 3
_MOST_LEVELS = 24
_SKETCHES_KEPT = 4096


@dataclass(frozen=True)
class Copies:
    original: np.ndarray  # (images,) the first row of each image's set of copies
    # (images,) whether an image shares its fingerprint with another picture, as from a fixed camera
    has_lookalike: np.ndarray

    @classmethod
    def among(
        cls, digests: Sequence[str], fingerprints: np.ndarray, picture: Callable[[int], Image.Image]
    ) -> Self:
        """`picture` opens a row, and is asked only for those that may be inexact copies."""
        _, first, same = np.unique(np.array(digests, "S"), return_index=True, return_inverse=True)
        distinct = np.sort(first)
        pairs = distinct[near_pairs(fingerprints[distinct])]
        confirmed = _confirmed(pairs, picture)
        original = linked(len(digests), pairs[confirmed])[first[same]]
        refuted = pairs[original[pairs[:, 0]] != original[pairs[:, 1]]]
        return cls(original, np.isin(original, original[refuted]))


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
        return largest_gap(ours, theirs, min(our_side, their_side)) <= _MOST_LEVELS

    confirmed = np.zeros(len(pairs), bool)
    with progress_bar("comparing", len(pairs), "pair") as bar:
        for at, (left, right) in enumerate(pairs.tolist()):
            confirmed[at] = alike(left, right)
            bar.update()
    return confirmed


def largest_gap(ours: Image.Image, theirs: Image.Image, least_side: int) -> float:
    """In grey levels, on cells large enough that compression and resampling average out."""
    side = int(np.clip(least_side // _PIXELS_A_CELL, _LEAST_SIDE, _SIDE))
    a, b = (
        np.asarray(s.resize((side, side), Image.Resampling.BICUBIC), int) for s in (ours, theirs)
    )
    return float(np.abs(a - b).max())
