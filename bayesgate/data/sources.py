"""The one way from a user's input to images that are read on demand."""

import io
import itertools
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Unpack

import numpy as np
from PIL import Image

from bayesgate.data.image_source import (
    MISSING,
    ArraySource,
    BytesSource,
    FileSource,
    ImageSource,
    UnreadableSource,
    is_named_as_picture,
    source_of_pil,
)
from bayesgate.data.in_memory.arrays import as_batch, dataset_elements
from bayesgate.data.in_memory.datasets import (
    Example,
    Fetch,
    LazySource,
    frame_examples,
    indexed_examples,
    row_example,
)
from bayesgate.data.in_memory.foreign import (
    OpenFile,
    is_array_like,
    is_data_frame,
    is_indexed_dataset,
    is_open_file,
    is_tf_dataset,
)
from bayesgate.data.in_memory.hub_images import undecoded
from bayesgate.data.keywords import Listing, SourceKeywords, user_path
from bayesgate.data.layouts.entries import ARCHIVE_SUFFIXES, Entry, entry_at, leads_into_file
from bayesgate.data.layouts.folders import NoImagesError, images_in, is_excluded
from bayesgate.data.layouts.patterns import NoMatchError, is_pattern, matches
from bayesgate.data.layouts.shards import in_each, shards_in
from bayesgate.data.reading import Reading
from bayesgate.data.regions.boxes.finding import ANNOTATION_SUFFIXES
from bayesgate.data.regions.boxes.matching import boxes_in, boxes_of, read_boxes
from bayesgate.data.regions.cutting import Tiling
from bayesgate.data.regions.dividing import divided, to_divide
from bayesgate.data.regions.table_rows import RowRegions
from bayesgate.data.regions.undivided import all_regions
from bayesgate.data.stores.addresses import entered, is_in_a_bucket, is_url
from bayesgate.data.stores.fetched import RemoteFile
from bayesgate.data.tables.locating import Locator, unfetched
from bayesgate.data.tables.reader import read_rows
from bayesgate.data.tables.sheets import is_table
from bayesgate.errors import DataError


def iter_images(
    inputs: object,
    reading: Reading | None = None,
    tilings: Iterable[Tiling | None] = (),
    **keywords: Unpack[SourceKeywords],
) -> Iterator[ImageSource]:
    """The images of a path, folder, table, bytes, array, PIL image, dataset, or iterable of them.

    Lazy, and in input order. A bad file fails only when its source is read. `reading` and `tilings`
    are those of the model which they are for. For a cluster, files stay `Undivided`.
    """
    listing = Listing.of(keywords, reading, False, tilings)
    sources = sources_of(inputs, listing)
    if listing.cutting.boxes is not None:
        return divided(boxes_in(list(all_regions(sources)), listing))
    is_listed = isinstance(inputs, list) and all(isinstance(i, ImageSource) for i in inputs)
    return divided(to_divide(source, listing, unasked=not is_listed) for source in sources)


def sources_of(inputs: object, listing: Listing, count: int | None = None) -> Iterator[ImageSource]:
    """`count` is the number of images, where labels tell it."""
    inputs = undecoded(inputs)
    if isinstance(inputs, ImageSource):
        yield inputs
    elif isinstance(inputs, str | os.PathLike):
        yield from _from_path(user_path(inputs), listing)
    elif isinstance(inputs, bytes | bytearray | memoryview):
        yield BytesSource(bytes(inputs))
    elif isinstance(inputs, Image.Image):
        yield source_of_pil(inputs)
    elif is_open_file(inputs):
        yield _from_open_file(inputs)
    elif is_tf_dataset(inputs):
        for images, _ in dataset_elements(inputs):
            yield from sources_of(images, listing)
    elif is_data_frame(inputs):
        yield from _images_of(frame_examples(inputs, listing, labelled=False), listing)
    elif is_array_like(inputs):
        yield from _from_array(np.asarray(inputs), listing, count)
    elif isinstance(inputs, Mapping):
        yield from _from_dictionary(inputs, listing)
    elif is_indexed_dataset(inputs):
        yield from _images_of(indexed_examples(inputs, listing, labelled=False), listing)
    elif isinstance(inputs, Iterable):
        yield from _from_items(inputs, listing)
    else:
        raise DataError(
            f"the {type(inputs).__name__} {inputs!r:.60} is no image; "
            "pass paths, folders, bytes, NumPy arrays or PIL images"
        )


def with_sources(
    examples: Iterable[Example], listing: Listing
) -> Iterator[tuple[Example, ImageSource]]:
    """Each example that is not excluded, with its one image or region."""
    region = RowRegions(listing)
    for number, (example, source) in enumerate(_with_whole_sources(examples, listing)):
        yield example, region(source, example.cells, f"row {number}") if example.cells else source


def _with_whole_sources(
    examples: Iterable[Example], listing: Listing
) -> Iterator[tuple[Example, ImageSource]]:
    locator = Locator(".", [], listing) if listing.image_folder is not None else None
    for number, example in enumerate(examples):
        image = example.image
        if isinstance(image, Fetch):
            yield example, LazySource(image, lambda found: _only_source(found, listing))
        elif locator and isinstance(image, str | os.PathLike | int):
            if source := locator.source(str(image), f"row {number}"):
                yield example, source
        elif example.cells and (refused := _unfetched(image, listing)):
            yield example, refused
        elif not isinstance(image, str | os.PathLike) or not is_left_out(image, listing):
            own = image.copy() if type(image) is np.ndarray else image
            yield example, _only_source(own, listing)


def _unfetched(cell: object, listing: Listing) -> ImageSource | None:
    """Rows in memory usually come from a table, so its rule for URLs holds."""
    url = cell.get("bytes") or cell.get("path") if isinstance(cell, Mapping) else cell
    if isinstance(url, str) and is_url(entered(url)) and not is_in_a_bucket(entered(url)):
        return unfetched(entered(url), listing)
    return None


def _images_of(examples: Iterable[Example], listing: Listing) -> Iterator[ImageSource]:
    return (source for _, source in with_sources(examples, listing))


def _only_source(image: object, listing: Listing) -> ImageSource:
    found = list(itertools.islice(sources_of(image, listing, 1), 2))
    if len(found) != 1:
        raise DataError(f"a row must hold one image, not {image!r:.60}")
    return found[0]


def is_left_out(path: str | os.PathLike[str], listing: Listing) -> bool:
    """Of a path with no folder of data above it, the name counts, and that of its folder."""
    text = user_path(path)
    return is_excluded(listing.exclude, "/".join(text.split("/")[-2:]), text)


def _from_items(items: Iterable[object], listing: Listing) -> Iterator[ImageSource]:
    if listing.image_folder and isinstance(items, list) and all(type(i) is dict for i in items):
        yield from _images_of((row_example(row, listing, False) for row in items), listing)
        return  # One search has served them all.
    is_stream = isinstance(items, Iterator)
    for item in items:
        if is_stream and isinstance(item, str | os.PathLike):
            try:
                yield from sources_of(item, listing)
            except DataError as error:  # One odd path does not end a stream.
                yield UnreadableSource(str(error), user_path(item))
        else:
            # A generator, such as a camera's, may fill the same array again.
            own = item.copy() if is_stream and isinstance(item, np.ndarray) else item
            yield from sources_of(own, listing)


def _from_dictionary(row: Mapping[str, object], listing: Listing) -> Iterator[ImageSource]:
    if row.keys() == {"bytes", "path"}:  # An image that Hugging Face has not decoded.
        return sources_of(_unfetched(row, listing) or row["bytes"] or row["path"], listing)
    return _images_of([row_example(row, listing, labelled=False)], listing)


def _from_array(array: np.ndarray, listing: Listing, count: int | None) -> Iterator[ImageSource]:
    """Of pixels, or of paths and other objects."""
    if array.dtype.kind in "OUST":
        return sources_of(array.ravel().tolist(), listing)
    return map(ArraySource, as_batch(array, listing.reading, count))


def _from_path(path: str, listing: Listing) -> Iterator[ImageSource]:
    is_plain = is_named_as_picture(path) and not (leads_into_file(path) or is_pattern(path))
    # A list of URLs is not looked up one by one: a file that is missing fails when it is read.
    entry = None if is_plain and is_url(path) else entry_at(path, listing.encoding)
    first: list[Entry] = []
    if entry is None and is_pattern(path):
        found = matches(path, listing.encoding)
        with suppress(NoMatchError):  # Then it is a missing file with an odd name.
            first.append(next(found))
    if first:
        yield from _from_entries(itertools.chain(first, found), listing)
    else:
        yield from _from_entry(path, entry, listing)


def _from_entries(entries: Iterable[Entry], listing: Listing) -> Iterator[ImageSource]:
    parts = in_each(entries, lambda entry: _from_entry(entry.path, entry, listing))
    return itertools.chain.from_iterable(parts)


def _from_entry(path: str, entry: Entry | None, listing: Listing) -> Iterator[ImageSource]:
    if entry and path.lower().endswith(ARCHIVE_SUFFIXES) and not entry.is_folder:
        entry = entry_at(path, listing.encoding, entry.system)
    if entry and entry.is_folder:
        yield from _from_folder(entry, listing)
    elif entry and is_table(path) and entry.is_file:
        yield from (source for _, source in read_rows(path, listing, labelled=False))
    elif entry and path.lower().endswith(ANNOTATION_SUFFIXES) and listing.cutting.boxes is None:
        yield from boxes_of(read_boxes(path, listing), [], listing)
    elif not is_left_out(path, listing):
        yield entry.source() if entry else _unseen(path)


def _unseen(path: str) -> ImageSource:
    if not is_url(path):
        return FileSource(path)
    if leads_into_file(path):
        return UnreadableSource(MISSING, path)
    return RemoteFile(path, secrets.token_hex(8))


def _from_folder(folder: Entry, listing: Listing) -> Iterator[ImageSource]:
    try:
        yield from images_in(folder, listing.exclude, clips=listing.cutting.takes_clips)
    except NoImagesError:
        shards = shards_in(folder, listing)
        if (first := next(shards, None)) is None:
            raise
        yield from _from_entries(itertools.chain([first], shards), listing)


def _from_open_file(file: OpenFile) -> ImageSource:
    if isinstance(file, io.TextIOBase):
        raise DataError("an image file must be opened in binary mode ('rb')")
    if hasattr(file, "seekable") and hasattr(file, "seek") and file.seekable():
        file.seek(0)  # A buffer that was just written stands at its end.
    return BytesSource(file.read())
