"""Keeps the pictures that commands write out of the folders that commands read.

There, the next `predict` would answer them, and the next update would learn them.
"""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn, Unpack

from bayesgate.curation.sorting import class_folders
from bayesgate.data.image_source import IMAGE_SUFFIXES, is_clip
from bayesgate.data.keywords import SourceKeywords, user_path
from bayesgate.data.layouts.entries import Entry, entry_at
from bayesgate.data.layouts.folders import Walk, is_image
from bayesgate.data.regions.region import FILE_MARK
from bayesgate.data.sources import FileSource, ImageSource
from bayesgate.data.stores.addresses import refuse_url
from bayesgate.errors import BayesGateError, DataError
from bayesgate.model.state import State
from bayesgate.types import ImageInput, Label, PathLike

_LISTED = 1000  # files of a folder,
_SAMPLED = 8  # of which these are looked up in the ledger
_NAMED_FOLDERS, _OTHER_FOLDERS = 8, 4


class _Learned(NamedTuple):
    label: Label
    path: str


def sources_to_sort(
    state: State, images: ImageInput, into: PathLike | None, **keywords: Unpack[SourceKeywords]
) -> Iterable[ImageSource]:
    """The sources of `images`, unless `into` is no place to sort them."""
    sources: Iterable[ImageSource] = state.sources(read_outside(into, images), **keywords)
    if into is not None:
        names = class_folders(into, state.knowledge.classes).values()
        sources = _not_from([_real(into) / name for name in names], sources, into)
        if found := _training_folder(state, into):
            folder, learned = found
            if folder != _real(into) or not _are_links(learned, sources := list(sources)):
                _refuse_as_training_folder(into, folder)
    if isinstance(images, list) and all(isinstance(each, ImageSource) for each in images):
        return list(sources)  # so that the progress bar knows the time left
    return sources


def sources_to_draw(
    state: State, images: ImageInput, into: PathLike | None, **keywords: Unpack[SourceKeywords]
) -> list[ImageSource]:
    """The sources of `images`, unless the folder `into` is no place for pictures of them."""
    sources = list(state.sources(read_outside(into, images), **keywords))
    if into is not None:
        check_beside(state, into, sources)
    return sources


def check_picture(state: State, file: PathLike, inputs: Iterable[object]) -> None:
    """Refuse a single picture in one of the folders `inputs`, or in a training folder."""
    refuse_url(file)
    paths = [each for each in inputs if isinstance(each, str | os.PathLike)]
    if Path(file).suffix.lower() in IMAGE_SUFFIXES and not Path(file).name.startswith("."):
        for into in (Path(file).parent, _real(file).parent):
            read_outside(into, paths)
            check_beside(state, into, [])


def check_beside(state: State, into: PathLike, sources: Iterable[ImageSource]) -> None:
    """Refuse a folder that is read file by file, as with `photos/*`, or is in a training folder."""
    refuse_url(into)
    real = _real(into)
    files = [Path(str(source.path)) for source in sources if _is_file(source)]
    ways = {folder for folder in {file.parent for file in files} if _real(folder) == real}
    read = {file.name for file in files if file.parent in ways}
    others = (each for each in _children(entry_at(str(real))) if each.name not in read)
    if len(read) > 1 and not any(is_image(each) for each in others if not each.is_folder):
        _refuse_as_input(into, Path(into))
    if found := _training_folder(state, into):
        _refuse_as_training_folder(into, found[0])


def read_outside(into: PathLike | None, inputs: ImageInput) -> ImageInput:
    """`inputs`, unless the folder `into` lies in one of them. A stream is checked as it comes."""
    if into is None:
        return inputs
    refuse_url(into)
    around = _around(into)

    def checked(given: ImageInput) -> ImageInput:
        if isinstance(given, str | os.PathLike):
            if os.path.isdir(path := user_path(given)) and _real(path) in around:  # noqa: PTH112
                _refuse_as_input(into, Path(path))
        elif isinstance(given, list | tuple):
            return [checked(each) for each in given] if _has_paths(given) else given
        elif isinstance(given, Iterator) and not hasattr(given, "read"):
            return map(checked, given)
        return given

    return checked(inputs)


def _has_paths(items: Iterable[object]) -> bool:
    return any(isinstance(each, str | os.PathLike | Iterator) for each in items)


def _real(path: PathLike) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _around(into: PathLike) -> list[Path]:
    """The folders whose reading reaches `into`, nearest first. Hidden names are never read."""
    found = []
    for way in (_real(into), Path(os.path.abspath(Path(into).expanduser()))):  # noqa: PTH100
        for folder in (way, *way.parents):
            found.append(_real(folder))
            if folder.name.startswith("."):
                break
    return list(dict.fromkeys(found))


def _is_file(source: ImageSource) -> bool:
    return isinstance(source, FileSource) and "\0" not in str(source.path)


def _not_from(
    folders: Iterable[Path], sources: Iterable[ImageSource], into: PathLike
) -> Iterator[ImageSource]:
    taken, passed = set(folders), None
    for source in sources:
        if _is_file(source.whole) and (parent := Path(str(source.path)).parent) != passed:
            for folder in taken.intersection([_real(parent), *_real(parent).parents]):
                _refuse_as_input(into, folder)
            passed = parent
        yield source


def _training_folder(state: State, into: PathLike) -> tuple[Path, list[_Learned]] | None:
    """A model stores no paths, so the folder is known by the learned images in its classes."""
    if not state.ledger.entries:
        return None
    classes = {str(label).casefold() for label in state.knowledge.classes}
    home, ledger = _real("~"), state.ledger
    places = (place for task in ledger.entries for place in ledger.places_in(task))
    known = {ledger.key(p).hex()[FILE_MARK]: p.label for p in places}  # as a whole, or in regions
    for folder in _around(into):
        inner = [each for each in _children(entry_at(str(folder))) if each.is_folder]
        named = [each for each in inner if each.name.casefold() in classes][:_NAMED_FOLDERS]
        found = [_learned_among(known, Walk(each).files(each)) for each in named]
        if state.learner.as_defect_finder() and not home.is_relative_to(folder):
            found.append(_learned_among(known, _children(entry_at(str(folder)))))  # a plain one
        if not any(found) and not home.is_relative_to(folder):  # Classes may have been renamed.
            found = [_learned_among(known, _children(each)) for each in inner[:_OTHER_FOLDERS]]
            found = [each for each in found if len({image.label for image in each}) == 1]
            found = found if len({each[0].label for each in found}) > 1 else []
        if any(found):
            return folder, [image for each in found for image in each]
    return None


def _children(folder: Entry | None) -> list[Entry]:
    with suppress(DataError):
        return folder.children() if folder and folder.is_folder else []
    return []


def _learned_among(known: Mapping[str, Label], entries: Iterable[Entry]) -> list[_Learned]:
    """Of a sample of the images, if those are at least half of it."""
    with suppress(DataError):
        files = [each for each in itertools.islice(entries, _LISTED) if not each.is_folder]
        sample = [
            e for e in files[:: len(files) // _SAMPLED or 1] if is_clip(e.name) or is_image(e)
        ]
        labels = [known.get(each.source().digest()[FILE_MARK]) for each in sample]
        pairs = zip(labels, sample, strict=True)
        learned = [_Learned(label, each.path) for label, each in pairs if label is not None]
        return learned if 2 * len(learned) >= len(sample) else []
    return []


def _are_links(learned: Iterable[_Learned], sources: Iterable[ImageSource]) -> bool:
    """As an earlier run leaves them, when it sorts images that were learned."""
    wanted = {_identity(image.path) for image in learned}
    return wanted <= {_identity(str(source.path)) for source in sources if _is_file(source)}


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        about = Path(path).stat()
        return about.st_dev, about.st_ino
    return None


def _refuse_as_input(into: PathLike, folder: Path) -> NoReturn:
    raise BayesGateError(
        f"cannot write into {into}: the images in {folder} are being read, and the next predict "
        "or learn would take the new files for more of them; name a place outside that folder"
    )


def _refuse_as_training_folder(into: PathLike, folder: Path) -> NoReturn:
    raise BayesGateError(
        f"cannot write into {into}: {folder} holds classes that the model has learned, and the "
        "next update would learn the new files too; name a place outside that folder"
    )
