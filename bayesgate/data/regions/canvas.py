"""An image from which rectangles are read."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import IO, Protocol

from PIL import Image
from PIL.ExifTags import Base as Tag

from bayesgate.data.failures import as_image_error
from bayesgate.data.formats.decoding import format_of
from bayesgate.data.formats.photos import orientation_of, read_header, read_photo
from bayesgate.data.image_source import EncodedSource, ImageSource
from bayesgate.data.picture import Picture
from bayesgate.data.reading import Reading
from bayesgate.data.regions.header import Header
from bayesgate.data.regions.places import Rectangle
from bayesgate.errors import ImageError

_PNG_END = 2**16  # bytes


class Canvas(Protocol):
    """One thread uses it at a time."""

    size: tuple[int, int]

    def read(
        self,
        part: Rectangle,
        size: tuple[int, int] | None = None,
        resampling: Image.Resampling = Image.Resampling.BICUBIC,
    ) -> Picture:
        """At that `size`, by default its own."""


class DecodedCanvas:
    def __init__(self, picture: Picture) -> None:
        self.picture, self.size = picture, picture.views[0].size

    def read(
        self,
        part: Rectangle,
        size: tuple[int, int] | None = None,
        resampling: Image.Resampling = Image.Resampling.BICUBIC,
    ) -> Picture:
        size = size or (part.width, part.height)
        is_huge = part.width * part.height > (Image.MAX_IMAGE_PIXELS or math.inf)  # for `crop`
        if is_huge or (part.width, part.height) == self.size:
            views = (view.resize(size, resampling, part.edges) for view in self.picture.views)
        else:
            views = (view.crop(part.edges).resize(size, resampling) for view in self.picture.views)
        return replace(self.picture, views=tuple(views))


def header_of(source: ImageSource, whole: bool = True) -> Header | None:
    """None where only decoding tells. A remote file is fetched `whole` if more will be read."""
    if not isinstance(source, EncodedSource):
        return None
    with source.file() if whole else source.glance() as file, as_image_error():
        match format_of(file):
            case "tiff":
                from bayesgate.data.regions.tiff_canvas import tiff_header

                return tiff_header(file)
            case "other":
                image = read_header(file)
                return Header.of_stored(*image.size, _orientation(image, file))
    return None


def canvas_of(source: ImageSource, header: Header | None, reading: Reading) -> Canvas:
    if header is None or not isinstance(source, EncodedSource):
        return DecodedCanvas(source.read(reading))
    if header.in_parts:
        from bayesgate.data.regions.tiff_canvas import TiffCanvas

        return TiffCanvas(source, reading)
    with source.file() as file:
        is_photo = format_of(file) == "other"
        picture = read_photo(file, reading, full_size=True) if is_photo else source.read(reading)
    if picture.views[0].size != header.size:
        raise ImageError("the picture has another size than its header says; save it again")
    return DecodedCanvas(picture)


def _orientation(image: Image.Image, file: IO[bytes]) -> int:
    """Pillow decodes a PNG to look for EXIF behind its pixels, so ask only if there is some."""
    if image.format == "PNG" and not {"exif", "Raw profile type exif"} & image.info.keys():
        file.seek(max(file.seek(0, 2) - _PNG_END, 0))
        if b"eXIf" not in file.read():
            return int(Image.Image.getexif(image).get(Tag.Orientation, 1))
    return orientation_of(image)
