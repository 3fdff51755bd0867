"""What the regions of one file share, so that it is hashed once and decoded once."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bayesgate.data.image_source import EncodedSource, FileSource, ImageSource, sha256_of
from bayesgate.data.reading import Reading
from bayesgate.data.regions.canvas import Canvas, canvas_of, header_of
from bayesgate.data.regions.header import Header
from bayesgate.errors import ImageError

if TYPE_CHECKING:
    from bayesgate.data.regions.clips import Timeline

T = TypeVar("T")

_LEFT_OPEN = 2  # files that nobody is reading: a chunk may end within one, in each of two threads
_idle = weakref.WeakKeyDictionary["SharedFile", None]()  # those files, the oldest first
_idle_lock = threading.Lock()


class SharedFile:
    """Thread-safe. A failure is remembered like a result, until the file changes."""

    __slots__ = ("__weakref__", "_known", "_lock", "_opened", "_readers", "_version", "source")

    def __init__(self, source: ImageSource) -> None:
        self.source = source
        self._lock = threading.RLock()
        self._known: dict[Hashable, Any] = {}
        self._opened: dict[Hashable, Any] = {}
        self._readers = 0
        self._version: Hashable = None

    def __reduce__(self) -> tuple[object, ...]:
        return SharedFile, (self.source,)

    def fetch_if_small(self) -> None:
        with self._lock, contextlib.suppress(ImageError):
            self.source.pinned()

    def fetch(self) -> None:
        """A failure shows when a region is read."""
        if self.source.is_remote and isinstance(self.source, EncodedSource):
            with contextlib.suppress(ImageError), self.source.file():
                pass

    def digest(self) -> str:
        def hashed() -> str:
            if not isinstance(self.source, EncodedSource):
                return self.source.digest()
            with self.source.file() as file:
                return sha256_of(file)

        return self._once(self._known, "digest", hashed)

    @property
    def known_digest(self) -> str | None:
        return digest if isinstance(digest := self._known.get("digest"), str) else None

    def take_digest(self, digest: str) -> None:
        """From another process, which has hashed the file."""
        self._once(self._known, "digest", lambda: digest)

    def header(self, reading: Reading, time: float | None = None) -> Header:
        """Of the image; of a clip's frames, with the `time` of one."""

        def decoded() -> Header:
            with self.canvas(reading, time) as canvas:
                return Header(canvas.size)

        stated = self._stated_header() if time is None else None
        self._hash_if_fetched()
        return stated or self._once(self._known, "size", decoded)

    def timeline(self) -> Timeline:
        from bayesgate.data.regions.clips import timeline_of  # PyAV is slow to import

        self._hash_if_fetched()
        return self._once(self._known, "timeline", lambda: timeline_of(self._encoded()))

    @contextlib.contextmanager
    def canvas(self, reading: Reading, time: float | None = None) -> Iterator[Canvas]:
        """Of the image, or of the clip's frame at that `time`."""
        with self.kept_open(), self._lock:
            if time is None:
                header = self._stated_header()
                yield self._once(
                    self._opened, reading, lambda: canvas_of(self.source, header, reading)
                )
            else:
                from bayesgate.data.regions.clips import ClipReader

                parts = self._encoded(), self.timeline(), reading
                yield self._once(self._opened, reading, lambda: ClipReader(*parts)).canvas(time)

    @contextlib.contextmanager
    def kept_open(self) -> Iterator[None]:
        with _idle_lock:
            self._readers += 1
            _idle.pop(self, None)
        try:
            yield
        finally:
            with _idle_lock:
                self._readers -= 1
                if not self._readers:
                    _idle[self] = None
                for file in list(_idle)[:-_LEFT_OPEN]:
                    file._opened.clear()  # noqa: SLF001
                    del _idle[file]

    def _hash_if_fetched(self) -> None:
        """While its copy is at hand."""
        if self.source.is_remote:
            with contextlib.suppress(ImageError):
                self.digest()

    def _stated_header(self) -> Header | None:
        return self._once(self._known, "header", lambda: header_of(self.source))

    def _encoded(self) -> EncodedSource:
        if not isinstance(self.source, EncodedSource):
            self.source.digest()  # An unreadable one knows why it is.
            raise ImageError("the clip is no file")
        return self.source

    def _once(self, results: dict[Hashable, Any], key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if (version := self._version_on_disk()) != self._version:
                self._version = version
                self._known.clear()
                self._opened.clear()
            if key not in results:
                try:
                    results[key] = make()
                except ImageError as error:
                    results[key] = type(error)(str(error))  # without the frames, and their pixels
            if isinstance(result := results[key], ImageError):
                raise type(result)(str(result))
            return result

    def _version_on_disk(self) -> Hashable:
        if isinstance(self.source, FileSource):
            with contextlib.suppress(OSError, ValueError):
                about = Path(self.source.location).stat()
                return about.st_size, about.st_mtime_ns
        return None
