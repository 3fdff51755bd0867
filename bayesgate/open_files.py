"""Files that stay readable after another process deletes them, on POSIX and on Windows."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import _winapi
    import msvcrt
    import threading
    import time
    from collections.abc import Callable
    from typing import TypeVar

    T = TypeVar("T")

    _SHARE_ALL = 7  # read, write and delete; Python's own `open` leaves out the last
    _DESCRIPTORS = 8192  # the C runtime's limit
    _PATIENCE_SECONDS = 10
    _position = threading.Lock()

    def open_shared(path: Path) -> BinaryIO:
        handle = _winapi.CreateFile(
            str(path), _winapi.GENERIC_READ, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, 0, 0
        )
        return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb", buffering=0)

    def read_at(file: BinaryIO, size: int, start: int) -> bytes:
        with _position:
            file.seek(start)
            return file.read(size)

    def can_stay_open(descriptor: int) -> bool:
        return 2 * descriptor < _DESCRIPTORS

    def put_over(draft: Path, target: Path) -> None:
        """Windows refuses while the target is open, as it is for a moment whenever it is read."""
        _patiently(lambda: draft.replace(target))

    def open_replaceable(path: Path) -> BinaryIO:
        """Windows refuses while another file is being put over it."""
        return _patiently(lambda: path.open("rb"))

    def _patiently(step: Callable[[], T]) -> T:
        end = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < end:
            with suppress(PermissionError):
                return step()
            time.sleep(0.01)
        return step()

else:
    import resource

    def open_shared(path: Path) -> BinaryIO:
        return path.open("rb", buffering=0)

    def read_at(file: BinaryIO, size: int, start: int) -> bytes:
        """Without moving the position, which threads and forked processes share."""
        return os.pread(file.fileno(), size, start)

    def can_stay_open(descriptor: int) -> bool:
        """Half of the process's handles are left for images and sockets."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft <= 2 * descriptor:  # the usual 256 or 1,024 are too few for many tasks
            with suppress(ValueError, OSError):
                wanted = 4 * descriptor
                wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
        return not 0 < soft <= 2 * descriptor

    def put_over(draft: Path, target: Path) -> None:
        draft.replace(target)

    def open_replaceable(path: Path) -> BinaryIO:
        return path.open("rb")
