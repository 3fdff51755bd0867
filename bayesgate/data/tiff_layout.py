"""Which pages of a TIFF are the image, and where its bands lie, by the file's own tags."""

import math
import struct
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from tifffile import COMPRESSION, FILETYPE, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from bayesgate.data.pixels import MAX_VALUES, TILE_ADVICE, check_size
from bayesgate.errors import ImageError

_Page: TypeAlias = TiffPage | TiffFrame
_THUMBNAIL_SHARE = 0.25  # of the largest page's area, for a first page that no tag explains
_OLD_SUBFILE_TYPE, _OLD_REDUCED = 255, 2


class Layout:
    """Bands are counted page after page, and within a page sample after sample."""

    def __init__(self, tiff: TiffFile) -> None:
        pages = [page.aspage() for page in tiff.pages]
        self.broken_off = _is_broken_off(tiff) or _lacks_imagej_planes(tiff)
        full = [page for page in pages if not _is_aside(page)]
        below = (sub.aspage() for page in pages for sub in page.pages or ())  # as TIFF/EP has it
        full = full or [page for page in below if not _is_aside(page)] or pages
        largest = max(full, key=_area)
        self.key = largest if _area(full[0]) < _THUMBNAIL_SHARE * _area(largest) else full[0]
        self.comes_first = self.key.offset == pages[0].offset
        check_size(self.key.imagewidth, self.key.imagelength)
        alike = [p for p in full if (p.shape, p.dtype) == (self.key.shape, self.key.dtype)]
        self.other_pages = len(full) - len(alike)
        self.samples = self.key.samplesperpixel * self.key.imagedepth
        self._size = tiff.filehandle.size
        self._pages: Sequence[_Page] = alike
        self._whole: TiffPageSeries | None = None  # a series that cannot be read page by page
        self._bands_last = False
        self.planes = list(range(len(alike)))  # those that hold bands
        self.other_planes = 0  # of other depths or times
        self.named_channels = False  # whether the file says that its pages are channels
        for series in tiff.series:
            if series.keyframe.offset == self.key.offset and series.size > self.key.size:
                self._follow(series, len(alike))

    @property
    def count(self) -> int:
        if self._whole and self._bands_last:
            return self._whole.shape[-1]
        return len(self.planes) * self.samples

    @property
    def is_scrambled(self) -> bool:
        """Whether the pages are rows of an array (height, width, bands), and no pictures."""
        return self._bands_last

    def read(self, bands: Sequence[int]) -> np.ndarray:
        """(height, width, bands)."""
        if self._whole and self._bands_last:
            return self._read_whole(self._whole)[..., list(bands)]
        wanted = {self.planes[band // self.samples] for band in bands}
        _check_values(len(wanted) * self.key.size)
        if self._whole:
            stack = self._read_whole(self._whole).reshape(-1, *self.key.shape)
            planes = {plane: self._bands_of(stack[plane]) for plane in wanted}
        else:
            planes = {plane: self._bands_of(self._decoded(self._pages[plane])) for plane in wanted}
        places = (divmod(band, self.samples) for band in bands)
        return np.dstack([planes[self.planes[page]][sample] for page, sample in places])

    def _follow(self, series: TiffPageSeries, page_count: int) -> None:
        """Take the order of the pages from ImageJ's, OME's or another description."""
        axes, shape = series.axes, series.shape
        if series.kind == "shaped" and len(shape) == 3 and self.samples == 1:
            unnamed = axes == "QYX" and shape[2] < min(shape[:2])
            self._bands_last = unnamed or axes.startswith("YX")
        count = series.size // self.key.size
        if self._bands_last or len(series) < count:  # ImageJ may list only the first page.
            self._whole, self.named_channels = series, self._bands_last
            self.planes, self.broken_off = list(range(count)), False
        elif count < page_count and "C" not in axes:
            return
        elif None in (pages := list(series)):
            return  # The other planes lie in other files.
        else:
            self._pages, self.planes = [page for page in pages if page], list(range(count))
        outer = next(n for n in range(len(shape) + 1) if math.prod(shape[:n]) >= count)
        if "C" in axes[:outer] and math.prod(shape[:outer]) == count:
            first = tuple(slice(None) if axis == "C" else 0 for axis in axes[:outer])
            self.planes = np.arange(count).reshape(shape[:outer])[first].tolist()
            self.named_channels = True
            self.other_planes = max(count, page_count) // len(self.planes) - 1

    def _bands_of(self, values: np.ndarray) -> np.ndarray:
        """(bands, height, width), from one page's values."""
        whole = values.reshape(self.key.shaped)  # planes, depth, height, width, samples
        return np.moveaxis(whole, -1, 2).reshape(self.samples, *whole.shape[2:4])

    def _decoded(self, page: _Page) -> np.ndarray:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if self.key.compression != COMPRESSION.NONE and max(ends) > self._size:
            raise ValueError("the file is truncated")
        return page.asarray(maxworkers=1)

    def _read_whole(self, series: TiffPageSeries) -> np.ndarray:
        _check_values(series.size)
        return series.asarray(maxworkers=1)


def _is_aside(page: TiffPage) -> bool:
    """A thumbnail, a pyramid's level or a mask."""
    reduced = page.tags.valueof(_OLD_SUBFILE_TYPE) == _OLD_REDUCED
    return reduced or bool(page.subfiletype & (FILETYPE.REDUCEDIMAGE | FILETYPE.MASK))


def _is_broken_off(tiff: TiffFile) -> bool:
    """tifffile takes a chain of pages that leads past the file's end for a shorter chain."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize:
        return False
    return bool(struct.unpack(tiff.tiff.offsetformat, link)[0] >= tiff.filehandle.size - 8)


def _lacks_imagej_planes(tiff: TiffFile) -> bool:
    """The file holds more than one plane, but not all that ImageJ wrote end to end."""
    first, count = tiff.pages.first, (tiff.imagej_metadata or {}).get("images", 1)
    room = tiff.filehandle.size - first.dataoffsets[0]
    return bool(first.is_final and max(4096, 1.5 * first.nbytes) < room < count * first.nbytes)


def _area(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength


def _check_values(count: int) -> None:
    if count > MAX_VALUES:
        raise ImageError(f"{count:,} values are over the limit of {MAX_VALUES:,}; {TILE_ADVICE}")
