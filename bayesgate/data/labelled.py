"""Images with their labels, from class folders, a label table, arrays or a dataset."""

import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from bayesgate.data.groups import groups_of, with_file_groups
from bayesgate.data.image_source import ImageSource
from bayesgate.data.in_memory.arrays import dataset_elements, is_endless
from bayesgate.data.in_memory.class_names import with_class_names, with_label_column
from bayesgate.data.in_memory.datasets import (
    Example,
    frame_examples,
    indexed_examples,
    row_example,
)
from bayesgate.data.in_memory.foreign import (
    is_array_like,
    is_data_frame,
    is_indexed_dataset,
    is_tf_dataset,
)
from bayesgate.data.in_memory.hub_images import undecoded
from bayesgate.data.keywords import DataKeywords, Listing, user_path
from bayesgate.data.labels import FOR_SEVERAL, clean_labels
from bayesgate.data.layouts.class_folders import Layout
from bayesgate.data.layouts.entries import Entry, entry_at
from bayesgate.data.layouts.folders import missing_target
from bayesgate.data.layouts.label_files import metadata_items, refuse_other_labels
from bayesgate.data.layouts.patterns import is_pattern, matches, start_of
from bayesgate.data.layouts.shards import shard_items, shards_in
from bayesgate.data.reading import Reading
from bayesgate.data.regions.cutting import Tiling
from bayesgate.data.regions.labelled import labelled_regions, learnable, to_learn
from bayesgate.data.regions.undivided import any_undivided
from bayesgate.data.sources import is_left_out, sources_of, with_sources
from bayesgate.data.spellings import one_spelling
from bayesgate.data.split_names import EVERY_SPLIT, Purpose, pick
from bayesgate.data.stores.addresses import joined
from bayesgate.data.tables.label_tables import checked_rows, chosen_rows, table_items
from bayesgate.data.tables.samples import holds_samples
from bayesgate.data.tables.selection import Chosen, Item, Selection
from bayesgate.data.tables.sheets import is_table
from bayesgate.data.tags.given import as_judgements, is_batch
from bayesgate.data.tags.judgements import are_judgements, names_in, united
from bayesgate.data.tags.lists import of_lists, split_cells
from bayesgate.data.wording import some
from bayesgate.errors import DataError, Option, OptionError, warn
from bayesgate.runtime import cluster_map
from bayesgate.types import Label, LabelledInput, Labels

_NO_LABELS = (
    "the images have no labels; pass labels too, or a folder of class folders, "
    "a table with path and label columns, or (image, label) pairs"
)
_NO_IMAGES = "the data holds no images"
_BY_ROW = ("sources", "labels", "groups", "splits", "written")
_OF_TABLES = ("image_folder", "path_column", "label_column", "group_column")
_NO_GROUPS = "`group_column` needs a table or rows that have that column; for paths, use `group_by`"


@dataclass(frozen=True)
class LabelledImages:
    """Images of one group stay on one side of a split. `name` is the default task name."""

    sources: list[ImageSource]
    labels: list[Label]
    groups: list[str] | None = None
    name: str | None = None
    unlabelled: int = 0  # rows that were passed over
    origin: str | None = None  # the folder, archive or table; None for data in memory
    guesses: int = 0  # rows from `predict` that nobody changed, and that were left out
    confirming: frozenset[int] = frozenset()  # rows of a review table that decide nothing new
    splits: list[str] | None = None  # of each image, where a column or folders mark them
    written: list[Label] | None = None  # the labels as the data spells them, where that differs
    yes_no_column: str | None = None  # the column that a bare 0 and 1 answer, if it says what
    in_class_folders: bool = False
    single_label: bool = False  # the user says so, whatever the data looks like

    def __post_init__(self) -> None:
        for kind, values in (("labels", self.labels), ("groups", self.groups)):
            if values is not None and len(values) != len(self.sources):
                raise DataError(f"got {len(self.sources)} image(s) but {len(values)} {kind}")

    def __len__(self) -> int:
        return len(self.sources)

    def __repr__(self) -> str:
        classes = len(names_in(self.labels))
        return f"LabelledImages({self.name!r}, {len(self)} images, {classes} classes)"

    def subset(self, indices: Iterable[int]) -> "LabelledImages":
        rows = list(indices)
        columns = {name: getattr(self, name) for name in _BY_ROW}
        taken: dict[str, Any] = {n: c and [c[row] for row in rows] for n, c in columns.items()}
        confirming = frozenset(new for new, row in enumerate(rows) if row in self.confirming)
        return replace(self, **taken, confirming=confirming, unlabelled=0, guesses=0)

    def divided(self) -> "LabelledImages":
        """Once a cluster's workers have told the regions of its files."""
        return _as_regions(self) if any_undivided(self.sources) else self

    def gathered(self, digests: Sequence[str | None]) -> tuple["LabelledImages", list[int]]:
        """Of judgements: each content once, with the labels of all its copies, and their rows."""
        copies: dict[object, list[int]] = {}
        for row, digest in enumerate(digests):
            copies.setdefault(digest or row, []).append(row)
        firsts = [rows[0] for rows in copies.values()]

        def joined(labels: Sequence[Label]) -> list[Label]:
            assert are_judgements(labels)
            return [united([labels[row] for row in rows]) for rows in copies.values()]

        if len(firsts) == len(self):
            return self, firsts
        labels, written = joined(self.labels), self.written and joined(self.written)
        once = replace(self.subset(firsts), labels=labels, written=written)
        return replace(once, unlabelled=self.unlabelled, guesses=self.guesses), firsts

    def by_split(self) -> dict[str, "LabelledImages"]:
        """Empty where the data marks no splits."""
        splits = self.splits or []
        return {
            name: self.subset(row for row, split in enumerate(splits) if split == name)
            for name in dict.fromkeys(splits)
        }


def read_labelled(
    data: "LabelledInput | LabelledImages",
    labels: "Labels | None" = None,
    reading: Reading | None = None,
    *,
    skip_unlabelled: bool = False,
    skip_guesses: bool = False,
    purpose: Purpose | None = None,
    known: Collection[Label] = (),
    tilings: Iterable[Tiling | None] = (),
    multi_label: bool = False,
    **keywords: Unpack[DataKeywords],
) -> LabelledImages:
    """List the images and labels of `data`, without decoding a file.

    `reading` is that of the model which they are for, and `known` are its classes. `purpose`
    chooses among the splits that the data marks. With `multi_label`, each label is a `Judgement`.
    For a cluster, the result is not yet `divided`.
    """
    listing = Listing.of(keywords, reading, True, tilings)
    if multi_label and listing.single_label:
        raise OptionError("`single_label=True` cannot go with a model of `multi_label=True`")
    listing = replace(listing, multi_label=multi_label)
    selection = Selection(skip_unlabelled, skip_guesses, purpose, set(map(str, known)))
    if is_tf_dataset(data) and is_endless(data):
        raise DataError("the dataset repeats without end; pass it without repeat()")
    if labels is not None:
        found = _beside_labels(data, _cleaned(labels, listing, selection.known), listing)
    elif isinstance(data, LabelledImages):
        found = replace(data, labels=_cleaned(data.labels, listing))
    elif isinstance(data, str | os.PathLike):
        found = replace(_from_path(path := user_path(data), listing, selection), origin=path)
    else:
        found = _from_memory(data, listing, selection)
    if not found.sources and not found.guesses and not (skip_unlabelled and found.unlabelled):
        raise DataError(f"{_NO_IMAGES}{' with a label' if found.unlabelled else ''}")
    sources = to_learn(found.sources, listing, new_task=purpose == "train" and not skip_unlabelled)
    found = replace(found, sources=sources, single_label=listing.single_label)
    if (names := one_spelling(found.labels, known, listing.keep_case)) != found.labels:
        found = replace(found, labels=names, written=found.written or found.labels)
    return found if cluster_map.get() and any_undivided(sources) else _as_regions(found)


def _cleaned(labels: object, listing: Listing, known: Collection[str] = ()) -> list[Label]:
    return list(as_judgements(labels, known)) if listing.multi_label else clean_labels(labels)


def _as_regions(data: LabelledImages) -> LabelledImages:
    """Clips become their frames, and large images their tiles. A file's regions are one group."""
    pairs = learnable(data.sources)
    if data.sources and not (pairs or data.guesses or data.unlabelled):
        raise DataError(_NO_IMAGES)
    sources, taken = [source for _, source in pairs], data.subset(row for row, _ in pairs)
    taken = replace(taken, sources=sources, groups=with_file_groups(sources, taken.groups))
    return replace(taken, unlabelled=data.unlabelled, guesses=data.guesses)


def _warn_of_unused(data: str, listing: Listing, *fields: str) -> None:
    if given := [field for field in fields if getattr(listing, field)]:
        names = [str(Option("images" if name == "image_folder" else name)) for name in given]
        advice = (
            "; take its groups from the paths with `group_by`" if "group_column" in given else ""
        )
        warn(f"ignored {' and '.join(names)} for {data}{advice}")


def _beside_labels(data: object, labels: list[Label], listing: Listing) -> LabelledImages:
    _warn_of_unused("images whose labels are given apart", listing, "label_column")
    examples = _rows_in(data, listing) if listing.group_column or listing.image_folder else None
    if examples is None:
        if isinstance(data, np.ndarray) and data.dtype != object:
            _warn_of_unused("an array", listing, "image_folder", "path_column")
        return _from_pairs([(data, labels)], listing, batches=True)
    if len(examples) != len(labels):
        raise DataError(f"got {len(examples)} image(s) but {len(labels)} labels")
    named = (row._replace(label=label) for row, label in zip(examples, labels, strict=True))
    return _from_examples(named, listing, Selection(), cells_count=False)


def _rows_in(data: object, listing: Listing) -> list[Example] | None:
    """Of a DataFrame, or of a list of dictionaries, paths or ids."""
    if is_data_frame(data):
        return list(frame_examples(data, listing, labelled=False))
    items = np.asarray(data).tolist() if is_array_like(data) and np.ndim(data) == 1 else data
    if not isinstance(items, list | tuple):
        return None
    if all(isinstance(item, Mapping) for item in items):
        return [row_example(item, listing, labelled=False) for item in items]
    if all(isinstance(item, str | os.PathLike | int) for item in items):
        return [Example(item, None, None) for item in items]
    return None


def _from_path(path: str, listing: Listing, selection: Selection) -> LabelledImages:
    entry = entry_at(path, listing.encoding)
    if entry is None and is_pattern(path):
        start, shards = start_of(path), matches(path, listing.encoding)
        return _from_shards(shard_items(shards, start, listing), path, start, listing, selection)
    if entry is None:
        raise DataError(f"no such file or folder: {path!r}")
    if (
        regions := labelled_regions(entry, listing, selection.purpose, selection.known)
    ) is not None:
        sources, lists = [each.source for each in regions], [each.labels for each in regions]
        return LabelledImages(
            sources,
            list(of_lists(lists))
            if listing.multi_label
            else clean_labels([one for (one,) in lists]),
            groups_of(sources, None, listing.group_by, entry.path),
            _task_name(entry.path) if entry.is_folder else Path(path).stem,
            splits=[each.split for each in regions if each.split] or None,
        )
    if entry.is_folder:
        shards = iter([entry]) if holds_samples(entry, listing) else shards_in(entry, listing)
        if items := shard_items(shards, entry.path, listing):
            return _from_shards(items, path, entry.path, listing, selection)
        return replace(_from_folder(entry, listing, selection), name=_task_name(entry.path))
    if reason := missing_target(entry):
        raise DataError(f"{path} is {reason}")
    if not is_table(path):
        raise DataError(
            f"{path} is neither a folder or zip archive of class folders, nor a table "
            "(.csv, .tsv, .txt, .jsonl, .xlsx, .parquet)"
        )
    chosen = checked_rows(table_items(path, listing), path, listing, selection)
    root = listing.image_folder or os.path.dirname(path)  # noqa: PTH120
    return replace(_of_rows(chosen, listing, root and joined(root, "")), name=Path(path).stem)


def _from_shards(
    items: list[Item], path: str, root: str, listing: Listing, selection: Selection
) -> LabelledImages:
    chosen = checked_rows(items, path, listing, selection)
    return replace(_of_rows(chosen, listing, root), name=_task_name(root))


def _from_folder(given: Entry, listing: Listing, selection: Selection) -> LabelledImages:
    layout = Layout(given, listing)
    root = layout.root.path
    if listing.class_level is None:
        beside = replace(listing, image_folder=None)
        if items := metadata_items(layout, beside):
            chosen = checked_rows(items, items[0].origin, beside, selection)
            return _of_rows(chosen, listing, joined(root, ""))
        if not layout.class_names <= set(selection.known) or not layout.class_names:
            refuse_other_labels(layout, listing)
    # No error: a command may be given tables too, which the flags are meant for.
    _warn_of_unused(f"the folder {given.path}", listing, *_OF_TABLES)
    images = layout.classified(selection.purpose, selection.known)
    sources = [image.source for image in images]
    names = list(dict.fromkeys(image.folders[layout.level - 1] for image in images))
    own = (
        of_lists(split_cells(names, selection.known, repeated=True))
        if listing.multi_label
        else clean_labels(names)
    )
    cleaned = dict(zip(names, own, strict=True))
    return LabelledImages(
        sources,
        [cleaned[image.folders[layout.level - 1]] for image in images],
        groups_of(sources, None, listing.group_by, root),
        splits=[image.split for image in images if image.split] or None,
        in_class_folders=True,
    )


def _of_rows(chosen: Chosen, listing: Listing, root: str = "") -> LabelledImages:
    items = chosen.items
    sources, groups = [item.source for item in items], [item.group for item in items]
    return LabelledImages(
        sources,
        _cleaned([item.label for item in items], listing),
        groups_of(sources, None if set(groups) <= {None} else groups, listing.group_by, root),
        unlabelled=chosen.unlabelled,
        guesses=chosen.guesses,
        confirming=frozenset(row for row, item in enumerate(items) if item.marks.confirming),
        splits=[item.split for item in items if item.split] or None,
        yes_no_column=chosen.yes_no_column,
    )


def _task_name(path: str) -> str | None:
    folder = Path(os.path.normpath(Path(path).absolute()))  # A link keeps its own name.
    names = (
        re.sub(r"(?i)\.(zip|tar|tar\.gz|tgz)$", "", each.name) for each in (folder, folder.parent)
    )
    own, above = names
    return (above if own.lower() == "train" else own) or None


def _from_memory(data: object, listing: Listing, selection: Selection) -> LabelledImages:
    if is_tf_dataset(data):
        _warn_of_unused("a tf.data.Dataset", listing, "image_folder", "path_column", "label_column")
        return _from_pairs(dataset_elements(data), listing)
    if isinstance(data, Mapping) and data and all(map(is_indexed_dataset, data.values())):
        wanted = listing.split and pick(list(data), listing.split, None, "the data", "row").names
        if not wanted or len(wanted) > 1:
            raise DataError(f"the data holds the splits {some(list(data))}; pass one of them")
        data, listing = data[wanted.pop()], replace(listing, split=None)
    data = undecoded(data)
    listing = with_label_column(data, listing)
    if is_data_frame(data):
        examples = frame_examples(data, listing, labelled=True)
    elif is_indexed_dataset(data):
        examples = indexed_examples(data, listing, labelled=True)
    elif not isinstance(data, Iterable) or isinstance(data, Mapping):
        raise DataError(_NO_LABELS)
    else:
        items = iter(data)
        first = list(itertools.islice(items, 1))
        items = itertools.chain(first, items)
        if not first or not isinstance(first[0], Mapping):
            _warn_of_unused("pairs", listing, "image_folder", "path_column", "label_column")
            return _from_pairs(items, listing)
        examples = (row_example(item, listing, labelled=True) for item in items)
    return _from_examples(with_class_names(examples, data, listing), listing, selection)


def _from_examples(
    examples: Iterable[Example], listing: Listing, selection: Selection, cells_count: bool = True
) -> LabelledImages:
    items = [
        Item(source, row.label, row.group, "the data", number, row.cells if cells_count else None)
        for number, (row, source) in enumerate(with_sources(examples, listing))
    ]
    if listing.group_column and {item.group for item in items} == {None}:
        raise OptionError(_NO_GROUPS)
    return _of_rows(chosen_rows(items, "the data", listing, selection), listing)


def _from_pairs(pairs: Iterable[object], listing: Listing, batches: bool = False) -> LabelledImages:
    """From (image, label) or (batch of images, batch of labels) pairs."""
    if listing.group_column:
        raise OptionError(_NO_GROUPS)
    if listing.split not in (None, EVERY_SPLIT):
        raise OptionError("`split` needs a table, rows or folders that mark their splits")
    sources: list[ImageSource] = []
    labels: list[object] = []
    everything = replace(listing, exclude=())  # Or images and labels would fall out of step.
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[1] is None:
            raise DataError(_NO_LABELS)
        images, given = pair
        cleaned: Sequence[object]
        if listing.multi_label:
            cleaned = list(given) if batches or is_batch(given) else [given]
        else:
            several = isinstance(given, list | tuple) or np.ndim(given) > 0
            cleaned = clean_labels(given if several else [given])
        refilled = isinstance(images, np.ndarray) and isinstance(pairs, Iterator)
        found = list(sources_of(images.copy() if refilled else images, everything, len(cleaned)))
        if len(found) != len(cleaned):
            raise DataError(
                f"got {len(found)} image(s) but {len(cleaned)} labels; "
                f"if the labels are one-hot, turn them into integers with argmax, or, {FOR_SEVERAL}"
            )
        for source, label in zip(found, cleaned, strict=True):
            if not (source.path and is_left_out(source.path, listing)):
                sources.append(source)
                labels.append(label)
    return LabelledImages(
        sources, _cleaned(labels, listing), groups_of(sources, None, listing.group_by)
    )
