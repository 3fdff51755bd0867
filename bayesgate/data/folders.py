"""Finding the images in a folder or archive, and the classes among its folders."""

import fnmatch
import os
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from bayesgate.data.decoding import has_image_header
from bayesgate.data.entries import DiskEntry, Entry, ZipEntry
from bayesgate.data.image_source import IMAGE_SUFFIXES, ImageSource
from bayesgate.data.npy import is_plainly_picture
from bayesgate.data.photos import FORMAT_NAMES
from bayesgate.errors import DataError, ImageError, warn

# These pass for TIFF, but their first frame is a small preview.
_CAMERA_RAW_SUFFIXES = (".arw", ".cr2", ".dng", ".nef", ".orf", ".pef", ".rw2", ".srw")
_NOTE_SUFFIXES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".yml", ".xmp", ".aae")
_MAYBE_IMAGE_SUFFIXES = (".dcm", ".dicom", ".npy")  # The header tells, if it can be read.
_OVERVIEW_SUFFIX = ".ovr"  # GDAL's pyramid levels of the file beside it
_TRAINING_SPLITS = {"train", "training"}
_OTHER_SPLITS = {"test", "testing", "val", "valid", "validation"}


def images_in(folder: Entry, exclude: Sequence[str] = ()) -> Iterator[ImageSource]:
    """Every image at any depth, by name, one folder's listing in memory at a time."""
    walk = Walk(folder, exclude)
    found = False
    for source in walk.images(folder):
        found = True
        yield source
    if not found:
        raise DataError(f"{folder.path} holds no images ({FORMAT_NAMES}){walk.but_excluded}")
    walk.warn_of_other_files()


def class_root(root: Entry, exclude: Sequence[str] = ()) -> Entry:
    """Archives are usually made of the folder that holds the classes, and not of those."""
    walk = Walk(root, exclude)
    while isinstance(root, ZipEntry):
        folders, loose = walk.folders_and_images(root)
        if len(folders) != 1:
            break
        inner, beside = walk.folders_and_images(folders[0])
        if len(inner) <= bool(loose or beside):
            break
        root = folders[0]
    return root


def images_by_class(root: Entry, exclude: Sequence[str] = ()) -> dict[str, list[ImageSource]]:
    """The images of each class folder, under the folder's name."""
    walk = Walk(root, exclude)
    folders, loose = walk.folders_and_images(root)
    _check_layout(root.path, folders, loose)
    walk.visited.update(folder.identity() for folder in folders)
    classes = {}
    for folder in folders:
        excluded = walk.excluded
        if (images := list(walk.images(folder))) or walk.excluded == excluded:
            classes[folder.name] = images
    if empty := [name for name, images in classes.items() if not images]:
        raise DataError(
            f"empty class in {root.path}: no images in {some(empty)}; "
            "add images or remove the folder"
        )
    if not classes:
        raise DataError(f"{root.path} holds no images{walk.but_excluded}")
    if loose:
        warn(
            f"left out {len(loose)} image(s) that lie beside the class folders of {root.path} "
            f"({some(loose)}); move each into its class's folder"
        )
    walk.warn_of_other_files()
    return classes


def is_excluded(patterns: Sequence[str], below: str, whole: str = "") -> bool:
    """Whether a pattern matches a name in the path `below` the data, or a run of its names.

    The `whole` path counts only for patterns with a slash, or `*mask*` would match all that lies
    in a folder called `unmasked`.
    """
    if not patterns:
        return False
    names = below.lower().split("/")
    runs = ["/".join(names[start:end]) for end in range(len(names) + 1) for start in range(end)]
    for given in patterns:
        pattern = given.lower().removeprefix("**/").removeprefix("./").rstrip("/")
        paths = [f"/{run}" for run in runs] + [whole.lower()] if "/" in pattern else []
        if fnmatch.filter([*runs, *paths], pattern):
            return True
    return False


def below(root: str, path: str) -> str:
    return path.removeprefix(root).lstrip("/")


def some(names: list[str], count: int | None = None, shown: int = 5) -> str:
    """The first few of `count` names, for a one-line message."""
    rest = (len(names) if count is None else count) - len(names[:shown])
    return ", ".join(map(repr, names[:shown])) + (f" and {rest} more" if rest else "")


def split_folders(path: str) -> list[str]:
    """The folders such as train/ and test/ in `path`, the training one first, if it has both."""
    folders = sorted(next(os.walk(path), ("", [], []))[1])
    training = [name for name in folders if name.lower() in _TRAINING_SPLITS]
    others = [name for name in folders if name.lower() in _OTHER_SPLITS]
    return [str(Path(path, name)) for name in training + others] if training and others else []


def _check_layout(root: str, folders: list[Entry], loose: list[str]) -> None:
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
        splits == folders and any(entry.is_folder for entry in splits[0].children())
    ):
        first = min(splits, key=lambda folder: folder.name.lower() not in _TRAINING_SPLITS)
        raise DataError(
            f"{root} holds the splits {', '.join(f'{folder.name}/' for folder in splits)} "
            f"rather than classes; pass one of them, such as {first.path}"
        )


class Walk:
    """Follows symbolic links, but enters no folder twice, nor one that holds the root."""

    def __init__(self, root: Entry, exclude: Sequence[str] = ()) -> None:
        self.root, self.exclude = root, exclude
        parents = Path(root.path).resolve().parents if isinstance(root, DiskEntry) else ()
        self.above: set[Hashable] = {root.identity(), *parents}
        self.visited = set(self.above)
        self.excluded = 0
        self.other_files: list[str] = []
        self.other_count = 0

    @property
    def but_excluded(self) -> str:
        return " but those that --exclude leaves out" * bool(self.excluded)

    def folders_and_images(self, folder: Entry) -> tuple[list[Entry], list[str]]:
        entries = list(self._children(folder))
        folders = [e for e in entries if e.is_folder and e.identity() not in self.above]
        return folders, [e.name for e in entries if not e.is_folder and self._is_image(e)]

    def files(self, folder: Entry) -> Iterator[Entry]:
        for entry in self._children(folder):
            if not entry.is_folder:
                yield entry
            elif (identity := entry.identity()) not in self.visited:
                self.visited.add(identity)
                yield from self.files(entry)

    def images(self, folder: Entry) -> Iterator[ImageSource]:
        for entry in self.files(folder):
            if self._is_image(entry):
                yield entry.source()
            elif not entry.name.lower().endswith((*_NOTE_SUFFIXES, _OVERVIEW_SUFFIX)):
                self.other_count += 1
                self.other_files = [*self.other_files[:4], entry.path]

    def warn_of_other_files(self) -> None:
        if self.other_count:
            warn(
                f"left out {self.other_count} file(s) in {self.root.path} that are not "
                f"{FORMAT_NAMES} images: {some(self.other_files, self.other_count)}"
            )

    def _is_image(self, entry: Entry) -> bool:
        return is_image(entry) and not (_is_odd_array(entry) and self._has_other_formats)

    @cached_property
    def _has_other_formats(self) -> bool:
        files = Walk(self.root, self.exclude).files(self.root)
        return any(not _is_npy(entry) and is_image(entry) for entry in files)

    def _children(self, folder: Entry) -> Iterator[Entry]:
        for entry in folder.children():
            if is_excluded(self.exclude, below(self.root.path, entry.path), entry.path):
                self.excluded += 1
            else:
                yield entry


def is_image(entry: Entry) -> bool:
    """A file named as an image counts even when damaged, so that it is reported."""
    name = entry.name.lower()
    if name.endswith(IMAGE_SUFFIXES):
        return True
    if name.endswith((*_CAMERA_RAW_SUFFIXES, _OVERVIEW_SUFFIX)):
        return False
    try:
        with entry.source().file() as file:
            return has_image_header(file)
    except ImageError:
        return name.endswith(_MAYBE_IMAGE_SUFFIXES)


def _is_npy(entry: Entry) -> bool:
    return entry.name.lower().endswith(".npy")


def _is_odd_array(entry: Entry) -> bool:
    if not _is_npy(entry):
        return False
    try:
        with entry.source().file() as file:
            return not is_plainly_picture(file)
    except ImageError:
        return False
