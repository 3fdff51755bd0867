"""A data set in several files: WebDataset's tars, or Parquet files that hold their images."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from bayesgate.data.image_source import is_clip
from bayesgate.data.keywords import Listing
from bayesgate.data.layouts.entries import Entry
from bayesgate.data.layouts.folders import Walk, below, is_image
from bayesgate.data.layouts.parquet_images import PARQUET_SUFFIX
from bayesgate.data.layouts.tars import TAR_SUFFIXES
from bayesgate.data.split_names import split_among
from bayesgate.data.stores.addresses import entered, with_secrets
from bayesgate.data.stores.store import Store
from bayesgate.data.tables.label_tables import table_items
from bayesgate.data.tables.parquet import parquet_sheet
from bayesgate.data.tables.selection import Item
from bayesgate.data.tables.sheets import is_table
from bayesgate.errors import DataError
from bayesgate.runtime import cluster_map

T = TypeVar("T")


def shards_in(folder: Entry, listing: Listing) -> Iterator[Entry]:
    """None in a folder that has images of its own, where an archive may be their backup."""
    found = []
    for file in Walk(folder, listing.exclude).files(folder):
        if file.name.lower().endswith((*TAR_SUFFIXES, PARQUET_SUFFIX)):
            found.append(file)
        elif is_clip(file.name) or is_image(file):
            return iter(())
    return (file for file in found if not is_table(file.name) or parquet_sheet(file).path_column)


def shard_items(shards: Iterable[Entry], root: str, listing: Listing) -> list[Item]:
    """The rows of them all. Names such as `train-00003` below the `root` mark their splits."""
    files = list(shards)
    for shard in files:
        if not (is_table(shard.name) or shard.name.lower().endswith(TAR_SUFFIXES)):
            raise DataError(f"{shard.path} is neither a table nor a tar shard, so it has no labels")
    splits = (split_among(re.split(r"[\W_]+", below(root, each.path))[::-1]) for each in files)
    rows = in_each(files, lambda shard: table_items(shard.path, listing, may_be_empty=True))
    parts = list(zip(splits, rows, strict=True))
    if len({split for split, _ in parts}) == 1 and listing.split is None:
        return [item for _, items in parts for item in items]
    return [item._replace(split=split) for split, items in parts for item in items]


def in_each(files: Iterable[Entry], read: Callable[[Entry], Iterable[T]]) -> Iterator[Iterable[T]]:
    """`map`. A remote tar is fetched whole to be listed, so a cluster's workers share that."""

    def on_worker(address: str) -> list[T]:
        path = entered(address)
        return list(read(Entry(path.rpartition("/")[2], path, False, Store())))

    def is_remote_tar(file: Entry) -> bool:
        is_tar = file.name.lower().endswith(TAR_SUFFIXES) and not file.is_folder
        return is_tar and isinstance(file.system, Store)

    if (run := cluster_map.get()) and (files := list(files)) and all(map(is_remote_tar, files)):
        return run(on_worker, [with_secrets(file.path) for file in files])
    return map(read, files)
