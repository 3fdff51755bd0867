"""Reads and writes the model folder.

    manifest.json                  replaced in one atomic step, which is what changes the model
    files/<sha256>.safetensors     never changed; deleted once no manifest names them

Writers take a lock. Readers need none, so a folder can be read-only.
"""

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from bayesgate.errors import ConflictError, ModelError
from bayesgate.storage.blob import Blob
from bayesgate.storage.manifest import MAX_MANIFEST_BYTES, Manifest, TaskRecord
from bayesgate.storage.reconcile import reconcile

_MANIFEST = "manifest.json"
_FILES = "files"
_LOCK = ".lock"
_UNFINISHED = ".unfinished"
_CREATING = ".creating"  # marks the folder as ours until its first manifest is there
_STORED_NAME = re.compile(r"[0-9a-f]{64}\.safetensors")
_CLUTTER = {_LOCK, ".DS_Store"}


class ModelFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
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

    def manifest_text(self) -> bytes:
        with self._manifest_file() as file:
            return _read_to_limit(file)

    def manifest(self) -> Manifest:
        return self._parse(self.manifest_text())

    def open(self) -> tuple[Manifest, dict[str, Blob]]:
        """One state of the model, whatever writers do meanwhile. A file may be `Blob.lost`."""
        while True:
            with self._manifest_file() as file:
                manifest = self._parse(_read_to_limit(file))
                blobs = {digest: self._blob(digest) for digest in manifest.digests()}
                whole = not any(blob.damage for blob in blobs.values())
                if whole or os.path.samestat(os.fstat(file.fileno()), Path(file.name).stat()):
                    return manifest, blobs  # or else a writer came in between

    def _blob(self, digest: str) -> Blob:
        file = self._file(digest)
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
            with self._inside(self.path / _MANIFEST).open("rb") as file:
                yield file
        except OSError as error:
            raise ModelError(f"cannot read {self.name}/{_MANIFEST}: {error.strerror}") from error

    def _parse(self, text: bytes) -> Manifest:
        return Manifest.parse(text, f"{self.name}/{_MANIFEST}")

    def save(
        self, ours: Manifest, blobs: Mapping[str, Blob], base: Manifest | None, overwrite: bool
    ) -> Manifest:
        """Write `ours`, keeping what others have changed since `base` unless `overwrite`.

        Returns what the folder now holds.
        """
        if self.holds_model():
            self.manifest()  # refuse what is not ours before making even a lock file in it
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _LOCK):
                if not self.holds_model():
                    (self.path / _CREATING).touch()
                elif not overwrite:
                    ours = reconcile(base, ours, self.manifest(), partial(self._images_of, blobs))
                try:
                    self._store(ours, blobs)
                finally:
                    self._sweep()
                return ours
        except OSError as error:
            raise ModelError(f"cannot save to {self.name}: {error.strerror or error}") from error
        except ConflictError as error:
            raise ConflictError(f"cannot save to {self.name}: {error}") from None

    def tidy(self) -> None:
        """Delete the files that an interrupted `forget` has left."""
        self.manifest()
        with suppress(OSError), FileLock(self.path / _LOCK):
            self._sweep()

    def _images_of(self, blobs: Mapping[str, Blob], task: TaskRecord) -> set[bytes] | None:
        from bayesgate.storage.ledger import Entries  # imports NumPy

        blob = task.ledger and (blobs.get(task.ledger) or self._blob(task.ledger))
        return set(Entries.read(task, blob).keys()) if blob and blob.check() else None

    def _store(self, manifest: Manifest, blobs: Mapping[str, Blob]) -> None:
        manifest = manifest.without_stale_calibration()
        files = self.path / _FILES
        if files.is_symlink():
            raise ModelError(f"{files} is a link, and a model's files must lie inside it")
        files.mkdir(exist_ok=True)
        for digest in manifest.digests() & blobs.keys():
            if not self._blob(digest).check():
                self._write(self._file(digest), blobs[digest].chunks())
        if not self.holds_model() or self.manifest() != manifest:
            self._write(self.path / _MANIFEST, [manifest.serialise()])

    def _write(self, target: Path, chunks: Iterable[bytes]) -> None:
        """A file keeps its mode, and a new one takes the manifest's."""
        unfinished = self.path / _UNFINISHED
        unfinished.unlink(missing_ok=True)
        like = next((file for file in (target, self.path / _MANIFEST) if file.is_file()), None)
        mode = stat.S_IMODE(like.stat().st_mode) if like else 0o666
        with open(unfinished, "xb", opener=partial(os.open, mode=mode)) as file:
            if like:
                with suppress(OSError):  # some file systems have no modes
                    os.fchmod(file.fileno(), mode)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def _sweep(self) -> None:
        """Delete the files of forgotten tasks, and those that a failed save left."""
        needed = set()
        if self.holds_model():
            needed = {self._file(digest) for digest in self.manifest().digests()}
            (self.path / _CREATING).unlink(missing_ok=True)
        (self.path / _UNFINISHED).unlink(missing_ok=True)
        files = self.path / _FILES
        with suppress(FileNotFoundError):
            for file in [] if files.is_symlink() else files.iterdir():
                if _STORED_NAME.fullmatch(file.name) and file not in needed:
                    file.unlink()

    def _file(self, digest: str) -> Path:
        return self.path / _FILES / f"{digest}.safetensors"

    def _inside(self, file: Path) -> Path:
        """`file`, unless it is a link to elsewhere, or a pipe that would never end."""
        real = Path(os.path.realpath(file, strict=True))
        if not real.is_relative_to(self.path) or not stat.S_ISREG(real.stat().st_mode):
            raise ModelError(f"{file} is not a regular file inside the model folder")
        return file


def _read_to_limit(file: BinaryIO) -> bytes:
    return file.read(min(os.fstat(file.fileno()).st_size, MAX_MANIFEST_BYTES + 1))
