"""The boxes that `boxes` gives to the images of a command."""

import os
import posixpath
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from bayesgate.data.image_source import ImageSource, UnreadableSource, is_clip
from bayesgate.data.keywords import Listing
from bayesgate.data.layouts.entries import entry_at
from bayesgate.data.regions.boxes.annotations import Annotated, Annotations, Box
from bayesgate.data.regions.boxes.finding import annotations_at, located
from bayesgate.data.regions.boxes.placing import regions_in
from bayesgate.data.regions.boxes.sidecars import stem_of
from bayesgate.data.regions.table_places import place_columns_in
from bayesgate.data.stores.addresses import real_path
from bayesgate.data.tables.locating import agree
from bayesgate.data.tables.reader import open_rows
from bayesgate.data.tables.sheets import is_table
from bayesgate.data.wording import some
from bayesgate.errors import DataError, ImageError, warn

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's
_ELSEWHERE = re.compile(r"/|[a-z][a-z0-9]*:", re.IGNORECASE)  # another machine's path, or a URL


def boxes_in(images: Sequence[ImageSource], listing: Listing) -> Iterator[ImageSource]:
    """Without `images`, the boxes' own file says where they lie."""
    given = listing.cutting.boxes
    if isinstance(given, str):
        yield from boxes_of(read_boxes(given, listing), images, listing)
        return
    boxes = [Box.of(None, numbers, "corner") for numbers in given or ()]
    for source in images:
        image = Annotated(source.path or "the image", boxes, "")
        yield from (region for region, _ in regions_in(image, source, listing.reading))


def boxes_of(
    annotations: Annotations, images: Sequence[ImageSource], listing: Listing
) -> Iterator[ImageSource]:
    region, least = None, listing.cutting.box_confidence
    for image, source in paired(annotations, images, listing):
        for region, _ in regions_in(image, source, listing.reading, least):
            yield region
    if region is None:
        warn(
            f"{annotations.path} has no box for these images, or none that `box_confidence` admits"
        )


def paired(
    annotations: Annotations, images: Sequence[ImageSource], listing: Listing
) -> Iterator[tuple[Annotated, ImageSource]]:
    """An image that is listed again, as in all.json and train.json, has only its new boxes then."""
    seen = defaultdict[object, set[Box]](set)
    for image, source in (
        matched(annotations, images, listing) if images else located(annotations.images, listing)
    ):
        earlier = seen[source.path or source]
        plain = [box._replace(record=None) for box in image.boxes]
        new = [box for box, key in zip(image.boxes, plain, strict=True) if key not in earlier]
        earlier.update(plain)
        yield image._replace(boxes=new), source


def read_boxes(path: str, listing: Listing) -> Annotations:
    if (entry := entry_at(path, listing.encoding)) is None:
        raise DataError(f"no such file or folder: {path!r}")
    if found := annotations_at(entry, listing):
        return found
    if entry.is_folder or not is_table(path):
        raise DataError(
            f"{path} holds no boxes as COCO, YOLO, Pascal VOC, Label Studio, MegaDetector or a "
            "table has them"
        )
    images: dict[tuple[str, str], Annotated] = {}
    with open_rows(path, listing, labelled=False) as rows:
        for row in rows:
            columns, where = (
                place_columns_in(tuple(row.cells.columns.header)),
                f"{path}, row {row.number}",
            )
            if not columns.box:
                raise DataError(f"{path} has no columns of boxes, such as x, y, width and height")
            home = row.base if os.path.isdir(row.base) else posixpath.dirname(path)  # noqa: PTH112
            size = columns.size_in(row.cells.texts, where)
            image = images.setdefault((home, row.written), Annotated(row.written, [], home, size))
            if size and not image.size:
                image = images[home, row.written] = image._replace(size=size)
            if box := columns.box_in(row.cells.texts, is_clip(row.written), where):
                image.boxes.append(box)
    return Annotations("table", path, list(images.values()))


def matched(
    annotations: Annotations, images: Sequence[ImageSource], listing: Listing
) -> Iterator[tuple[Annotated, ImageSource]]:
    """An image has the boxes of its own file; failing that, of the one name that fits its path."""
    if len(images) == len(annotations.images) == 1 and images[0].path is None:
        yield annotations.images[0], images[0]
        return
    given = {_key(source.path or "") for source in images}
    by_key, by_file = defaultdict(list), defaultdict(list)
    for image, file in _with_files(
        [i for i in annotations.images if _key(i.name) in given], listing
    ):
        by_key[_key(image.name)].append((image, file))
        if file:
            by_file[_real(file)].append(image)
    pairs, unlisted, takers = [], [], dict[int, ImageSource]()
    for source in images:
        entries = by_file.get(_real(source), [])
        own = entries[0] if entries else _by_name(source, by_key[_key(source.path or "")])
        if own is None:
            unlisted.append(source)
            continue
        other = takers.setdefault(id(own), source)
        if _real(other) != _real(source) and not _same_content(other, source):
            raise DataError(
                f"{own.name!r} in {annotations.path} fits both {other.path} and {source.path}; "
                "pass only the images that its boxes are of"
            )
        pairs += [(each, source) for each in entries or [own]]
    names = some([source.path or "an image" for source in unlisted])
    if not pairs:
        raise DataError(f"{annotations.path} names none of the images, such as {names}")
    if unlisted:
        warn(f"passed over {len(unlisted)} image(s) that {annotations.path} does not name: {names}")
    yield from pairs


def _with_files(
    images: Sequence[Annotated], listing: Listing
) -> list[tuple[Annotated, ImageSource | None]]:
    files = {}
    with warnings.catch_warnings(action="ignore"), suppress(DataError):
        files = {id(image): source for image, source in located(images, listing)}
    found = ((image, files.get(id(image))) for image in images)
    return [(i, None if isinstance(file, UnreadableSource) else file) for i, file in found]


def _by_name(
    source: ImageSource, named: Sequence[tuple[Annotated, ImageSource | None]]
) -> Annotated | None:
    """Boxes whose own file is at hand go to no other but a copy."""
    folders = list(Path(source.path or "").absolute().parts[:-1])
    free = [image for image, file in named if file is None or _same_content(file, source)]
    fitting = [i for i in free if agree(i.name.replace("\\", "/").split("/")[:-1], folders)]
    fitting = fitting or [image for image in free if _ELSEWHERE.match(image.name)]
    if fitting[1:] and any(image.boxes != fitting[0].boxes for image in fitting):
        raise DataError(f"{source.path} fits the boxes of {some([i.name for i in fitting])}")
    return fitting[0] if fitting else None


def _same_content(ours: ImageSource, theirs: ImageSource) -> bool:
    with suppress(ImageError):
        return ours.digest() == theirs.digest()
    return False


def _key(name: str) -> str:
    name = unicodedata.normalize("NFC", unquote(name)).rpartition("?d=")[2]  # as in a URL
    return _UPLOAD_PREFIX.sub("", stem_of(name)).casefold().partition(".")[0]


def _real(source: ImageSource) -> str:
    return real_path((source.path or "").replace("\0", ""))
