"""One image, which is read on demand."""

import contextlib
import hashlib
import io
import os
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np
from PIL import Image

from bayesgate.data.failures import as_image_error, raise_if_shortage
from bayesgate.data.formats.decoding import check_header, decode, patient_in
from bayesgate.data.formats.photos import orientation_of, turned, values_of
from bayesgate.data.formats.pixels import check_size
from bayesgate.data.formats.raster import Raster, picture_of, remarks_on_fourth_band, taker
from bayesgate.data.old_rules.photos import read_values
from bayesgate.data.picture import Picture
from bayesgate.data.reading import DEFAULT, Reading
from bayesgate.data.regions.places import Place, named
from bayesgate.errors import BandsError, ImageError

TIFF_SUFFIXES = (".tif", ".tiff", ".svs", ".ndpi")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".webp", ".bmp", ".gif", *TIFF_SUFFIXES),
    *(".avif", ".heic", ".heif", ".hif", ".ppm", ".pgm", ".pbm", ".pnm"),
)
CLIP_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
MISSING = "no such file or folder"
LARGE_FILE = 2**26  # Bytes.
_PICTURE_SUFFIXES = IMAGE_SUFFIXES + CLIP_SUFFIXES
_FIRST_BANDS = Reading(channels=(1, 2, 3))


class ImageSource(ABC):
    """Its methods are thread-safe, and raise ImageError with the cause but no path."""

    __slots__ = ("path",)
    swept = False  # Whether it comes of going through a whole file, which nobody has named it in.

    def __init__(self, path: str | None = None) -> None:
        self.path = path

    @property
    def place(self) -> Place:
        """Where a region lies in its file, by the columns of a table. Empty for a whole image."""
        return {}

    @property
    def name(self) -> str | None:
        """For people: the path, and a region's place."""
        return named(self.path, self.place)

    @property
    def whole(self) -> "ImageSource":
        """The image or clip that a region is a part of."""
        return self

    @property
    def is_remote(self) -> bool:
        """Whether reading it waits on a store, so that several should be `pinned` at once."""
        return False

    @property
    def stated_size(self) -> int | None:
        """Its file's bytes, where that is known without opening it."""
        return None

    @abstractmethod
    def digest(self) -> str:
        """The SHA-256 of the content, in hex, whatever the reading."""

    @abstractmethod
    def read(self, reading: Reading) -> Picture:
        """The pixels that a model with that reading is given."""

    def open(self, reading: Reading | None = None) -> Image.Image:
        """A new upright 8-bit RGB image to look at: what a model sees, by default a new one."""
        try:
            return self.read(reading or DEFAULT).side_by_side()
        except BandsError:
            if reading is None:
                return self.read(_FIRST_BANDS).views[0]
            raise

    def in_surroundings(self, reading: Reading) -> Image.Image:
        """As `open`; a box or a tile is outlined within what lies around it."""
        return self.open(reading)

    def kept_open(self) -> contextlib.AbstractContextManager[None]:
        """Within it, the regions of this one's file share one decoding."""
        return contextlib.nullcontext()

    def pinned(self) -> "ImageSource":
        """The image as it is now, so that one read gives a digest and pixels that agree.

        It keeps its name. A remote one is fetched, unless it is so large that it may be refused.
        """
        return self

    def content(self) -> bytes:
        """The file, as it is stored."""
        raise ImageError("the image is no file")

    @property
    def may_name_patient(self) -> bool:
        return False

    def patient(self) -> str | None:
        """A stand-in for the id of the patient, or else the study, that a DICOM file names."""
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name or ''})"


class EncodedSource(ImageSource):
    """The bytes of an image file, wherever they lie."""

    __slots__ = ()

    @abstractmethod
    def file(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """Binary and seekable."""

    def glance(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """The same, to read a little of: a remote file is not fetched whole."""
        return self.file()

    def part(self, start: int, stop: int) -> bytes:
        with self.file() as file:
            file.seek(start)
            return file.read(stop - start)

    def size(self) -> int:
        with self.file() as file:
            return file.seek(0, io.SEEK_END)

    def digest(self) -> str:
        with self.file() as file:
            if file.seek(0, io.SEEK_END) >= LARGE_FILE:
                check_header(file)  # Refuse a whole-slide image before reading its gigabytes.
            return sha256_of(file)

    def read(self, reading: Reading) -> Picture:
        with self.file() as file:
            return decode(file, reading)

    def pinned(self) -> ImageSource:
        with self.file() as file:
            is_small = file.seek(0, io.SEEK_END) < LARGE_FILE
            file.seek(0)
            return BytesSource(file.read(), self.path) if is_small else self

    def content(self) -> bytes:
        with self.file() as file:
            return file.read()

    @property
    def may_name_patient(self) -> bool:
        """By its name, or listing a folder of photos would open each of them."""
        return not is_named_as_picture(self.path)

    def patient(self) -> str | None:
        with contextlib.suppress(ImageError), self.glance() as file:
            return patient_in(file)
        return None


class FileSource(EncodedSource):
    __slots__ = ()

    @property
    def location(self) -> str:
        return str(self.path)

    @property
    def stated_size(self) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            return os.stat(self.location).st_size  # noqa: PTH116
        return None

    def __reduce__(self) -> tuple[object, ...]:
        """Another process may have another working folder."""
        if os.path.isabs(self.location):  # noqa: PTH117
            return FileSource, (self.path,)
        return _SentFile, (self.path, sys.intern(os.getcwd()))  # noqa: PTH109

    @contextlib.contextmanager
    def file(self) -> Iterator[IO[bytes]]:
        path = self.location  # A Path would add a twentieth to the time of a small photo.
        try:
            if "\0" in path or not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
                raise ImageError("not a regular file")  # Opening a pipe would wait for ever.
            with open(path, "rb") as file:  # noqa: PTH123
                yield file
        except (FileNotFoundError, NotADirectoryError) as error:
            raise ImageError(MISSING) from error
        except UnicodeEncodeError as error:
            raise ImageError("no file can have this name") from error
        except OSError as error:
            raise_if_shortage(error)
            raise ImageError(f"cannot read the file ({error.strerror})") from error


class _SentFile(FileSource):
    __slots__ = ("_start",)

    def __init__(self, path: str, start: str) -> None:
        super().__init__(path)
        self._start = start

    @property
    def location(self) -> str:
        return os.path.join(self._start, str(self.path))  # noqa: PTH118

    def __reduce__(self) -> tuple[object, ...]:
        return _SentFile, (self.path, self._start)


class BytesSource(EncodedSource):
    __slots__ = ("_content",)

    def __init__(self, content: bytes, path: str | None = None) -> None:
        super().__init__(path)
        self._content = content

    def file(self) -> IO[bytes]:
        return io.BytesIO(self._content)


class ArraySource(ImageSource):
    """Values (height, width[, bands]). In a photo, a fourth band is known to be transparency."""

    __slots__ = ("_inverted", "_is_photo", "_values")

    def __init__(self, values: np.ndarray, inverted: bool = False, is_photo: bool = False) -> None:
        super().__init__()
        self._values, self._inverted, self._is_photo = values, inverted, is_photo

    def digest(self) -> str:
        digest = hashlib.sha256(f"{self._values.shape}{self._values.dtype.str}".encode())
        digest.update(self._values.tobytes())
        return digest.hexdigest()

    def read(self, reading: Reading) -> Picture:
        values = np.atleast_3d(self._values)
        if values.shape[2] == 4 and reading.channels is None and not self._is_photo:
            picture = read_values(values, reading, self._inverted)
            return replace(picture, remarks=remarks_on_fourth_band(values[..., 3]))
        if values.shape[2] in (1, 3, 4):
            return read_values(values, reading, self._inverted)
        return picture_of(Raster(values.shape[2], taker(values)), reading)


class UnreadableSource(ImageSource):
    """Keeps the place of an image that is already known to be bad."""

    __slots__ = ("reason",)

    def __init__(self, reason: str, path: str | None = None) -> None:
        super().__init__(path)
        self.reason = reason

    def digest(self) -> str:
        raise ImageError(self.reason)

    def read(self, reading: Reading) -> Picture:
        raise ImageError(self.reason)


def is_clip(path: str | None) -> bool:
    return (path or "").lower().endswith(CLIP_SUFFIXES)


def is_named_as_picture(path: str | None) -> bool:
    return (path or "").lower().endswith(_PICTURE_SUFFIXES)


def sha256_of(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while block := file.read(2**16):
        digest.update(block)
    return digest.hexdigest()


def source_of_pil(image: Image.Image) -> ImageSource:
    """Read at once: the caller may close the image, or seek to its next frame."""
    try:
        check_size(*image.size)
        with as_image_error(image.width * image.height):
            image.load()
            values, inverted = values_of(image)
            if (orientation := orientation_of(image)) != 1:
                values = np.asarray(
                    turned(Picture((Image.fromarray(values),)), orientation).views[0]
                )
    except ImageError as error:
        return UnreadableSource(str(error))
    return ArraySource(values, inverted, is_photo=True)
