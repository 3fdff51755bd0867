"""Checks a file that a command is about to write, before the long work."""

import os
import re
import stat
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, TypeAlias

from bayesgate.errors import BayesGateError
from bayesgate.types import PathLike

Kind: TypeAlias = Literal["page", "picture", "sheet", "arrays"]

SHEET_MARK = "a contact sheet by bayesgate"

_HEAD_BYTES = 4096
_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|RIFF....WEBP|%PDF|%!PS|<\?xml", re.S)


def check_output(path: PathLike, kind: Kind, inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, holds a file of another kind, or is one of `inputs`.

    `inputs` are files and folders; anything else among them is passed over.
    """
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
        folder = next(parent for parent in file.absolute().parents if parent.exists())
        return None if os.access(folder, os.W_OK) else f"the folder {folder} is read-only"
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
    return None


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
    "arrays": ("a file of features", _holds_arrays),
}
