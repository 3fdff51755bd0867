"""Images that are read on demand, and the one way from a user's input to them."""

import contextlib
import hashlib
import io
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from PIL import Image

from bayesgate.data.arrays import as_batch, dataset_elements
from bayesgate.data.decoding import check_header, decode, normalise
from bayesgate.data.folders import images_in
from bayesgate.data.foreign import (
    OpenFile,
    is_array_like,
    is_data_frame,
    is_open_file,
    is_tf_dataset,
)
from bayesgate.data.keywords import Listing, SourceKeywords, user_path
from bayesgate.data.picture import Picture
from bayesgate.data.pixels import rgb_from_array
from bayesgate.data.reading import DEFAULT, Reading
from bayesgate.data.tables import find_columns, is_table, read_rows
from bayesgate.errors import DataError, ImageError

if TYPE_CHECKING:
    import pandas as pd

_LARGE_FILE = 2**26  # Bytes.


class ImageSource(ABC):
    """One image. Its methods are thread-safe, and raise ImageError with the cause but no path."""

    __slots__ = ("path",)

    def __init__(self, path: str | None = None) -> None:
        self.path = path

    @abstractmethod
    def digest(self) -> str:
        """The SHA-256 of the content, in hex."""

    @abstractmethod
    def read(self, reading: Reading) -> Picture:
        """The pixels that a model with that reading is given."""

    def open(self, reading: Reading | None = None) -> Image.Image:
        """A new upright 8-bit RGB image to look at: the first view, by default of a new model."""
        return self.read(reading or DEFAULT).views[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.path or ''})"


class FileSource(ImageSource):
    __slots__ = ()

    def digest(self) -> str:
        with self._file() as file:
            if os.fstat(file.fileno()).st_size < _LARGE_FILE:
                return hashlib.sha256(file.read()).hexdigest()
            check_header(file)  # Refuse a whole-slide image before reading its gigabytes.
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, reading: Reading) -> Picture:
        with self._file() as file:
            return Picture((decode(file),))

    @contextlib.contextmanager
    def _file(self) -> Iterator[io.BufferedReader]:
        path = Path(str(self.path))
        try:
            if "\0" in str(path) or not stat.S_ISREG(path.stat().st_mode):
                raise ImageError("not a regular file")  # Opening a pipe would wait for ever.
            with path.open("rb") as file:
                yield file
        except FileNotFoundError as error:
            raise ImageError("no such file or folder") from error
        except OSError as error:
            raise ImageError(f"cannot read the file ({error.strerror})") from error


class BytesSource(ImageSource):
    __slots__ = ("_content",)

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self._content = content

    def digest(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    def read(self, reading: Reading) -> Picture:
        return Picture((decode(io.BytesIO(self._content)),))


class ArraySource(ImageSource):
    __slots__ = ("_values",)

    def __init__(self, values: np.ndarray) -> None:
        super().__init__()
        self._values = values

    def digest(self) -> str:
        digest = hashlib.sha256(f"{self._values.shape}{self._values.dtype.str}".encode())
        digest.update(self._values.tobytes())
        return digest.hexdigest()

    def read(self, reading: Reading) -> Picture:
        return Picture((rgb_from_array(self._values),))


class UnreadableSource(ImageSource):
    """Keeps the place of an image that is already known to be bad."""

    __slots__ = ("_reason",)

    def __init__(self, reason: str, path: str | None = None) -> None:
        super().__init__(path)
        self._reason = reason

    def digest(self) -> str:
        raise ImageError(self._reason)

    def read(self, reading: Reading) -> Picture:
        raise ImageError(self._reason)


def iter_images(
    inputs: object, reading: Reading | None = None, **keywords: Unpack[SourceKeywords]
) -> Iterator[ImageSource]:
    """The images of a path, folder, table, bytes, array, PIL image, dataset, or iterable of them.

    Lazy, and in input order. A bad file fails only when its source is read.
    """
    Listing.of_sources(keywords, reading)
    if isinstance(inputs, ImageSource):
        yield inputs
    elif isinstance(inputs, str | os.PathLike):
        yield from _from_path(user_path(inputs))
    elif isinstance(inputs, bytes | bytearray | memoryview):
        yield BytesSource(bytes(inputs))
    elif isinstance(inputs, Image.Image):
        yield _from_pil(inputs)
    elif is_open_file(inputs):
        yield _from_open_file(inputs)
    elif is_tf_dataset(inputs):
        for images, _ in dataset_elements(inputs):
            yield from iter_images(images)
    elif is_data_frame(inputs):
        yield from iter_images(frame_column(inputs, "path"))
    elif is_array_like(inputs):
        yield from iter_array(np.asarray(inputs))
    elif isinstance(inputs, Iterable) and not isinstance(inputs, Mapping):
        for item in inputs:
            # A generator, such as a camera's, may fill the same array again.
            refilled = isinstance(inputs, Iterator) and isinstance(item, np.ndarray)
            yield from iter_images(item.copy() if refilled else item)
    else:
        raise DataError(
            f"the {type(inputs).__name__} {inputs!r:.60} is no image; "
            "pass paths, folders, bytes, NumPy arrays or PIL images"
        )


def iter_array(array: np.ndarray, count: int | None = None) -> Iterator[ImageSource]:
    """The images of an array of pixels, or of paths and other objects."""
    if array.dtype.kind in "OUST":
        return iter_images(array.ravel().tolist())
    return map(ArraySource, as_batch(array, count))


def is_folder(path: str) -> bool:
    # Path.is_dir takes "" for the working folder, and raises on a name that is too long.
    return os.path.isdir(path)  # noqa: PTH112


def frame_column(frame: "pd.DataFrame", role: str) -> list[object]:
    columns = find_columns(frame.columns)
    if role not in columns:
        raise DataError(f"the DataFrame has no {role} column, only {list(frame.columns)!r:.200}")
    return frame.iloc[:, columns[role]].tolist()


def _from_path(path: str) -> Iterator[ImageSource]:
    if is_folder(path):
        yield from map(FileSource, images_in(path))
    elif is_table(path) and os.path.lexists(path):
        for row in read_rows(path, required=["path"]):
            if os.path.lexists(row.path):
                yield FileSource(row.path)
            else:
                yield UnreadableSource(f"no such file ({path}, row {row.number})", row.path)
    else:
        yield FileSource(path)


def _from_pil(image: Image.Image) -> ImageSource:
    """Read at once: the caller may close the image, or seek to its next frame."""
    try:
        return ArraySource(np.asarray(normalise(image)))
    except ImageError as error:
        return UnreadableSource(str(error))


def _from_open_file(file: OpenFile) -> ImageSource:
    if isinstance(file, io.TextIOBase):
        raise DataError("an image file must be opened in binary mode ('rb')")
    if hasattr(file, "seekable") and hasattr(file, "seek") and file.seekable():
        file.seek(0)  # A buffer that was just written stands at its end.
    return BytesSource(file.read())
