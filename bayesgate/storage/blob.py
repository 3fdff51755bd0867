"""An immutable file of arrays, known by its SHA-256. NumPy is imported late, for `info`'s sake."""

from __future__ import annotations

import hashlib
import os
import resource
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from bayesgate.errors import ModelError

if TYPE_CHECKING:
    import numpy as np

    from bayesgate.types import Arrays

_CHUNK_BYTES = 1 << 24


class Blob:
    """Holds the file open and not its contents.

    A model therefore stays whole, and small in memory, after another process has replaced or
    deleted its files. What is learned but not yet saved lies in a file without a name.
    """

    def __init__(self, file: BinaryIO, digest: str, origin: str) -> None:
        self._descriptor = file.fileno()
        self._origin = origin
        self.digest = digest
        self.size = os.fstat(self._descriptor).st_size
        weakref.finalize(self, file.close)
        _make_room_for(self._descriptor)

    @classmethod
    def open(cls, path: Path, digest: str) -> Self:
        return cls(path.open("rb", buffering=0), digest, str(path))

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> Self:
        import numpy as np
        import safetensors.numpy

        # safetensors writes an array's memory as it lies, whatever its strides.
        plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        return cls.of_bytes(safetensors.numpy.save(plain))

    @classmethod
    def of_bytes(cls, data: bytes) -> Self:
        try:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            file.write(data)
            file.flush()
        except OSError as error:
            raise ModelError(
                f"cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}"
            ) from error
        return cls(file, hashlib.sha256(data).hexdigest(), "a temporary file")

    def chunks(self) -> Iterator[bytes]:
        """The contents; after the last chunk, a `ModelError` if they were not the recorded ones."""
        digest = hashlib.sha256()
        for start in range(0, self.size, _CHUNK_BYTES):
            chunk = os.pread(self._descriptor, min(_CHUNK_BYTES, self.size - start), start)
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != self.digest:
            raise ModelError(f"{self._origin} is damaged: its checksum is not the recorded one")

    def verify(self) -> None:
        for _ in self.chunks():
            pass

    def read(self) -> dict[str, np.ndarray]:
        import safetensors.numpy

        try:
            return safetensors.numpy.load(b"".join(self.chunks()))
        except (safetensors.SafetensorError, KeyError) as error:
            raise ModelError(f"{self._origin} is not a file of arrays: {error}") from error


def _make_room_for(descriptor: int) -> None:
    """The usual limit of 256 or 1,024 open files is too low for a model of many tasks."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < 2 * descriptor:
        with suppress(ValueError, OSError):
            wanted = 4 * descriptor if hard == resource.RLIM_INFINITY else min(4 * descriptor, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
