"""Reads and writes the model folder.

    manifest.json                  replaced in one atomic step, which is what changes the model
    files/<sha256>.safetensors     never changed; deleted once no kept version names them
    history/<sha256>.json          the manifests of earlier versions

Writers take a lock. Readers need none, so a folder can be read-only.
"""

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from bayesgate.data.stores.addresses import url_in
from bayesgate.errors import ConflictError, ModelError
from bayesgate.open_files import open_replaceable
from bayesgate.storage.blob import Blob
from bayesgate.storage.manifest import MAX_MANIFEST_BYTES, Manifest
from bayesgate.storage.outputs import DRAFTS, drafted
from bayesgate.storage.versions.history import History, Version

_MANIFEST = "manifest.json"
_FILES = "files"
_HISTORY = "history"
_LOCK = ".lock"
_CREATING = ".creating"  # marks the folder as ours until its first manifest is there
_STORED_NAME = re.compile(r"[0-9a-f]{64}\.(safetensors|json)")
_CLUTTER = {_LOCK, ".DS_Store"}
_parsed = lru_cache(1)(Manifest.parse)  # one change asks several times about the same text


class ModelFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if url := url_in(path):
            raise ModelError(
                f"a model at a URL is read-only, so nothing can be saved to {url}; work on a copy "
                "on disk, and upload that"
            )
        self.name = os.fspath(path)
        self.path = Path(os.path.realpath(Path(path).expanduser()))

    def holds_model(self) -> bool:
        """False where a model may be created. Any other file or folder is an error."""
        try:
            names = {entry.name for entry in self.path.iterdir()}
        except FileNotFoundError:
            return False
        except OSError as error:
            raise ModelError(f"{self.name} is not a model folder: {error.strerror}") from error
        if not names & {_MANIFEST, _CREATING} and names - _CLUTTER:
            raise ModelError(f"{self.name} is not a model: it is not empty and has no {_MANIFEST}")
        return _MANIFEST in names

    def has_manifest(self) -> bool:
        return (self.path / _MANIFEST).is_file()

    def manifest_text(self) -> bytes:
        with self._manifest_file() as file:
            return _read_to_limit(file)

    def manifest(self) -> Manifest:
        return self._parse(self.manifest_text())[0]

    def history(self) -> History:
        return self._parse(self.manifest_text())[1]

    def open(
        self, version: int | None = None, held: Mapping[str, Blob] | None = None
    ) -> tuple[Manifest, dict[str, Blob]]:
        """One state of the model, whatever writers do meanwhile. A file may be `Blob.lost`."""
        while True:
            with self._manifest_file() as file:
                manifest, history = self._parse(_read_to_limit(file))
                if version not in (None, history.current.number):
                    manifest = self.manifest_of(history.find(version))
                blobs = self.blobs_of(manifest, held or {})
                whole = not any(blob.damage for blob in blobs.values())
                if whole or os.path.samestat(os.fstat(file.fileno()), Path(file.name).stat()):
                    return manifest, blobs  # or else a writer came in between

    def manifest_of(self, version: Version) -> Manifest:
        """Of an earlier version."""
        file = self._earlier(str(version.manifest))
        text = b"".join(self._blob(str(version.manifest), file).chunks())
        return Manifest.parse(text, str(file))[0]

    def earlier(self, history: History) -> Iterator[tuple[Version, Manifest]]:
        """The earlier versions, but for those whose manifest is damaged."""
        for version in history.earlier:
            with suppress(ModelError):
                yield version, self.manifest_of(version)

    def blobs_of(self, manifest: Manifest, held: Mapping[str, Blob]) -> dict[str, Blob]:
        """A file is not opened again if one of the blobs `held` stands for it."""
        blobs = {}
        for digest in manifest.digests():
            file, known = self._file(digest), held.get(digest)
            blobs[digest] = known if known and known.is_at(file) else self._blob(digest, file)
        return blobs

    def size_of(self, digests: Iterable[str]) -> int:
        return sum(file.stat().st_size for file in map(self._file, digests) if file.exists())

    def history_bytes(self) -> int:
        """Of the files that only earlier versions need."""
        manifest, history = self._parse(self.manifest_text())
        return self.size_of(history.files() - manifest.digests())

    def _blob(self, digest: str, file: Path) -> Blob:
        try:
            return Blob.open(self._inside(file), digest)
        except FileNotFoundError:
            return Blob.lost(file, digest, "is missing")
        except ModelError:
            return Blob.lost(file, digest, "is not a regular file inside the model folder")
        except OSError as error:
            cause = f"cannot be read ({error.strerror})"
            if error.errno == errno.EIO:
                return Blob.lost(file, digest, cause)
            raise ModelError(f"the model's file {file} {cause}") from error

    @contextmanager
    def _manifest_file(self) -> Iterator[BinaryIO]:
        if not self.holds_model():
            raise ModelError(f"there is no model at {self.name}")
        try:
            with open_replaceable(self._inside(self.path / _MANIFEST)) as file:
                yield file
        except OSError as error:
            raise ModelError(f"cannot read {self.name}/{_MANIFEST}: {error.strerror}") from error

    def _parse(self, text: bytes) -> tuple[Manifest, History]:
        return _parsed(text, f"{self.name}/{_MANIFEST}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the lock, and at the end deletes what no version needs."""
        if self.holds_model():
            self.manifest()  # refuse what is not ours before making even a lock file in it
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _LOCK):
                if not self.holds_model():
                    (self.path / _CREATING).touch()
                try:
                    yield
                finally:
                    self._sweep()
        except OSError as error:
            raise ModelError(f"cannot save to {self.name}: {error.strerror or error}") from error
        except ConflictError as error:
            raise ConflictError(f"cannot save to {self.name}: {error}") from None

    def tidy(self) -> None:
        """Delete the files that an interrupted `forget` has left."""
        self.manifest()
        with suppress(OSError), FileLock(self.path / _LOCK):
            self._sweep()

    def store_files(self, blobs: Iterable[Blob], verify: bool) -> None:
        """While `writing`. Those that the folder holds intact stay as they are.

        Without `verify`, a file that is untouched since it was read or written counts as intact.
        """
        for blob in blobs:
            if verify or not blob.is_at(self._file(blob.digest)):
                self._store(blob, self._file(blob.digest))

    def store_earlier(self, manifest: Manifest) -> str:
        blob = Blob.of_bytes(manifest.serialise())
        self._store(blob, self._earlier(blob.digest))
        return blob.digest

    def switch_to(self, manifest: Manifest, history: History) -> None:
        self._write(self.path / _MANIFEST, [manifest.serialise(history)])

    def _store(self, blob: Blob, file: Path) -> None:
        if file.parent.is_symlink():
            raise ModelError(f"{file.parent} is a link, and a model's files must lie inside it")
        if not self._blob(blob.digest, file).check():
            self._write(file, blob.chunks())
        blob.went_to(file)

    def _write(self, target: Path, chunks: Iterable[bytes]) -> None:
        """A file keeps its mode, and a new one takes the manifest's."""
        like = next((file for file in (target, self.path / _MANIFEST) if file.is_file()), None)
        with drafted(target, True, like) as file:
            file.writelines(chunks)

    def _sweep(self) -> None:
        """Delete the files that no kept version names, and those that a failed save left."""
        needed = set()
        if self.holds_model():
            manifest, history = self._parse(self.manifest_text())
            needed = {f"{digest}.safetensors" for digest in manifest.digests() | history.files()}
            needed |= {f"{version.manifest}.json" for version in history.earlier}
            (self.path / _CREATING).unlink(missing_ok=True)
        (self.path / ".unfinished").unlink(missing_ok=True)  # a draft's name in format 2
        for folder in (self.path, self.path / _FILES, self.path / _HISTORY):
            with suppress(FileNotFoundError):
                for file in [] if folder.is_symlink() else folder.iterdir():
                    stored = folder != self.path and _STORED_NAME.fullmatch(file.name)
                    if fnmatchcase(file.name, DRAFTS) or (stored and file.name not in needed):
                        file.unlink()

    def _file(self, digest: str) -> Path:
        return self.path / _FILES / f"{digest}.safetensors"

    def _earlier(self, digest: str) -> Path:
        return self.path / _HISTORY / f"{digest}.json"

    def _inside(self, file: Path) -> Path:
        """`file`, unless it is a link to elsewhere, or a pipe that would never end."""
        real = Path(os.path.realpath(file, strict=True))
        if not real.is_relative_to(self.path) or not stat.S_ISREG(real.stat().st_mode):
            raise ModelError(f"{file} is not a regular file inside the model folder")
        return file


def _read_to_limit(file: BinaryIO) -> bytes:
    return file.read(min(os.fstat(file.fileno()).st_size, MAX_MANIFEST_BYTES + 1))
