"""32 bytes that stay nearly the same when a picture is re-encoded or resized.

Models store them, so nothing in `fingerprint` may ever change. Bytes 0 to 2 are the mean colour,
byte 3 the strength of the detail (0 for a flat frame), and the other 224 bits the signs of fixed
random projections of that detail. The share of bits in which two pictures differ estimates the
angle between them (Charikar, 2002).
"""

import hashlib
from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image

SIZE = 32
_HEADER = 4
_BITS = 8 * (SIZE - _HEADER)
_WAVES = 16  # cosines along each side
_LEAST_SIDE = 96
_LUMA = np.array([0.299, 0.587, 0.114])
_FLAT_LEVELS = 8
_STEPS_AN_OCTAVE = 16

# What counts as near. These are not stored, and may change.
_COLOUR_LEVELS = 6
_MOST_BITS, _MOST_BITS_WHEN_FAINT = 16, 52  # compression rewrites much of faint detail
_FAINT, _CLEAR = 96, 144  # the strengths between which one limit passes into the other
_ORDERS = 56
_WINDOW = 4
_PARTNERS = 4
_FEW_PAIRS = 20_000  # up to which trying them all is quicker than sorting


def fingerprint(picture: Image.Image) -> bytes:
    """Of an 8-bit RGB picture."""
    across, down = (max(1, side // _LEAST_SIDE) for side in picture.size)
    pixels = np.asarray(picture.reduce((across, down)), float)
    rows, columns = _cosines(picture.height, down), _cosines(picture.width, across)
    colour = np.rint(columns[0] @ np.tensordot(rows[0], pixels, 1))
    grey = pixels @ _LUMA
    grey -= grey.mean()
    if np.abs(grey).max() <= _FLAT_LEVELS:
        return bytes(colour.astype("uint8")).ljust(SIZE, b"\0")
    # Weighted by frequency, or the outline that all leaves share would decide every bit.
    detail = (rows @ grey @ columns.T * np.hypot(*np.indices((_WAVES, _WAVES)))).ravel()
    strength = np.clip(_STEPS_AN_OCTAVE * np.log2(1 + 4 * np.linalg.norm(detail)), 1, 255)
    header = np.append(colour, strength).astype("uint8")
    return header.tobytes() + np.packbits(_planes() @ detail > 0).tobytes()


def is_flat(fingerprints: bytes | np.ndarray) -> np.ndarray:
    """Whether a picture shows nothing but one colour: of one fingerprint, or of each row."""
    if isinstance(fingerprints, bytes):
        fingerprints = np.frombuffer(fingerprints, "uint8")
    return fingerprints[..., _HEADER - 1] == 0


def near_pairs(a: np.ndarray, b: np.ndarray | None = None) -> np.ndarray:
    """(pairs, 2): rows of `a` that look like a later row of `a`, or like a row of `b`.

    Both are (pictures, 32) uint8. Many copies of one picture need not give all their pairs: within
    `a` enough to link them, and with `b` a few for each row of `a`. Flat frames are in no pair,
    since nothing tells one from another.
    """
    left = np.flatnonzero(~is_flat(a))
    right = left if b is None else np.flatnonzero(~is_flat(b))
    if not len(left) or not len(right):
        return np.empty((0, 2), int)
    if len(left) * len(right) <= _FEW_PAIRS:
        ours, theirs = np.repeat(left, len(right)), np.tile(right, len(left))
        near = _near(a[ours], (a if b is None else b)[theirs])
        return np.column_stack([ours, theirs])[near & ((ours < theirs) | (b is not None))]
    pairs = _within(a.take(left, 0)) if b is None else _between(a.take(left, 0), b.take(right, 0))
    return np.column_stack([left[pairs[:, 0]], right[pairs[:, 1]]])


def linked(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` rows, the first row to which a chain of `pairs` leads."""
    first = np.arange(count)
    while len(pairs := pairs[first[pairs[:, 0]] != first[pairs[:, 1]]]):
        ends = first[pairs]
        np.minimum.at(first, ends.max(axis=1), ends.min(axis=1))
        while (first != (onward := first[first])).any():
            first = onward
    return first


def _within(prints: np.ndarray) -> np.ndarray:
    pairs = np.empty((0, 2), int)
    first, partners = np.arange(len(prints)), np.zeros(len(prints), int)
    for keys in _sort_keys(prints):
        order = np.argsort(keys, kind="stable")
        ranked = prints[order]
        at = [np.flatnonzero(_near(ranked[:-gap], ranked[gap:])) for gap in range(1, _WINDOW + 1)]
        found = np.vstack([order[np.add.outer(rows, [0, gap])] for gap, rows in enumerate(at, 1)])
        apart = first[found[:, 0]] != first[found[:, 1]]
        if len(found := found[apart | (partners[found].min(axis=1) < _PARTNERS)]):
            pairs = _distinct(np.vstack([pairs, np.sort(found, axis=1)]))
            first = linked(len(prints), first[found])[first]
            partners = np.bincount(pairs.ravel(), minlength=len(prints))
    return pairs


def _between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    pairs = np.empty((0, 2), int)
    for ours, theirs in zip(_sort_keys(a), _sort_keys(b), strict=True):
        rows = np.flatnonzero(np.bincount(pairs[:, 0], minlength=len(a)) < _PARTNERS)
        order = np.argsort(theirs)
        places, prints = np.searchsorted(theirs[order], ours[rows]), a[rows]
        found = [pairs]
        for gap in range(-_WINDOW, _WINDOW):
            others = order[(places + gap) % len(b)]
            found.append(np.column_stack([rows, others])[_near(prints, b[others])])
        pairs = _distinct(np.vstack(found))
    return pairs


def _sort_keys(prints: np.ndarray) -> Iterator[np.ndarray]:
    """Eight bytes of each, chosen anew each time. Copies are neighbours in some of these orders."""
    count = SIZE - _HEADER
    for turn in range(_ORDERS):
        chosen = (turn + (1, 3)[turn // count] * np.arange(8)) % count
        yield prints.take(_HEADER + chosen, axis=1).view(">u8")[:, 0].astype("uint64")


def _near(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row."""
    words = np.bitwise_count((a ^ b).view("uint32")).T[1:]
    bits = sum(words, start=np.zeros(len(a), "uint8"))
    near = bits <= _MOST_BITS_WHEN_FAINT
    ours, theirs = a[near, :_HEADER].astype(int), b[near, :_HEADER].astype(int)
    strength = np.maximum(ours[:, -1], theirs[:, -1])
    most = np.interp(strength, [_FAINT, _CLEAR], [_MOST_BITS_WHEN_FAINT, _MOST_BITS])
    gaps = np.abs(ours - theirs)
    alike = (gaps[:, :-1].max(axis=1) <= _COLOUR_LEVELS) & (gaps[:, -1] <= most / 4)
    near[near] = alike & (bits[near] <= most)
    return near


def _distinct(pairs: np.ndarray) -> np.ndarray:
    return np.column_stack(np.divmod(np.unique(pairs[:, 0] << 32 | pairs[:, 1]), 1 << 32))


def _cosines(side: int, step: int) -> np.ndarray:
    """(waves, cells): each cosine's integral over cells of `step` pixels, on a side of length 1.

    Integrals, unlike samples, mean the same at every size.
    """
    edges = np.minimum(np.arange(0, side + step, step), side) / side
    waves = np.pi * np.arange(1, _WAVES)[:, None]
    return np.diff(np.vstack([edges, np.sqrt(2) * np.sin(waves * edges) / waves]))


@cache
def _planes() -> np.ndarray:
    """From a hash, since a library's generator may change."""
    stream = hashlib.shake_128(b"bayesgate fingerprints").digest(_BITS * _WAVES**2)
    return np.frombuffer(stream, "uint8").reshape(_BITS, -1) - 127.5
