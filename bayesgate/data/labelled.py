"""Images with their labels, from class folders, a label table, arrays or a dataset."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from bayesgate.data.arrays import dataset_elements, is_endless
from bayesgate.data.folders import images_by_class
from bayesgate.data.foreign import is_array_like, is_data_frame, is_tf_dataset
from bayesgate.data.keywords import DataKeywords, Listing, user_path
from bayesgate.data.labels import clean_labels
from bayesgate.data.reading import Reading
from bayesgate.data.sources import (
    FileSource,
    ImageSource,
    frame_column,
    is_folder,
    iter_array,
    iter_images,
)
from bayesgate.data.tables import Row, find_columns, is_table, read_rows
from bayesgate.errors import DataError
from bayesgate.types import Label, LabelledInput, Labels

if TYPE_CHECKING:
    import pandas as pd

_NO_LABELS = (
    "the images have no labels; pass labels too, or a folder of class folders, "
    "a table with path and label columns, or (image, label) pairs"
)


@dataclass(frozen=True)
class LabelledImages:
    """Images of one group stay on one side of a split. `name` is the default task name."""

    sources: list[ImageSource]
    labels: list[Label]
    groups: list[str] | None = None
    name: str | None = None
    unlabelled: int = 0  # rows that were passed over

    def __post_init__(self) -> None:
        for kind, values in (("labels", self.labels), ("groups", self.groups)):
            if values is not None and len(values) != len(self.sources):
                raise DataError(f"got {len(self.sources)} image(s) but {len(values)} {kind}")

    def __len__(self) -> int:
        return len(self.sources)

    def __repr__(self) -> str:
        return f"LabelledImages({self.name!r}, {len(self)} images, {len(set(self.labels))} classes)"

    def subset(self, indices: Iterable[int]) -> "LabelledImages":
        rows = list(indices)
        return LabelledImages(
            [self.sources[row] for row in rows],
            [self.labels[row] for row in rows],
            None if self.groups is None else [self.groups[row] for row in rows],
            self.name,
        )


def read_labelled(
    data: "LabelledInput | LabelledImages",
    labels: "Labels | None" = None,
    reading: Reading | None = None,
    *,
    skip_unlabelled: bool = False,
    **keywords: Unpack[DataKeywords],
) -> LabelledImages:
    """List the images and labels of `data`, without decoding a file."""
    Listing.of_data(keywords, reading)
    if is_tf_dataset(data) and is_endless(data):
        raise DataError("the dataset repeats without end; pass it without repeat()")
    if labels is not None:
        cleaned = clean_labels(labels)
        labelled = LabelledImages(_sources(data, len(cleaned)), cleaned)
    elif isinstance(data, LabelledImages):
        labelled = LabelledImages(data.sources, clean_labels(data.labels), data.groups, data.name)
    elif isinstance(data, str | os.PathLike):
        labelled = _from_path(user_path(data))
    elif is_data_frame(data):
        labelled = _from_frame(data)
    else:
        labelled = _from_pairs(dataset_elements(data) if is_tf_dataset(data) else data)
    if not labelled.sources:
        raise DataError("the data holds no images")
    return labelled


def _sources(images: object, count: int) -> list[ImageSource]:
    if is_array_like(images) and not is_data_frame(images):
        return list(iter_array(np.asarray(images), count))
    return list(iter_images(images))


def _from_path(path: str) -> LabelledImages:
    if is_folder(path):
        return _from_folder(path)
    if not os.path.lexists(path):
        raise DataError(f"no such file or folder: {path!r}")
    if not is_table(path):
        raise DataError(f"{path} is neither a folder of class folders nor a table (.csv, .tsv)")
    return _from_table(path)


def _from_folder(root: str) -> LabelledImages:
    classes = images_by_class(root)
    names = clean_labels(list(classes))
    folder = Path(os.path.normpath(Path(root).absolute()))  # A link keeps its own name.
    return LabelledImages(
        [FileSource(path) for paths in classes.values() for path in paths],
        [name for name, paths in zip(names, classes.values(), strict=True) for _ in paths],
        name=(folder.parent.name if folder.name.lower() == "train" else folder.name) or None,
    )


def _from_table(table: str) -> LabelledImages:
    rows = list(read_rows(table, required=["path", "label"]))
    if not rows:
        raise DataError(f"{table} has no rows below its header")
    labels = clean_labels([row.label for row in rows])
    _check_files(table, rows, labels)
    groups = None if rows[0].group is None else _groups([row.group for row in rows])
    return LabelledImages([FileSource(row.path) for row in rows], labels, groups, Path(table).stem)


def _check_files(table: str, rows: list[Row], labels: list[Label]) -> None:
    if missing := [row for row in rows if not os.path.lexists(row.path)]:
        listed = "; ".join(f"row {row.number}: {row.path!r}" for row in missing[:10])
        raise DataError(
            f"{table} lists {len(missing)} missing file(s): {listed} "
            "(paths are relative to the table)"
        )
    first: dict[str, tuple[int, Label]] = {}
    for row, label in zip(rows, labels, strict=True):
        number, earlier = first.setdefault(row.path, (row.number, label))
        if earlier != label:
            raise DataError(
                f"{table}: {row.path!r} is {earlier!r} in row {number} but {label!r} in "
                f"row {row.number}; an image has one label"
            )


def _groups(names: list[str | None]) -> list[str]:
    """An image without a group is a group of its own."""
    return [name or f"\0{index}" for index, name in enumerate(names)]


def _from_frame(frame: "pd.DataFrame") -> LabelledImages:
    groups = None
    if (position := find_columns(frame.columns).get("group")) is not None:
        groups = _groups(frame.iloc[:, position].astype("string").fillna("").tolist())
    sources = list(iter_images(frame))
    return LabelledImages(sources, clean_labels(frame_column(frame, "label")), groups)


def _from_pairs(pairs: object) -> LabelledImages:
    """From (image, label) or (batch of images, batch of labels) pairs."""
    if not isinstance(pairs, Iterable) or isinstance(pairs, Mapping):
        raise DataError(_NO_LABELS)
    sources: list[ImageSource] = []
    labels: list[Label] = []
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[1] is None:
            raise DataError(_NO_LABELS)
        images, given = pair
        several = isinstance(given, list | tuple) or np.ndim(given) > 0
        cleaned = clean_labels(given if several else [given])
        found = _sources(images.copy() if isinstance(images, np.ndarray) else images, len(cleaned))
        if len(found) != len(cleaned):
            raise DataError(
                f"a pair holds {len(found)} image(s) but {len(cleaned)} labels; "
                "if the labels are one-hot, turn them into integers with argmax"
            )
        sources += found
        labels += cleaned
    return LabelledImages(sources, clean_labels(labels))
