"""Fetching, verifying and unpacking the files that a manifest lists."""

import tarfile
import tempfile
import zipfile
from pathlib import Path

import pooch
from filelock import FileLock

from bayesgate.errors import DataError, warn
from experiments.datasets.manifest import Download, Manifest

_SILENCE_SECONDS = 30


def provide(manifest: Manifest, folder: Path) -> None:
    """Put whatever is missing into `folder`. What is already unpacked there is left as it lies."""
    if not _missing(manifest, folder):
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):  # Runs that start together download once.
            for download in _missing(manifest, folder):
                _fetch(download, manifest, folder)
                if download.unpacks_to:
                    _unpack(folder / download.name, download.unpacks_to, download.take)
    except OSError as error:
        raise DataError(f"cannot write {manifest.title} to {folder}: {error}") from error


def _missing(manifest: Manifest, folder: Path) -> list[Download]:
    return [
        download
        for download in manifest.downloads
        if not (folder / (download.unpacks_to or download.name)).exists()
    ]


def _fetch(download: Download, manifest: Manifest, folder: Path) -> None:
    file = folder / download.name
    if download.checksum is None:
        warn(f"no checksum is known for {download.name}, so it is used unverified")
    elif file.exists():  # pooch would replace a user's copy without a word.
        algorithm, expected = download.checksum.split(":")
        if pooch.file_hash(str(file), algorithm) != expected:
            raise DataError(f"{file} does not have the checksum {download.checksum}; replace it")
    if file.exists():
        return
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=_SILENCE_SECONDS)
    try:
        pooch.retrieve(download.url, download.checksum, file.name, folder, downloader=downloader)
    except (OSError, ValueError) as error:  # The errors of `requests` are OSErrors.
        absent = [d.name for d in _missing(manifest, folder) if not (folder / d.name).exists()]
        raise DataError(
            f"cannot download {download.url} ({_cause(error)}); "
            f"get {', '.join(absent)} another way and put the file(s) in {folder}"
        ) from error


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    if isinstance(error, OSError):
        return error.strerror or type(error).__name__
    return "what arrived has the wrong checksum"


def _unpack(archive: Path, top: str, take: str | None) -> None:
    """The folder appears whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=archive.parent) as scratch:
        try:
            _extract(archive, Path(scratch))
            found = next(Path(scratch).glob(take or top), None)
            if take and found and found.is_file():
                _extract(found, inner := Path(scratch) / ".inner")
                found = next((each for each in inner.iterdir() if each.is_dir()), None)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"{archive} is damaged or unsafe ({reason}); replace it") from error
        if found is None or not found.is_dir():
            raise DataError(f"{archive} does not hold the folder {take or top}/; replace it")
        found.rename(archive.parent / top)


def _extract(archive: Path, folder: Path) -> None:
    """pooch's Untar follows ../ before Python 3.12."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder)  # Drops ../ and leading slashes from names.
    else:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
