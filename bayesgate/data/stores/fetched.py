"""Files that take work to get, from a store or out of another file. Each is got once."""

import contextlib
import io
from abc import abstractmethod
from collections.abc import Hashable, Iterator
from typing import IO, NamedTuple

from bayesgate.data.formats.decoding import check_header
from bayesgate.data.image_source import LARGE_FILE, MISSING, EncodedSource, ImageSource
from bayesgate.data.picture import Picture
from bayesgate.data.reading import Reading
from bayesgate.data.stores import driver
from bayesgate.data.stores.addresses import with_secrets
from bayesgate.data.stores.copies import Copy, copies, read_ahead
from bayesgate.errors import ImageError

CHUNK_BYTES = 2**24
_SMALL_FILE = 2**20  # Bytes, which come about as soon as a header does.


class FetchedSource(EncodedSource):
    """It holds no bytes, so it is small, also when it is pickled."""

    __slots__ = ()

    @property
    @abstractmethod
    def version(self) -> Hashable:
        """With the path, it names the copy in any process."""

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """The content, from where it lies."""

    def copy(self) -> Copy:
        return copies().of((self.path, self.version), self.chunks)

    def file(self) -> IO[bytes]:
        return self.copy().file()

    def part(self, start: int, stop: int) -> bytes:
        return self.copy().part(start, stop)

    def size(self) -> int:
        return self.copy().size

    def pinned(self) -> ImageSource:
        return _Pinned(self.path, self.copy()) if self.size() < LARGE_FILE else self


class _Pinned(EncodedSource):
    __slots__ = ("_copy",)

    def __init__(self, path: str | None, copy: Copy) -> None:
        super().__init__(path)
        self._copy = copy

    def file(self) -> IO[bytes]:
        return self._copy.file()

    def pinned(self) -> ImageSource:
        return self


class RemoteFile(FetchedSource):
    """`visit` differs between two listings, so that the later one sees what has changed."""

    __slots__ = ("_address", "_size", "_visit")
    is_remote = True

    def __init__(self, path: str, visit: str, size: int | None = None) -> None:
        super().__init__(path)
        self._address, self._visit, self._size = with_secrets(path), visit, size

    @property
    def version(self) -> Hashable:
        return self._visit

    @property
    def stated_size(self) -> int | None:
        return self._size

    def size(self) -> int:
        """Unless a listing has told it, a small file is fetched, which takes no more requests."""
        if self._size is None:
            if len(start := self._fetch(0, LARGE_FILE)) == LARGE_FILE:
                with _as_image_error():
                    self._size = driver.look_up(self._address)["size"]
            else:
                self._size = copies().add((self.path, self._visit), [start]).size
        return int(self._size or 0)

    def chunks(self) -> Iterator[bytes]:
        content = self._fetch(0, LARGE_FILE)
        yield content
        if len(content) == LARGE_FILE:
            self._size = self._size if (self._size or 0) >= LARGE_FILE else None
            for start in range(LARGE_FILE, size := self.size(), CHUNK_BYTES):
                yield self._fetch(start, min(start + CHUNK_BYTES, size))

    def part(self, start: int, stop: int) -> bytes:
        if copy := copies().find((self.path, self._visit)):
            return copy.part(start, stop)
        content = self._fetch(start, stop) if stop > start else b""
        if len(content) > stop - start:  # A web server may know no ranges, and send it all.
            return copies().add((self.path, self._visit), [content]).part(start, stop)
        return content

    def glance(self) -> IO[bytes]:
        return self.file() if self.size() < _SMALL_FILE else read_ahead(self.part, self.size())

    def digest(self) -> str:
        self._refuse_huge()
        return super().digest()

    def read(self, reading: Reading) -> Picture:
        self._refuse_huge()
        return super().read(reading)

    def _refuse_huge(self) -> None:
        """A whole-slide image, before its gigabytes are fetched."""
        if self.size() >= LARGE_FILE:
            check_header(self.glance())

    def _fetch(self, start: int, stop: int) -> bytes:
        with _as_image_error():
            return driver.fetch(self._address, start, stop)


@contextlib.contextmanager
def _as_image_error() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise ImageError(MISSING) from error


class Container(NamedTuple):
    """An archive, shard or Parquet file, which its members share."""

    source: EncodedSource
    version: Hashable


class Member(FetchedSource):
    """The bytes from `start` to `stop` of its container."""

    __slots__ = ("_container", "_start", "_stop")

    def __init__(self, path: str, container: Container, start: int, stop: int) -> None:
        super().__init__(path)
        self._container, self._start, self._stop = container, start, stop

    @property
    def is_remote(self) -> bool:
        return self._container.source.is_remote

    @property
    def version(self) -> Hashable:
        return self._container.version

    @property
    def stated_size(self) -> int:
        return self._stop - self._start

    def size(self) -> int:
        return self.stated_size

    def chunks(self) -> Iterator[bytes]:
        for start in range(self._start, self._stop, CHUNK_BYTES):
            yield self._container.source.part(start, min(start + CHUNK_BYTES, self._stop))

    def file(self) -> IO[bytes]:
        return super().file() if self._is_costly else io.BytesIO(b"".join(self.chunks()))

    def pinned(self) -> ImageSource:
        return super().pinned() if self._is_costly else EncodedSource.pinned(self)

    @property
    def _is_costly(self) -> bool:
        return self.is_remote or self.size() >= LARGE_FILE
