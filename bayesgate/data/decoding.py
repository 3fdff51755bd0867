"""From an image file's bytes, whatever its name, to one upright 8-bit RGB picture."""

import contextlib
import logging
from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)
from PIL.ExifTags import Base as Tag

from bayesgate.data.pixels import (
    TILE_ADVICE,
    check_size,
    check_values,
    rgb_from_array,
    rgb_on_white,
)
from bayesgate.errors import ImageError

FORMAT_NAMES = "JPEG, PNG, TIFF, WebP, BMP, GIF, AVIF or HEIC"

# The readers are called directly. Image.open would try every format that Pillow knows, and its
# pixel limit, which stops 200-megapixel photos, can be raised only for the whole process.
_READERS = (
    JpegImagePlugin.JpegImageFile,
    PngImagePlugin.PngImageFile,
    TiffImagePlugin.TiffImageFile,
    WebPImagePlugin.WebPImageFile,
    BmpImagePlugin.BmpImageFile,
    GifImagePlugin.GifImageFile,
    AvifImagePlugin.AvifImageFile,
)
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_HALVE_JPEG_ABOVE = 80_000_000  # Pixels. A 200-megapixel photo then takes 200 MB, not 800.
_PNG_BIT_DEPTH_AT = 24
_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# libpng remarks on every interlaced file; without a handler, Python prints that to standard error.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def decode(file: IO[bytes]) -> Image.Image:
    """The first frame of a seekable binary file."""
    with _as_image_error():
        image = _read_header(file)
        check_size(*image.size)
        if image.format == "JPEG" and image.width * image.height > _HALVE_JPEG_ABOVE:
            image.draft(None, (image.width // 2, image.height // 2))
        if (values := _values_that_pillow_would_cut(image, file)) is not None:
            return _upright(rgb_from_array(values), image)
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            # Pillow applies its own, lower limit only where it has to find the memory itself.
            image.im = Image.new(image.mode, _stored_size(image.tag_v2)).im
        return _upright(_rgb(image), image)


def normalise(image: Image.Image) -> Image.Image:
    """An upright RGB copy of a caller's image."""
    with _as_image_error():
        check_size(*image.size)
        return _upright(_rgb(image), image)


def check_header(file: IO[bytes]) -> None:
    """Refuse a file of another format, or with too many pixels, without decoding it."""
    with _as_image_error():
        check_size(*_read_header(file).size)


def has_image_header(file: IO[bytes]) -> bool:
    try:
        with _as_image_error():
            _read_header(file)
    except ImageError:
        return False
    return True


@contextlib.contextmanager
def _as_image_error() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except (Image.DecompressionBombError, MemoryError) as error:
        raise ImageError(f"the image is too large to decode; {TILE_ADVICE}") from error
    except Exception as error:  # Decoders fail on damaged files with exceptions of every type.
        reason = " ".join(str(error).split()) or type(error).__name__
        raise ImageError(f"the image is damaged or cannot be decoded ({reason})") from error


def _read_header(file: IO[bytes]) -> Image.Image:
    start = file.read(16)
    if not start:
        raise ImageError("the file is empty")
    for reader in _READERS:
        _, accepts = Image.OPEN[str(reader.format)]
        if accepts and accepts(start) is True:
            file.seek(0)
            try:
                return reader(file)
            except SyntaxError:
                if reader is TiffImagePlugin.TiffImageFile:
                    _check_tiff_size(file, start)
                if start[8:12] not in _HEIF_BRANDS:  # AVIF and HEIC share two brands.
                    raise
    if start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS:
        from pillow_heif import HeifImageFile

        file.seek(0)
        return HeifImageFile(file)
    raise ImageError(f"not a {FORMAT_NAMES} image")


def _check_tiff_size(file: IO[bytes], start: bytes) -> None:
    """A slide in a scanner's own compression should be told to tile, not that it is damaged."""
    is_big_tiff = start[2] == 43
    tags = TiffImagePlugin.ImageFileDirectory_v2(start[: 16 if is_big_tiff else 8])
    file.seek(tags.next)
    tags.load(file)
    if Tag.ImageWidth in tags and Tag.ImageLength in tags:
        check_size(*_stored_size(tags))


def _stored_size(tags: TiffImagePlugin.ImageFileDirectory_v2) -> tuple[int, int]:
    return tags[Tag.ImageWidth], tags[Tag.ImageLength]


def _values_that_pillow_would_cut(image: Image.Image, file: IO[bytes]) -> np.ndarray | None:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit pictures black."""
    if image.format == "PNG":
        file.seek(_PNG_BIT_DEPTH_AT)
        if file.read(1) != bytes([16]):
            return None
    elif not _is_16_bit_rgb_tiff(image):
        return None
    import imagecodecs

    file.seek(0)
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return imagecodecs.png_decode(file.read())
    values = imagecodecs.tiff_decode(file.read(), index=0)
    if image.tag_v2.get(Tag.PlanarConfiguration) == 2:
        values = np.moveaxis(values, 0, -1)
    return values[..., : len(image.mode)]


def _is_16_bit_rgb_tiff(image: Image.Image) -> bool:
    return (
        isinstance(image, TiffImagePlugin.TiffImageFile)
        and image.mode in ("RGB", "RGBA")
        and 16 in image.tag_v2.get(Tag.BitsPerSample, ())
        and 1 not in image.tag_v2.get(Tag.ExtraSamples, ())  # Pillow undoes premultiplied alpha.
    )


def _rgb(image: Image.Image) -> Image.Image:
    image.load()
    if not image.mode.startswith(("I", "F")):
        return rgb_on_white(image)
    values = np.asarray(image)
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < 2**16:
        values = values.astype(np.uint16)
    check_values(values)
    rgb = rgb_from_array(values)
    # Pillow inverts a white-is-zero TIFF only up to 8 bits.
    tags = image.tag_v2 if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    white_is_zero = tags.get(Tag.PhotometricInterpretation) == 0
    return rgb.point(lambda level: 255 - level) if white_is_zero else rgb


def _upright(rgb: Image.Image, original: Image.Image) -> Image.Image:
    try:
        turn = _TURN_UPRIGHT.get(original.getexif().get(Tag.Orientation, 1))
    except Exception:  # Damaged metadata does not spoil a picture.
        turn = None
    if turn is not None:
        rgb = rgb.transpose(turn)
    elif rgb is original:
        rgb = rgb.copy()  # Free of the file, and of its later frames.
    rgb.info = {}  # Or the orientation would be applied again to a picture that is passed back.
    return rgb
