"""From a box as it is written to a region of the upright, full-size image."""

import math
from collections.abc import Iterator
from functools import partial

from bayesgate.data.formats.photos import SIDEWAYS
from bayesgate.data.image_source import ImageSource, UnreadableSource, is_clip
from bayesgate.data.reading import Reading
from bayesgate.data.regions.boxes.annotations import Annotated, Box
from bayesgate.data.regions.cutting import Tiling
from bayesgate.data.regions.header import Header
from bayesgate.data.regions.places import BOX_COLUMNS, TILE_COLUMN, TIME_COLUMN, Rectangle
from bayesgate.data.regions.region import Region, UnreadableRegion, Void
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.regions.undivided import Undivided
from bayesgate.errors import DataError, ImageError

MAX_BOXES = 100_000  # in one image
_LEAST_SIDE = 2  # pixels; a click without a drag leaves a box of one
_SAME_SHAPE = 0.02


def regions_in(
    image: Annotated, source: ImageSource, reading: Reading, least_confidence: float = 0
) -> Iterator[tuple[ImageSource, Box | None]]:
    """Without crowds, which are no one object."""
    if len(image.boxes) > MAX_BOXES:
        raise DataError(f"{image.name} has {len(image.boxes):,} boxes; the limit is {MAX_BOXES:,}")
    if image.failure:
        yield (
            UnreadableSource(f"the detector has failed on it ({image.failure})", source.path),
            None,
        )
    file = SharedFile(source)
    for box in image.boxes:
        if not box.crowd and (box.confidence is None or box.confidence >= least_confidence):
            yield region_of(box, file, image.size, reading), box


def region_of(
    box: Box, file: SharedFile, drawn_at: tuple[float, ...] | None, reading: Reading
) -> ImageSource:
    """It is not placed yet, since that takes its image's size."""
    columns, words = list[str](), []
    if box.edges:
        left, top, right, bottom = box.edges
        columns += [*BOX_COLUMNS, *([TILE_COLUMN] if box.tile else [])]
        words.append(f"{right - left:.7g}x{bottom - top:.7g} at {left:.7g},{top:.7g}")
    if box.is_of_frame:
        columns.append(TIME_COLUMN)
        words.append(f"{box.time:.10g} s" if box.frame is None else f"frame {box.frame}")
    find = partial(_only_region, box._replace(record=None), drawn_at, reading)
    return Undivided(file, find, columns, ", ".join(words)) if columns else file.source


def _only_region(
    box: Box, drawn_at: tuple[float, ...] | None, reading: Reading, file: SharedFile
) -> list[Region]:
    return [_placed(box, file, drawn_at, reading)]


def _placed(
    box: Box, file: SharedFile, drawn_at: tuple[float, ...] | None, reading: Reading
) -> Region:
    time = box.time
    try:
        if isinstance(file.source, UnreadableSource):
            raise ImageError(file.source.reason)
        if is_clip(file.source.path):
            time = time if box.frame is None else file.timeline().numbered(box.frame)
            if time is None:
                raise ImageError("a box in a clip needs a time in seconds, or a frame's number")
            time = file.timeline().time_of(file.timeline().take(time))
        if box.edges is None:
            return Region(file, time=time)
        header = file.header(reading, time)
        part = Rectangle.between(_upright(box, header, drawn_at), header.size)
    except ImageError as error:
        return UnreadableRegion(str(error), file, time=time)
    if min(part.width, part.height) < _LEAST_SIDE:
        size = "{} x {}".format(*header.size)
        return Void(f"the box is empty, or outside the image of {size} pixels", file, part, time)
    if box.tile is None:
        return Region(file, part, time)
    scale = box.tile / max(part.width, part.height)
    tiling = Tiling(size=box.tile, scale=scale, mpp=header.mpp and header.mpp / scale)
    return Region(file, part, time, tiling)


def _upright(box: Box, header: Header, drawn_at: tuple[float, ...] | None) -> list[float]:
    """The size that the box was `drawn_at` tells a tool that ignored EXIF, or a resized copy."""
    assert box.edges is not None
    size = header.size
    drawn_at = drawn_at if drawn_at and min(drawn_at) > 0 else size
    left, top, right, bottom = (
        box.edges if box.relative else map(float.__truediv__, box.edges, map(float, drawn_at * 2))
    )
    if not _has_shape(drawn_at, size):
        if header.orientation in SIDEWAYS and _has_shape(drawn_at[::-1], size):
            left, top, right, bottom = top, left, bottom, right
            if header.orientation in (6, 7):
                left, right = 1 - right, 1 - left
            if header.orientation in (7, 8):
                top, bottom = 1 - bottom, 1 - top
        elif not box.relative:
            sizes = "{:g} x {:g} pixels, but the image has {} x {}".format(*drawn_at, *size)
            raise ImageError(f"its boxes were drawn on {sizes}")
    # Rounded first, so that a half stays a half, whichever way it was computed.
    shares = zip((left, top, right, bottom), size * 2, strict=True)
    return [round(share * side, 2) for share, side in shares]


def _has_shape(ours: tuple[float, ...], theirs: tuple[int, int]) -> bool:
    return math.isclose(ours[0] * theirs[1], ours[1] * theirs[0], rel_tol=_SAME_SHAPE)
