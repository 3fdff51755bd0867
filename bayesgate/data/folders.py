"""Finding the images in a folder, and the classes in a folder of class folders."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from bayesgate.data.decoding import FORMAT_NAMES, has_image_header
from bayesgate.errors import DataError, warn

_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".tif", ".tiff", ".webp", ".bmp", ".gif"),
    *(".avif", ".heic", ".heif", ".hif", ".svs", ".ndpi"),
)
# These pass for TIFF, but their first frame is a small preview.
_CAMERA_RAW_SUFFIXES = (".arw", ".cr2", ".dng", ".nef", ".orf", ".pef", ".rw2", ".srw")
_NOTE_SUFFIXES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml", ".xmp", ".aae")
_JUNK = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *("__macosx", "icon\r", "@eadir", "lost+found", "__pycache__"),
}
_TRAINING_SPLITS = {"train", "training"}
_OTHER_SPLITS = {"test", "testing", "val", "valid", "validation"}


def images_in(folder: str) -> Iterator[str]:
    """Every image at any depth, by name, one folder's listing in memory at a time."""
    walk = _Walk(folder)
    found = False
    for path in walk.images(folder):
        found = True
        yield path
    if not found:
        raise DataError(f"{folder} holds no images ({FORMAT_NAMES})")
    walk.warn_of_other_files()


def images_by_class(root: str) -> dict[str, list[str]]:
    """The images of each class folder, under the folder's name."""
    walk = _Walk(root)
    entries = _entries(root)
    folders = [entry for entry in entries if _is_folder(entry) and not walk.leads_back(entry)]
    loose = [entry.name for entry in entries if not _is_folder(entry) and _is_image(entry)]
    _check_layout(root, folders, loose)
    walk.visited.update(Path(folder).resolve() for folder in folders)
    classes = {folder.name: list(walk.images(folder.path)) for folder in folders}
    if empty := [name for name, paths in classes.items() if not paths]:
        raise DataError(
            f"empty class in {root}: no images in {some(empty)}; add images or remove the folder"
        )
    if loose:
        warn(
            f"left out {len(loose)} image(s) that lie beside the class folders of {root} "
            f"({some(loose)}); move each into its class's folder"
        )
    walk.warn_of_other_files()
    return classes


def some(names: list[str], count: int | None = None, shown: int = 5) -> str:
    """The first few of `count` names, for a one-line message."""
    rest = (len(names) if count is None else count) - len(names[:shown])
    return ", ".join(map(repr, names[:shown])) + (f" and {rest} more" if rest else "")


def _check_layout(root: str, folders: list[os.DirEntry[str]], loose: list[str]) -> None:
    if not folders:
        holds = "images but no class folders" if loose else "no class folders and no images"
        raise DataError(
            f"{root} holds {holds}; put each class's images in a sub-folder named after it, "
            "or pass a table with path and label columns"
        )
    splits = [f for f in folders if f.name.lower() in _TRAINING_SPLITS | _OTHER_SPLITS]
    names = {folder.name.lower() for folder in splits}
    # "train" alone may well be a class, beside "bus" and "tram".
    if (names & _TRAINING_SPLITS and names & _OTHER_SPLITS) or (
        splits == folders and any(map(_is_folder, _entries(splits[0].path)))
    ):
        first = min(splits, key=lambda folder: folder.name.lower() not in _TRAINING_SPLITS)
        raise DataError(
            f"{root} holds the splits {', '.join(f'{folder.name}/' for folder in splits)} "
            f"rather than classes; pass one of them, such as {first.path}"
        )


class _Walk:
    """Follows symbolic links, but enters no folder twice, nor one that holds the root."""

    def __init__(self, root: str) -> None:
        self.root = root
        real = Path(root).resolve()
        self.above = {real, *real.parents}
        self.visited = set(self.above)
        self.other_files: list[str] = []
        self.other_count = 0

    def leads_back(self, folder: os.DirEntry[str]) -> bool:
        return Path(folder).resolve() in self.above

    def images(self, folder: str) -> Iterator[str]:
        for entry in _entries(folder):
            if _is_folder(entry):
                real = Path(entry).resolve()
                if real not in self.visited:
                    self.visited.add(real)
                    yield from self.images(entry.path)
            elif _is_image(entry):
                yield entry.path
            elif not entry.name.lower().endswith(_NOTE_SUFFIXES):
                self.other_count += 1
                self.other_files = [*self.other_files[:4], entry.path]

    def warn_of_other_files(self) -> None:
        if self.other_count:
            warn(
                f"left out {self.other_count} file(s) in {self.root} that are not {FORMAT_NAMES}: "
                + some(self.other_files, self.other_count)
            )


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            entries = [e for e in listing if e.name[0] != "." and e.name.lower() not in _JUNK]
    except OSError as error:
        raise DataError(f"cannot list the folder {folder}: {error.strerror}") from error
    return sorted(entries, key=lambda entry: (unicodedata.normalize("NFC", entry.name), entry.name))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def _is_image(entry: os.DirEntry[str]) -> bool:
    """A file named as an image counts even when damaged, so that it is reported."""
    name = entry.name.lower()
    if name.endswith(_IMAGE_SUFFIXES):
        return True
    try:
        if name.endswith(_CAMERA_RAW_SUFFIXES) or not entry.is_file():
            return False
        with Path(entry).open("rb") as file:
            return has_image_header(file)
    except OSError:
        return False
