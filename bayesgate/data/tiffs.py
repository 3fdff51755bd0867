"""TIFF files, as microscopes, satellites and scanners write them."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import IO

import numpy as np
from PIL import TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

from bayesgate.data.failures import as_image_error
from bayesgate.data.photos import read_photo, turned, values_of
from bayesgate.data.picture import Picture
from bayesgate.data.raster import Raster, picture_of, remarks_on_bands
from bayesgate.data.reading import DEFAULT, FORMAT_1, Reading
from bayesgate.data.tiff_layout import Layout
from bayesgate.errors import ImageError

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)
_ORIENTATION, _GDAL_NO_DATA = 274, 42113
_KEPT_READING = "the model is of format 1, and keeps its reading: a new one would"


def check_tiff_header(file: IO[bytes]) -> None:
    with as_image_error(), _opened(file) as tiff:
        Layout(tiff)


def read_tiff(file: IO[bytes], reading: Reading) -> Picture:
    with contextlib.ExitStack() as stack:
        try:
            with as_image_error():
                layout = Layout(stack.enter_context(_opened(file)))
        except ImageError:
            if reading.channels is None and (picture := _by_pillow(file, reading)):
                remark = "some tags are damaged, so only the first page was read, as grey or RGB"
                return replace(picture, remarks=(remark,))
            raise
        if reading == FORMAT_1 and (picture := _by_pillow(file, reading)):
            return replace(picture, remarks=_remarks_of_format_1(layout))
        if layout.broken_off and reading.channels is not None:
            raise ImageError("the image is damaged: the file ends before its last page")
        with as_image_error(layout.key.size):
            picture = _picture(file, layout, DEFAULT if reading == FORMAT_1 else reading)
        return replace(picture, remarks=picture.remarks + _remarks_on_pages(layout))


def _opened(file: IO[bytes]) -> TiffFile:
    file.seek(0)
    # An OME description names other files, which are not ours to open.
    return TiffFile(file, name="image.tif", _multifile=False)


def _picture(file: IO[bytes], layout: Layout, reading: Reading) -> Picture:
    key = layout.key
    ordinary = layout.comes_first and key.bitspersample <= 8 and key.sampleformat == 1
    ordinary &= layout.samples <= 4 and not (key.parent.is_bigtiff and key.parent.byteorder == ">")
    usual = _by_pillow(file, reading) if ordinary and reading == DEFAULT else None
    if usual and layout.count == _colours(layout):
        return usual
    if not _holds_bands(layout):
        return _converted(file, layout, reading)
    alpha = _has_alpha(layout)
    raster = Raster(
        layout.count,
        lambda bands: _values(layout, bands),
        shown=_shown(file, layout) if reading.channels is None else None,
        alpha=alpha,
        premultiplied=alpha and key.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA,
        inverted=key.photometric == PHOTOMETRIC.MINISWHITE,
    )
    picture = turned(picture_of(raster, reading), key.tags.valueof(_ORIENTATION, 1))
    same = usual and usual.as_format_1 and usual.views[0].tobytes() == picture.views[0].tobytes()
    return replace(picture, as_format_1=bool(same))


def _by_pillow(file: IO[bytes], reading: Reading) -> Picture | None:
    try:
        return read_photo(file, reading)
    except ImageError:
        return None


def _colours(layout: Layout) -> int:
    """How many of a page's samples make its colour."""
    if layout.key.photometric in (*_GREY, PHOTOMETRIC.PALETTE):
        return 1
    return min(layout.samples, 4 if layout.key.photometric == PHOTOMETRIC.SEPARATED else 3)


def _has_alpha(layout: Layout) -> bool:
    key = layout.key
    return layout.samples == _colours(layout) + 1 and any(e in _ALPHA for e in key.extrasamples)


def _holds_bands(layout: Layout) -> bool:
    """Whether tifffile's values are grey or RGB. A channel's palette only tints it for display."""
    key = layout.key
    return (
        key.photometric in (*_GREY, PHOTOMETRIC.RGB)
        or (key.photometric == PHOTOMETRIC.YCBCR and key.compression in _JPEG)
        or (key.photometric == PHOTOMETRIC.PALETTE and layout.named_channels)
    )


def _converted(file: IO[bytes], layout: Layout, reading: Reading) -> Picture:
    """A palette, CMYK or another colour space, as RGB."""
    key = layout.key
    if key.photometric == PHOTOMETRIC.PALETTE and key.colormap is not None:
        colours = key.colormap >> 8 if key.colormap.max() > 255 else key.colormap
        values = colours.T.astype(np.uint8)[layout.read([0])[..., 0].astype(int)]
        orientation = key.tags.valueof(_ORIENTATION, 1)
    elif key.is_subifd:
        raise ImageError("the picture is neither grey nor RGB; convert camera raw to TIFF or JPEG")
    else:
        file.seek(0)
        image = TiffImagePlugin.TiffImageFile(file)
        image.seek(key.index)
        (values, _), orientation = values_of(image), 1  # Pillow has turned it.
    picture = turned(picture_of(Raster.of_colours(values), reading), orientation)
    unread = len(layout.planes) - 1
    remark = f"{unread} more page(s) were left out; save each as a file of its own, or as grey"
    return replace(picture, remarks=(remark,) * bool(unread))


def _shown(file: IO[bytes], layout: Layout) -> int | None:
    """How many bands are used where none are chosen: what format 1 could read is not refused."""
    colours, paged = _colours(layout), len(layout.planes) > 1
    if _has_alpha(layout) or (colours == 3 and layout.samples <= 4):
        return colours
    if layout.count <= 3 and (layout.named_channels or not paged):
        return layout.count
    if layout.is_scrambled:
        return 3
    return colours if layout.samples == 1 or _by_pillow(file, FORMAT_1) else None


def _values(layout: Layout, bands: Sequence[int]) -> np.ndarray:
    values, key = layout.read(bands), layout.key
    if 1 < key.bitspersample < 8:
        return np.rint(values * (255 / (2**key.bitspersample - 1))).astype(np.uint8)
    if _GDAL_NO_DATA in key.tags and values.dtype != np.uint8:
        return np.where(values == key.nodata, np.float32("nan"), values)
    return values


def _remarks_on_pages(layout: Layout) -> tuple[str, ...]:
    remarks = {
        "only the first depth or time of the stack was used; save the planes that matter, or "
        "their projection, as files of their own": layout.other_planes,
        "pages of another size or type were left out; save those that matter as files of their "
        "own": layout.other_pages,
        "the file ends before its last page, so bands may be missing": layout.broken_off,
    }
    return tuple(remark for remark, applies in remarks.items() if applies)


def _remarks_of_format_1(layout: Layout) -> tuple[str, ...]:
    key = layout.key
    if not layout.comes_first:
        return (f"a thumbnail was taken for the image; {_KEPT_READING} take the image",)
    swapped = key.parent.byteorder == ">" and key.compression != 1 and key.sampleformat != 1
    if layout.is_scrambled or (swapped and key.bitspersample > 8):
        return (f"the values were put in a wrong order; {_KEPT_READING} read them rightly",)
    remarks = remarks_on_bands(layout.count, _colours(layout), _has_alpha(layout))
    return tuple(f"{remark} (in a new model)" for remark in remarks) + _remarks_on_pages(layout)
