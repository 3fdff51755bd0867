"""Labelled regions: boxes, tiles within outlines, and the frames or tiles of labelled files."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bayesgate.data.image_source import TIFF_SUFFIXES, ImageSource, is_clip
from bayesgate.data.keywords import Listing
from bayesgate.data.layouts.class_folders import is_store
from bayesgate.data.layouts.entries import Entry, entry_at
from bayesgate.data.layouts.folders import Walk, below, has_metadata, is_image
from bayesgate.data.regions.boxes.finding import annotations_at, labelled_images
from bayesgate.data.regions.boxes.placing import regions_in
from bayesgate.data.regions.boxes.sidecars import ImagesByStem
from bayesgate.data.regions.dividing import to_divide
from bayesgate.data.regions.places import TILE_COLUMNS
from bayesgate.data.regions.region import Void
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.regions.tiles import Grid, at_one_resolution
from bayesgate.data.regions.undivided import Undivided, numbered_regions
from bayesgate.data.split_names import UNMARKED, Purpose, pick, split_among
from bayesgate.data.wording import some
from bayesgate.errors import DataError, ImageError, warn

if TYPE_CHECKING:
    from bayesgate.data.regions.outlines import Outlines

_OUTLINES = ".geojson"


class Labelled(NamedTuple):
    source: ImageSource
    labels: list[str]  # one, but for a whole image that its boxes tag
    split: str | None


def labelled_regions(
    data: Entry, listing: Listing, purpose: Purpose | None, known: Collection[str] = ()
) -> list[Labelled] | None:
    """None unless the file or folder labels its images with boxes or outlines.

    For a model of several labels, each whole image has those of its boxes, which may be none.
    """
    if not _may_hold_regions(data, listing, known):
        return None
    if pairs := _outlined(data, listing):
        _check_no_class_folders(data, listing, "outlines", len(pairs))
        return list(_tiles(pairs, data, listing, purpose))
    if not data.is_folder and data.name.lower().endswith((_OUTLINES, *TIFF_SUFFIXES)):
        raise DataError(
            f"{data.path} is learned only as one of a pair: an image, and beside it its outlines "
            f"under the same name with {_OUTLINES}"
        )
    if (annotations := annotations_at(data, listing)) is None:
        return None
    boxed = sum(bool(image.boxes) for image in annotations.images)
    _check_no_class_folders(data, listing, "boxes", boxed)
    images = labelled_images(annotations, listing, purpose)
    if listing.multi_label:
        return [
            Labelled(source, [box.label for box in image.boxes if box.label], image.split)
            for image, source in images
        ]
    found = [
        Labelled(region, [box.label], image.split)
        for image, source in images
        for region, box in regions_in(image, source, listing.reading)
        if box and box.label
    ]
    boxes = [box for image, _ in images for box in image.boxes]
    if not boxes:
        raise DataError(f"{annotations.path} holds no boxes")
    if crowds := sum(box.crowd for box in boxes):
        warn(
            f"left out {crowds} box(es) of {annotations.path} that hold a crowd, and not one object"
        )
    if unnamed := sum(not box.label for box in boxes):
        warn(f"left out {unnamed} box(es) of {annotations.path} that have no label")
    return found


def to_learn(sources: Sequence[ImageSource], listing: Listing, new_task: bool) -> list[ImageSource]:
    """The same, with clips and large images still to be divided."""
    if new_task:  # It may be one of whole photos, whatever the others are.
        cutting = replace(listing.cutting, learned=(*listing.cutting.learned, None))
        cutting = at_one_resolution(cutting, sources) if cutting.asks_for_tiles else cutting
        listing = replace(listing, cutting=cutting)
    return [to_divide(source, listing, unasked=True) for source in sources]


def learnable(sources: Sequence[ImageSource]) -> list[tuple[int, ImageSource]]:
    """What there is to learn of each row: a file's regions all take its label."""
    found, voids = [], []
    for row, region in numbered_regions(sources):
        if isinstance(region, Void):
            voids.append(region)
        else:
            found.append((row, region))
    if voids:
        causes = some([f"{void.name}: {void.reason}" for void in voids], shown=3)
        if 2 * sum(bool(void.place) for void in voids) > len(sources):
            raise DataError(
                f"most boxes are empty or outside their images ({causes}). If the images are cut "
                "out already, remove the columns of the boxes"
            )
        warn(f"left out {len(voids)} region(s) that hold nothing: {causes}")
    return found


def _may_hold_regions(data: Entry, listing: Listing, known: Collection[str]) -> bool:
    """Not a folder whose classes `class_level` or a metadata table gives, or that are `known`."""
    if not data.is_folder:
        return True
    children = data.children()
    folders = {each.name for each in children if each.is_folder}
    are_classes = listing.class_level or (folders and folders <= set(known))
    return not (are_classes or has_metadata(each.name for each in children))


def _check_no_class_folders(data: Entry, listing: Listing, kind: str, labelled: int) -> None:
    """A few stray annotations must not stand in for folders that label all the images."""
    files = Walk(data, listing.exclude).files(data) if data.is_folder else ()
    paths = [below(data.path, image.path) for image in ImagesByStem(files).images]
    tops = {path.partition("/")[0] for path in paths if "/" in path}
    if len(tops := {name for name in tops if not split_among([name])}) < 2 or is_store(tops):
        return
    advice = f"if {some(sorted(tops))} are the classes, give `class_level=1`"
    if 2 * labelled < len(paths):
        raise DataError(
            f"only {labelled} of the {len(paths)} images in {data.path} have {kind}; {advice}, or "
            "else pass the file of the labels, or leave the other folders out with `exclude`"
        )
    warn(f"took the labels of {data.path} from its {kind}; {advice}")


def _outlined(data: Entry, listing: Listing) -> list[tuple[Entry, Entry]]:
    """Each image with its outlines. `data` is a folder of such pairs, or one of a pair."""
    if data.is_folder:
        files = list(Walk(data, listing.exclude).files(data))
    elif data.name.lower().endswith(_OUTLINES) or (is_image(data) and not is_clip(data.path)):
        folder = entry_at(posixpath.dirname(data.path) or ".", listing.encoding)
        files = [each for each in folder.children() if not each.is_folder] if folder else []
    else:
        return []
    outlines = {e.path[: -len(_OUTLINES)]: e for e in files if e.name.lower().endswith(_OUTLINES)}
    if not outlines:
        return []
    images: dict[Entry, list[Entry]] = {}
    for entry in files:
        names = (entry.path, stem := posixpath.splitext(entry.path)[0], stem.removesuffix(".ome"))
        if (own := next(filter(None, map(outlines.get, names)), None)) and is_image(entry):
            images.setdefault(own, []).append(entry)
    pairs = [(image, own) for own, each in images.items() for image in each]
    if not data.is_folder:
        pairs = [pair for pair in pairs if data.name in (pair[0].name, pair[1].name)]
    if len({own for _, own in pairs}) < len(pairs):
        own, each = next(item for item in images.items() if item[1][1:])
        raise DataError(
            f"{own.path} fits {some([image.name for image in each])}; pass the image that it is "
            "of, or leave the others out with `exclude`"
        )
    if (
        data.is_folder
        and pairs
        and (alone := [e.path for e in outlines.values() if e not in images])
    ):
        warn(f"left out outlines that have no image of their name beside them: {some(alone)}")
    bare = {*ImagesByStem(files).images} - {image for image, _ in pairs}
    if data.is_folder and pairs and bare:
        warn(f"left out images that have no outlines: {some(sorted(e.path for e in bare))}")
    return pairs


def _tiles(
    pairs: Sequence[tuple[Entry, Entry]], data: Entry, listing: Listing, purpose: Purpose | None
) -> Iterator[Labelled]:
    from bayesgate.data.regions.outlines import Outlines  # Shapely is slow to import

    root = data.path if data.is_folder else posixpath.dirname(data.path)
    folders = (
        below(root, image.path).split("/")[:-1] if data.is_folder else [] for image, _ in pairs
    )
    splits = [split_among(each) for each in folders]
    names = [split or UNMARKED for split in splits]
    taken = pick(names, listing.split, purpose if any(splits) else None, data.path, "image")
    if taken.note:
        warn(taken.note)
    wanted = (pair[0] for pair, name in zip(pairs, names, strict=True) if name in taken.names)
    cutting = at_one_resolution(listing.cutting, (image.source() for image in wanted))
    listing = replace(listing, cutting=cutting)
    for (image, outlines), name in zip(pairs, names, strict=True):
        if name not in taken.names:
            continue
        file, drawn = SharedFile(image.source()), Outlines(outlines, listing.label_column)
        for label in drawn.classes:
            tiles = Undivided(file, partial(_inside, drawn, label, listing), TILE_COLUMNS)
            yield Labelled(tiles, [label], name if any(splits) else None)


def _inside(
    outlines: "Outlines", label: str, listing: Listing, file: SharedFile
) -> Iterator[ImageSource]:
    try:
        grid = Grid.over(file, listing.cutting, listing.reading)
        yield from outlines.tiles(label, grid, listing.reading)
    except ImageError as error:
        raise DataError(f"cannot cut {file.source.path} into tiles: {error}") from error
