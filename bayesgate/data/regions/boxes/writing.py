"""Answers as COCO's or MegaDetector's JSON. A document of the same kind keeps all else it holds."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from bayesgate.data.keywords import Listing
from bayesgate.data.layouts.entries import entry_at
from bayesgate.data.regions.boxes.annotations import Annotations
from bayesgate.data.regions.boxes.matching import matched, read_boxes
from bayesgate.data.regions.boxes.placing import regions_in
from bayesgate.data.regions.places import BOX_COLUMNS, place_in
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.regions.undivided import regions_of
from bayesgate.data.stores.addresses import slashed
from bayesgate.data.stores.store import Store
from bayesgate.errors import ImageError

Row: TypeAlias = Mapping[str, Any]
Document: TypeAlias = dict[str, Any]

AUTHOR = "bayesgate"
_DIGITS = 4


class _Image(NamedTuple):
    name: str
    size: tuple[int, int]
    rows: list[Row]


def as_coco(rows: Sequence[Row], classes: Sequence[object], listing: Listing) -> Document:
    """Boxes that were not answered are left out."""
    if given := _given(listing, "COCO"):
        document = given.document
        answered = [(dict(record), row) for record, row in _records(given, rows, listing)]
    else:
        document, answered = {"images": []}, []
        for number, (name, (width, height), own) in enumerate(_images(rows, listing), 1):
            document["images"] += [
                {"id": number, "file_name": name, "width": width, "height": height}
            ]
            for row in own:
                box = [row[column] for column in BOX_COLUMNS]
                record = {"id": len(answered) + 1, "image_id": number, "bbox": box}
                answered.append((record | {"area": box[2] * box[3], "iscrowd": 0}, row))
    ids = _numbered([*classes, *(row["label"] for _, row in answered)], 1)
    for record, row in answered:
        record.update(category_id=ids[str(row["label"])], **_doubts(row))
        record["score"] = round(row["confidence"], _DIGITS)
    return _signed(document) | {
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [record for record, _ in answered],
    }


def as_megadetector(rows: Sequence[Row], classes: Sequence[object], listing: Listing) -> Document:
    """The answers are the detections' `classifications`, in place of any earlier ones."""
    if given := _given(listing, "MegaDetector"):
        document, answered = given.document, list(_records(given, rows, listing))
        document.pop("classification_category_descriptions", None)
        for name in ("classifier_metadata", "classification_completion_time"):
            (document.get("info") or {}).pop(name, None)  # Timelapse takes thresholds from there.
        for record in filter(None, (box.record for image in given.images for box in image.boxes)):
            record.pop("classifications", None)
    else:
        document, answered = {"info": {"format_version": "1.4"}, "images": []}, []
        document["detection_categories"] = {"1": "animal"}
        for name, size, own in _images(rows, listing):
            shares = (zip(BOX_COLUMNS, size * 2, strict=True) for _ in own)
            found = [
                {"category": "1", "conf": 1.0, "bbox": [round(row[c] / n, 6) for c, n in sides]}
                for row, sides in zip(own, shares, strict=True)
            ]
            document["images"].append({"file": name, "detections": found})
            answered += zip(found, own, strict=True)
    ids = _numbered([*classes, *(row["label"] for _, row in answered)], 0)
    for record, row in answered:
        answer = [str(ids[str(row["label"])]), round(row["confidence"], _DIGITS)]
        record.update(classifications=[answer], **_doubts(row))
    names = {str(number): name for name, number in ids.items()}
    return _signed(document) | {"classification_categories": names}


def _doubts(row: Row) -> Document:
    return {name: row[name] for name in ("unknown", "review", "taxon") if name in row}


def _signed(document: Document) -> Document:
    """At its very start, by which an earlier output is told from somebody's labels."""
    info = {k: v for k, v in dict(document.get("info") or {}).items() if k != "classifier"}
    rest = {key: value for key, value in document.items() if key != "info"}
    return {"info": {"classifier": AUTHOR, **info}, **rest}


def _numbered(labels: Sequence[object], first: int) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(map(str, labels)), first)}


def _given(listing: Listing, kind: str) -> Annotations | None:
    path = listing.cutting.boxes
    found = read_boxes(path, listing) if isinstance(path, str) else None
    return found if found and found.kind == kind and found.document else None


def _by_path(rows: Sequence[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        if row["path"] and row.get("label") is not None and "x" in place_in(row):
            grouped.setdefault(row["path"], []).append(row)
    return grouped


def _records(
    given: Annotations, rows: Sequence[Row], listing: Listing
) -> Iterator[tuple[Document, Row]]:
    grouped = _by_path(rows)
    store = Store()
    sources = [e.source() for path in grouped if (e := entry_at(path, listing.encoding, store))]
    for image, source in matched(given, sources, listing) if sources else ():
        own = {tuple(place_in(row).items()): row for row in grouped[str(source.path)]}
        for each, box in regions_in(image, source, listing.reading, listing.cutting.box_confidence):
            (region,) = regions_of(each)
            if box and box.record and (row := own.get(tuple(region.place.items()))):
                yield box.record, row


def _images(rows: Sequence[Row], listing: Listing) -> Iterator[_Image]:
    """Named from the folder that holds them all, as both formats have it. Frames have no name."""
    stills = _by_path([row for row in rows if "time" not in place_in(row)])
    folders = [os.path.dirname(os.path.abspath(path)) for path in stills]  # noqa: PTH100, PTH120
    start = listing.image_folder or os.path.commonpath(folders or ["."])
    store = Store()
    for path, own in stills.items():
        with suppress(ImageError):
            if entry := entry_at(path, listing.encoding, store):
                size = SharedFile(entry.source()).header(listing.reading).size
                yield _Image(slashed(os.path.relpath(path, start)), size, own)
