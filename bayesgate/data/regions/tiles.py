"""The grid of tiles over an image, and which of them show anything."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median_high
from typing import Self

import numpy as np
from PIL import Image

from bayesgate.data.image_source import TIFF_SUFFIXES, ImageSource, is_named_as_picture
from bayesgate.data.reading import Reading
from bayesgate.data.regions.canvas import header_of
from bayesgate.data.regions.cutting import DEFAULT_TILE, LARGEST_SCALE, Cutting, Tiling
from bayesgate.data.regions.header import Header
from bayesgate.data.regions.places import Rectangle
from bayesgate.data.regions.region import Region, UnreadableRegion
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.stores.headers import looked_up
from bayesgate.errors import ImageError

MAX_TILES = 5_000_000  # in one image's grid, empty ones included

# Emptiness is judged on a tile's cells; docs/results/regions.md has the measurements.
_CELLS = 32  # a side
_STANDS_OUT, _STANDS_OUT_OF_DARK = 16, 4  # levels from the tile's median
_SPECK = 3  # cells
_DARKEST_GLASS, _MOST_TINT, _BRIGHTEST_DARK = 200, 24, 16
_CODEC_NOISE = 2  # levels
_TILES_A_BAND = 64


@dataclass(frozen=True)
class Grid:
    """The last row and column move inwards, so that all tiles are whole and cover the image."""

    file: SharedFile
    header: Header
    tiling: Tiling
    side: int  # in the file's pixels, like `step`
    step: int

    @classmethod
    def over(cls, file: SharedFile, cutting: Cutting, reading: Reading) -> Self:
        """Whatever the keywords leave open is as the model has learned it."""
        header, kept = file.header(reading), cutting.kept()
        size = cutting.tiles or (kept.size if kept else DEFAULT_TILE)
        scale, mpp = cutting.scale, cutting.mpp
        if kept and not (scale or mpp):
            scale, mpp = kept.scale, kept.mpp
        if mpp and not header.mpp:
            raise ImageError(
                f"the file does not state its resolution, so tiles of {mpp:.4g} microns a pixel "
                "cannot be cut; give `scale`, its own microns a pixel divided by that"
            )
        scale = header.mpp / mpp if mpp and header.mpp else scale or 1
        if scale > LARGEST_SCALE:
            raise ImageError(
                f"its pixels are {scale:.3g} times as wide as those of the tiles, at {mpp:.4g} "
                "microns; if the resolution that it states is wrong, give `scale`"
            )
        tiling = Tiling(size=size, scale=scale, mpp=mpp or (header.mpp and header.mpp / scale))
        side, step = (max(round(n / scale), 1) for n in (size, cutting.stride or size))
        return cls(file, header, tiling, side, step)

    def rows(self) -> Iterator[list[Rectangle]]:
        (width, height), side = self.header.size, self.side
        across, down = (range(0, length - side, self.step) for length in self.header.size)
        if (count := (len(across) + 1) * (len(down) + 1)) > MAX_TILES:
            raise ImageError(
                f"{count:,} tiles are over the limit of {MAX_TILES:,}; raise `tiles` or `stride`, "
                "or lower `scale`"
            )
        lefts, tops = [*across, max(width - side, 0)], [*down, max(height - side, 0)]
        size = min(side, width), min(side, height)
        return ([Rectangle(x, y, *size) for x in lefts] for y in tops)

    def filled(self, row: Sequence[Rectangle], reading: Reading) -> Iterator[Region]:
        """Those of a row's tiles that are not empty. A pyramid's coarse level rules most out."""
        header, span = self.header, _TILES_A_BAND * self.side
        if reading.keeps_even_tiles and not (header.in_parts or header.mpp or header.georeference):
            yield from (Region(self.file, part, tiling=self.tiling, swept=True) for part in row)
            return
        for _, some in itertools.groupby(row, lambda part: part.x // span):
            parts = list(some)
            for part in self._not_empty(parts, reading):
                tile = Region(self.file, part, tiling=self.tiling, swept=True)
                try:  # Compression smears a neighbour's edge over the coarse level.
                    if not self._is_empty(tile.read(reading).views):
                        yield tile
                except ImageError as error:
                    yield UnreadableRegion(str(error), self.file, part)

    def _not_empty(self, parts: list[Rectangle], reading: Reading) -> list[Rectangle]:
        first, factor = parts[0], _CELLS / parts[0].width
        band = first._replace(width=parts[-1].x + first.width - first.x)
        with self.file.canvas(reading) as canvas:
            try:
                size = round(band.width * factor), _CELLS
                views = canvas.read(band, size, Image.Resampling.BOX).views
            except ImageError:  # Each tile will tell whether the damage lies in it.
                return parts
        lefts = (min(round((part.x - first.x) * factor), size[0] - _CELLS) for part in parts)
        cells = ([view.crop((x, 0, x + _CELLS, _CELLS)) for view in views] for x in lefts)
        return [part for part, own in zip(parts, cells, strict=True) if not self._is_empty(own)]

    def _is_empty(self, views: Iterable[Image.Image]) -> bool:
        return all(is_empty(view, self.header.georeference is not None) for view in views)


def at_one_resolution(cutting: Cutting, files: Iterable[ImageSource]) -> Cutting:
    """For a model's first tiles: the median of the files' own, unless a keyword says another."""
    if cutting.scale or cutting.mpp or any(cutting.learned):
        return cutting
    tiffs = [each for each in files if not each.place and _may_be_tiff(each.path)]
    stated = [*filter(None, looked_up(_stated_mpp, tiffs))]
    return replace(cutting, mpp=median_high(stated)) if stated else cutting


def _may_be_tiff(path: str | None) -> bool:
    return (path or "").lower().endswith(TIFF_SUFFIXES) or not is_named_as_picture(path)


def _stated_mpp(source: ImageSource) -> float | None:
    with suppress(ImageError):
        header = header_of(source, whole=False)
        return header and header.mpp
    return None


def is_empty(tile: Image.Image, on_the_ground: bool = False) -> bool:
    """Even and white or black, but for a speck. On the ground, snow and water are not empty."""
    cells = tile.resize((_CELLS, _CELLS), Image.Resampling.BOX)
    lows, highs = zip(*(band.getextrema() for band in cells.split()), strict=True)
    if max(highs) <= _CODEC_NOISE or min(lows) >= 255 - _CODEC_NOISE:
        return True
    if on_the_ground:
        return False
    bands = np.asarray(cells, np.int16).reshape(-1, 3).T.copy()
    usual = np.partition(bands, _CELLS**2 // 2)[:, _CELLS**2 // 2]
    is_glass = usual.min() >= _DARKEST_GLASS and np.ptp(usual) <= _MOST_TINT
    if not (is_glass or usual.max() <= _BRIGHTEST_DARK):
        return False
    least = _STANDS_OUT if is_glass else _STANDS_OUT_OF_DARK
    return bool((np.abs(bands - usual[:, None]) > least).any(axis=0).sum() <= _SPECK)


def tiling_of(sources: Iterable[ImageSource]) -> Tiling | None:
    """The commonest, if most of the images are tiles."""
    counts = Counter(source.tiling if isinstance(source, Region) else None for source in sources)
    whole = counts.pop(None, 0)
    return counts.most_common(1)[0][0] if counts.total() > whole else None
