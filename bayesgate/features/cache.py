"""Features on disk, by image content and feature spec. A failing cache never stops a job."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
import pydantic

from bayesgate.errors import BayesGateError, OptionError, warn

DEFAULT_SIZE = "4GB"
_SCHEMA = "CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, checksum INTEGER, data BLOB)"
_DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


@dataclass(frozen=True)
class FeatureCache:
    """One SQLite file. When it outgrows `limit` bytes, the oldest entries go."""

    file: Path
    limit: int
    writable: bool = True

    @classmethod
    def from_environment(cls, writable: bool = True) -> "FeatureCache | None":
        folder = os.environ.get("BAYESGATE_CACHE") or platformdirs.user_cache_dir("bayesgate")
        size = os.environ.get("BAYESGATE_CACHE_SIZE", DEFAULT_SIZE)
        try:
            limit = pydantic.TypeAdapter(pydantic.ByteSize).validate_python(size)
        except pydantic.ValidationError:
            raise OptionError(
                f"BAYESGATE_CACHE_SIZE must be a size such as 500MB, got {size!r}"
            ) from None
        if folder == "off":
            return None
        return cls(Path(folder).expanduser().absolute() / "features.sqlite", limit, writable)

    def get(self, spec_key: str, digests: Sequence[str]) -> dict[str, np.ndarray]:
        """The features of those images that have an intact entry."""
        entries = self.get_bytes(spec_key, digests)
        return {digest: np.frombuffer(data, "<f4") for digest, data in entries.items()}

    def put(self, spec_key: str, features: Mapping[str, np.ndarray]) -> None:
        self.put_bytes(spec_key, {d: row.astype("<f4").tobytes() for d, row in features.items()})

    def get_bytes(self, spec_key: str, digests: Sequence[str]) -> dict[str, bytes]:
        found = {}
        query = "SELECT checksum, CAST(data AS BLOB) FROM features WHERE key = ?"
        with suppress(sqlite3.Error, OSError), closing(self._connect("rw")) as database:
            database.execute("BEGIN")  # one lock for all the look-ups
            for digest in digests:
                key = _key(spec_key, digest)
                checksum, data = database.execute(query, (key,)).fetchone() or (None, None)
                if data and checksum == zlib.crc32(key + data):
                    found[digest] = data
        return found

    def put_bytes(self, spec_key: str, contents: Mapping[str, bytes]) -> None:
        if not self.writable or not self.limit or not contents:
            return
        entries = [(_key(spec_key, digest), data) for digest, data in contents.items()]
        rows = [(key, zlib.crc32(key + data), data) for key, data in entries]
        try:
            with self._writing() as database:
                database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?)", rows)
                self._evict(database)
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                with suppress(BayesGateError):
                    return self.clear()
            warn(f"cannot write the feature cache {self.file} ({error}); going on without it")

    def size(self) -> int:
        return self.file.stat().st_size if self.file.exists() else 0

    def clear(self) -> None:
        try:
            for path in (self.file, self.file.with_name(f"{self.file.name}-journal")):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise BayesGateError(f"cannot delete {self.file}: {error.strerror}") from error

    def _connect(self, mode: str) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.file.as_uri()}?mode={mode}", uri=True, timeout=30)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.touch(mode=0o600)  # features reveal much about their images
        with closing(self._connect("rw")) as database, database:
            database.execute("PRAGMA auto_vacuum = FULL")
            database.execute("PRAGMA synchronous = OFF")  # the checksums catch a torn write
            database.execute(_SCHEMA)
            yield database

    def _evict(self, database: sqlite3.Connection) -> None:
        used = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        oldest = (
            "DELETE FROM features WHERE rowid IN (SELECT rowid FROM features ORDER BY 1 LIMIT 8)"
        )
        while database.execute(used).fetchone()[0] > self.limit:
            if not database.execute(oldest).rowcount:
                break


def _key(spec_key: str, digest: str) -> bytes:
    return hashlib.sha256(f"{spec_key}:{digest}".encode()).digest()
