"""Finding the images in a folder or archive."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from bayesgate.data.formats.decoding import has_image_header
from bayesgate.data.formats.lfs import START, is_lfs_pointer
from bayesgate.data.formats.npy import is_plainly_picture
from bayesgate.data.formats.photos import FORMAT_NAMES
from bayesgate.data.image_source import (
    IMAGE_SUFFIXES,
    ImageSource,
    UnreadableSource,
    is_clip,
    is_named_as_picture,
)
from bayesgate.data.layouts.entries import ARCHIVE_SUFFIXES, DISK, Entry, entry_at, leads_into_file
from bayesgate.data.split_names import are_splits, purposes
from bayesgate.data.stores.addresses import joined
from bayesgate.data.stores.driver import ahead
from bayesgate.data.stores.store import Store
from bayesgate.data.wording import some
from bayesgate.errors import DataError, ImageError, warn

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # as Hugging Face names them
# These pass for TIFF, but their first frame is a small preview.
_CAMERA_RAW_SUFFIXES = (".arw", ".cr2", ".dng", ".nef", ".orf", ".pef", ".rw2", ".srw")
_NOTE_SUFFIXES = (
    *(".txt", ".md", ".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".xml"),
    *(".yaml", ".yml", ".xmp", ".aae", ".geojson"),
)
_MAYBE_IMAGE_SUFFIXES = (".dcm", ".dicom", ".npy")  # The header tells, if it can be read.
_OVERVIEW_SUFFIX = ".ovr"  # GDAL's pyramid levels of the file beside it
_UNREMARKED_SUFFIXES = (*_NOTE_SUFFIXES, _OVERVIEW_SUFFIX, ".cls")
_SHARD = re.compile(r"\d-of-\d+.*\.parquet$")  # as Hugging Face names them


class NoImagesError(DataError):
    """A folder has no image files, though it may have shards."""


def images_in(
    folder: Entry, exclude: Sequence[str] = (), clips: bool = False
) -> Iterator[ImageSource]:
    """Every image at any depth, by name, one folder's listing in memory at a time."""
    walk = Walk(folder, exclude, clips)
    found = False
    for source in walk.images(folder):
        found = True
        yield source
    if not found:
        raise NoImagesError(f"{folder.path} holds no images ({FORMAT_NAMES}){walk.but_excluded}")
    walk.warn_of_other_files()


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


def split_folders(path: str) -> list[str]:
    """The folders such as train/ and test/ in `path`, the training one first, if it has both."""
    folder = None if leads_into_file(path) else entry_at(path)
    children = folder.children() if folder and folder.is_folder else []
    folders = {each.name: each for each in children if each.is_folder}
    found = purposes(folders)
    if not are_splits(found) or has_metadata(each.name for each in children):
        return []
    names = sorted(found, key=lambda name: found[name] != "train")
    return [unwrapped(folders[name]._replace(path=joined(path, name))).path for name in names]


def unwrapped(folder: Entry) -> Entry:
    """Unpacking an archive often puts a folder into another of the same name."""
    inner = Walk(folder).folders(folder)
    return unwrapped(inner[0]) if [each.name for each in inner] == [folder.name] else folder


def has_metadata(names: Iterable[str]) -> bool:
    return any(name.lower() in METADATA for name in names)


class Walk:
    """Follows symbolic links, but enters no folder twice, nor one that holds the root.

    Among photos, `clips` count only on request: a phone keeps one beside each live photo.
    """

    def __init__(self, root: Entry, exclude: Sequence[str] = (), clips: bool = False) -> None:
        self.root, self.exclude, self._clips = root, exclude, clips
        parents = Path(root.path).resolve().parents if root.system is DISK else ()
        self.above: set[Hashable] = {root.identity(), *parents}
        self.visited = set(self.above)
        self.excluded = 0
        self.other_files: list[str] = []
        self.notes: list[Entry] = []
        self.dangling: list[UnreadableSource] = []

    @property
    def but_excluded(self) -> str:
        return " but those that `exclude` leaves out" if self.excluded else ""

    def folders(self, folder: Entry) -> list[Entry]:
        return [e for e in self._children(folder) if e.is_folder and e.identity() not in self.above]

    def loose_images(self, folder: Entry) -> list[ImageSource]:
        """Those in the folder itself. Other files are usual there, and not counted."""
        files = (entry for entry in self._children(folder) if not entry.is_folder)
        return [source for _, source in self._with_sources(files) if source]

    def files(self, folder: Entry) -> Iterator[Entry]:
        for entry in self._children(folder):
            if not entry.is_folder:
                yield entry
            elif (identity := entry.identity()) not in self.visited:
                self.visited.add(identity)
                yield from self.files(entry)

    def images(self, folder: Entry) -> Iterator[ImageSource]:
        for entry, source in self._with_sources(self.files(folder)):
            is_note = not source and entry.name.lower().endswith(_UNREMARKED_SUFFIXES)
            if source:
                yield source
            elif not is_note or _SHARD.search(entry.name):
                self.other_files.append(entry.path)

    def warn_of_other_files(self) -> None:
        if self.other_files:
            warn(
                f"left out {len(self.other_files)} file(s) in {self.root.path} that are not "
                f"{FORMAT_NAMES} images: {some(self.other_files)}"
                + advice_on_clips(self.other_files)
            )

    def _with_sources(self, files: Iterable[Entry]) -> Iterator[tuple[Entry, ImageSource | None]]:
        def judged(file: Entry) -> tuple[Entry, bool]:
            if is_clip(file.name) and (self._clips or not self._has_other_formats):
                return file, True
            return file, is_image(file) and not (_is_odd_array(file) and self._has_other_formats)

        def waits(file: Entry) -> bool:
            return file.system.is_remote and not is_named_as_picture(file.name)

        for file, is_taken in ahead(judged, files, waits):
            yield file, file.source() if is_taken else self._passed_over(file)

    def _passed_over(self, entry: Entry) -> ImageSource | None:
        if entry.name.lower().endswith(_NOTE_SUFFIXES):
            self.notes.append(entry)
        elif reason := missing_target(entry):
            self.dangling.append(UnreadableSource(reason, entry.path))
            return self.dangling[-1]
        return None

    @cached_property
    def _has_other_formats(self) -> bool:
        files = Walk(self.root, self.exclude).files(self.root)
        return any(not _is_npy(entry) and is_image(entry) for entry in files)

    def _children(self, folder: Entry) -> list[Entry]:
        children, root = folder.children(), self.root.path
        taken = [e for e in children if not is_excluded(self.exclude, below(root, e.path), e.path)]
        self.excluded += len(children) - len(taken)
        if isinstance(folder.system, Store):
            folder.system.expect(entry.path for entry in taken if entry.is_folder)
        return taken


def advice_on_clips(left_out: Iterable[str]) -> str:
    return "; `every=1` takes a frame a second of clips" if any(map(is_clip, left_out)) else ""


def is_image(entry: Entry) -> bool:
    """A file named as an image counts even when damaged, so that it is reported."""
    name = entry.name.lower()
    if name.endswith(IMAGE_SUFFIXES):
        return True
    if name.endswith((*_CAMERA_RAW_SUFFIXES, _OVERVIEW_SUFFIX)) or is_clip(name):
        return False
    if entry.system.is_remote and name.endswith((*_NOTE_SUFFIXES, *ARCHIVE_SUFFIXES, ".cls")):
        return False  # Asking would double the requests.
    try:
        with entry.source().glance() as file:
            if "." not in name and is_lfs_pointer(file.read(START)):
                return True
            file.seek(0)
            return has_image_header(file)
    except ImageError:
        return name.endswith(_MAYBE_IMAGE_SUFFIXES)


def missing_target(entry: Entry) -> str | None:
    """Why a link leads nowhere, if it does."""
    if entry.system is not DISK or os.path.exists(entry.path):  # noqa: PTH110
        return None
    with contextlib.suppress(OSError):
        target = Path(entry.path).readlink()
        return f"a link whose target {str(target)!r} is missing; mount its disk"
    return None


def _is_npy(entry: Entry) -> bool:
    return entry.name.lower().endswith(".npy")


def _is_odd_array(entry: Entry) -> bool:
    if not _is_npy(entry):
        return False
    try:
        with entry.source().glance() as file:
            return not is_plainly_picture(file)
    except ImageError:
        return False
