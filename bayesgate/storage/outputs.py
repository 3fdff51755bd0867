"""A command's output files: checked before the long work, and written whole or not at all."""

import errno
import os
import re
import secrets
import stat
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, TypeAlias

from bayesgate.data.stores.addresses import refuse_url
from bayesgate.errors import BayesGateError
from bayesgate.open_files import put_over
from bayesgate.types import PathLike

Kind: TypeAlias = Literal["page", "picture", "sheet", "arrays", "boxes"]

SHEET_MARK = "a contact sheet by bayesgate"

_HEAD_BYTES = 4096
_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|RIFF....WEBP|%PDF|%!PS|<\?xml", re.S)
_ANSWERED_BOXES = re.compile(rb'\{\s*"info": \{\s*"classifier": "bayesgate"')
_DRAFT_START, _DRAFT_END = ".bayesgate-", ".unfinished"
DRAFTS = f"{_DRAFT_START}*{_DRAFT_END}"
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


class TakenError(BayesGateError):
    """A name that must be free is not."""


@contextmanager
def written(path: PathLike, *, replace: bool = True) -> Iterator[BinaryIO]:
    """A binary file that becomes `path` once it is whole and on the disk. Parents are made.

    Until then it has a hidden name, which nothing takes for an image, so a failure or a signal
    leaves what was there. A file keeps its mode, and a link its place. A pipe, a terminal and
    /dev/stdout are written as they are. Any `OSError` becomes a `BayesGateError` that names `path`.
    Without `replace`, a name that is taken raises `TakenError`.
    """
    refuse_url(path)
    try:
        if replace and (stream := _stream(path)):
            with stream:
                yield stream
        else:
            target = Path(os.path.realpath(path) if replace else path)
            with drafted(target, replace, target if replace and target.exists() else None) as file:
                yield file
    except OSError as error:
        raise BayesGateError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def made(target: Path) -> Iterator[Path]:
    """As `written`, for a library that wants a free path, where it makes a file or a folder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(_DRAFT_END, _DRAFT_START, target.parent) as hidden:
        yield (draft := Path(hidden, target.name))
        for file in filter(Path.is_file, Path(hidden).rglob("*")):
            _sync(file)
        _put_new(draft, target)
    _sync_folder(target.parent)


def _descriptor(path: PathLike) -> int | None:
    name = os.fspath(path)
    match = _DESCRIPTOR.fullmatch(_STREAMS.get(name, name))
    return int(match[1]) if match else None


def _stream(path: PathLike) -> BinaryIO | None:
    if (descriptor := _descriptor(path)) is not None:  # The shell may have pointed it at a file.
        return os.fdopen(os.dup(descriptor), "wb")
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(Path(path).stat().st_mode):
            return Path(path).open("wb")
    return None


@contextmanager
def drafted(target: Path, replace: bool, like: Path | None) -> Iterator[BinaryIO]:
    """The one atomic write. It follows no link, and the file gets the mode of `like`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(_DRAFT_START + secrets.token_hex(8) + _DRAFT_END)
    kept = stat.S_IMODE(like.stat().st_mode) if like else None
    mode = 0o666 if kept is None else 0o600
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
        _sync(draft)  # by its name, since a text wrapper closes what it wraps
        if kept is not None:
            with suppress(OSError):  # some file systems have no modes
                draft.chmod(kept)
        if replace:
            put_over(draft, target)
        else:
            _put_new(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _put_new(draft: Path, target: Path) -> None:
    try:
        target.hardlink_to(draft)  # which, unlike renaming, fails on a name that is taken
    except OSError:
        if os.path.lexists(target):
            raise TakenError(f"cannot write {target}: it exists") from None
        draft.rename(target)  # a folder, or a disk without links


def _sync_folder(folder: Path) -> None:
    try:
        _sync(folder, os.O_RDONLY)
    except OSError as error:  # Windows cannot open a folder, and some file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def _sync(path: Path, access: int = os.O_WRONLY) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_output(path: PathLike, kind: Kind, inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, holds a file of another kind, or is one of `inputs`.

    `inputs` are files and folders; anything else among them is passed over.
    """
    refuse_url(path)
    file = Path(path)
    try:
        problem = _problem(file, kind, inputs)
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    if problem:
        raise BayesGateError(f"cannot write {file}: {problem}")


def _problem(file: Path, kind: Kind, inputs: Iterable[object]) -> str | None:
    try:
        found = file.stat()
    except FileNotFoundError:
        return _folder_problem(file)
    if stat.S_ISDIR(found.st_mode):
        return "it is a folder; name a file"
    if not os.access(file, os.W_OK):
        return "it is read-only"
    if not stat.S_ISREG(found.st_mode):
        return None  # a terminal or a pipe holds nothing to lose
    name, is_of_kind = _KINDS[kind]
    if found.st_size and not is_of_kind(file):
        return f"it exists and is not {name}, so it is kept; choose another name"
    # A picture in a folder of images is taken for one of them.
    taken = [found, *(parent.stat() for parent in file.resolve().parents if kind == "picture")]
    for given in inputs:
        if isinstance(given, str | os.PathLike) and os.path.exists(given):  # noqa: PTH110
            read = Path(given).stat()
            if any(os.path.samestat(read, each) for each in taken):
                return "it is one of the inputs; choose another name"
    return None if _descriptor(file) is not None else _folder_problem(file)


def _folder_problem(file: Path) -> str | None:
    """The draft is written beside the file."""
    folder = next((parent for parent in file.resolve().parents if parent.exists()), None)
    if folder is None or not folder.is_dir():  # Windows says of either that the file is missing.
        return f"{folder or file.anchor} is no folder"
    return None if os.access(folder, os.W_OK) else f"the folder {folder} is read-only"


def _starts_like(pattern: re.Pattern[bytes]) -> Callable[[Path], bool]:
    def matches(file: Path) -> bool:
        with file.open("rb") as opened:
            return bool(pattern.match(opened.read(_HEAD_BYTES)))

    return matches


def _holds_arrays(file: Path) -> bool:
    """Those that `embed` writes."""
    try:
        with zipfile.ZipFile(file) as archive:
            return set(archive.namelist()) == {"features.npy", "paths.npy"}
    except zipfile.BadZipFile:
        return False


_KINDS: dict[Kind, tuple[str, Callable[[Path], bool]]] = {
    "page": ("an HTML page", _starts_like(_PAGE)),
    "picture": ("a picture", _starts_like(_PICTURE)),
    "sheet": ("a contact sheet", _starts_like(re.compile(f"(?s).*{SHEET_MARK}".encode()))),
    "boxes": ("an earlier file of answers", _starts_like(_ANSWERED_BOXES)),
    "arrays": ("a file of features", _holds_arrays),
}
