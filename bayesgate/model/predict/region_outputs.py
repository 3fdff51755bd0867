"""What `predict` makes of the rows of regions: maps, files of boxes, and a row for each file."""

import itertools
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesgate.curation.sorting import safe_name
from bayesgate.data.image_source import ImageSource
from bayesgate.data.keywords import Listing, SourceKeywords, user_path
from bayesgate.data.layouts.entries import entry_at
from bayesgate.data.regions.boxes.matching import paired, read_boxes
from bayesgate.data.regions.boxes.writing import as_coco, as_megadetector
from bayesgate.data.regions.places import (
    BOX_COLUMNS,
    TILE_COLUMN,
    TIME_COLUMN,
    Rectangle,
    place_columns,
    place_in,
    without_place,
)
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.regions.undivided import all_regions
from bayesgate.data.sources import sources_of
from bayesgate.errors import ImageError, OptionError, warn
from bayesgate.model.destinations import check_beside, read_outside
from bayesgate.model.predict.per_file import FileRows, Row, labels_in
from bayesgate.model.state import State
from bayesgate.storage.knowledge import sorted_labels
from bayesgate.storage.outputs import check_output, written
from bayesgate.types import ImageInput, PathLike

if TYPE_CHECKING:
    import pandas as pd

    from bayesgate.curation.maps import Mapped

_NO_CLASS = "none"
_LONGEST_TITLE = 80
_WHOLE = "whole image"  # the key of a row's source, on its way into a file's row


class RegionOutputs:
    """Checks its destinations when it is made. `keywords` are those that the images are read by."""

    def __init__(
        self,
        state: State,
        images: ImageInput,
        keywords: SourceKeywords,
        per_file: bool = False,
        maps: PathLike | None = None,
        coco: PathLike | None = None,
        megadetector: PathLike | None = None,
    ) -> None:
        self._per_file, self._maps = per_file, maps
        self._listing = Listing.of(keywords, state.reading, False, state.tilings)
        self._classes = sorted_labels(state.knowledge.classes)
        self._finds_defects = state.learner.as_defect_finder() is not None
        writers = (as_coco, coco), (as_megadetector, megadetector)
        self._documents = [(write, path) for write, path in writers if path is not None]
        if self._documents and state.learner.multi_label:
            raise OptionError("`coco` and `megadetector` are for a model of one class a box")
        given = list(images) if isinstance(images, list | tuple) else [images]
        self._paths = [each for each in given if isinstance(each, str | os.PathLike)]
        self._can_list_again = not isinstance(images, Iterator) and all(
            isinstance(each, str | os.PathLike | Iterator) for each in given
        )
        cutting, first = self._listing.cutting, user_path(self._paths[0]) if self._paths else ""
        if cutting.boxes is None and not self._paths[1:] and first.lower().endswith(".json"):
            cutting, self._paths = replace(cutting, boxes=first), []  # It names its own images.
            self._listing = replace(self._listing, cutting=cutting)
        if len({_identity(os.fspath(path)) for _, path in self._documents}) < len(self._documents):
            raise OptionError("`coco` and `megadetector` name the same file")
        self._taken = set[str]()  # by inputs, and by the maps of namesakes
        for _, path in self._documents:
            check_output(path, "boxes", [self._listing.cutting.boxes, *given])
        if self._maps is not None:
            check_output(Path(self._maps, ".map"), "picture")
            read_outside(self._maps, given)
            check_beside(state, self._maps, [])
            self._taken |= {_identity(each) for each in given if isinstance(each, str | Path)}

    def rows(self, rows: Iterable[Row], sources: Iterable[ImageSource]) -> Iterator[dict[str, Any]]:
        """The `rows` of the `sources`, each with the same columns of a place."""
        places, cutting = self.places(sources), self._listing.cutting
        files = FileRows(self._classes, places, self._finds_defects)
        if not isinstance(sources, list):
            return self._passed(rows, places, files)
        is_cut = "x" in places or cutting.asks_for_tiles or cutting.boxes is not None
        if sources and not is_cut and (self._maps or self._documents):
            raise OptionError("`maps`, `coco` and `megadetector` need `tiles` or `boxes`")
        if self._per_file:
            rows = _with_wholes(rows, sources)
        if (self._maps or self._per_file) and _are_mixed(sources):
            rows = sorted(rows, key=lambda row: row["path"] or "")
        passed = self._passed(rows, places, files)
        if self._per_file and self._can_list_again and (is_cut or any(cutting.learned)):
            return itertools.chain(passed, self._without_regions(sources, files))
        return passed

    def table(
        self, table: "pd.DataFrame", rows: Sequence[Row], sources: list[ImageSource]
    ) -> "pd.DataFrame":
        """`table`, which holds the `rows`, with their places; or else that of the files."""
        import pandas as pd

        passed, places = list(self.rows(rows, sources)), self.places(sources)
        if self._per_file:
            attrs, none = table.attrs, FileRows(self._classes, places, self._finds_defects)
            table = pd.DataFrame(passed, columns=None if passed else none.columns)
            table.attrs.update(attrs)
        elif places:
            table = table.assign(**{n: [row.get(n) for row in rows] for n in places})
        for name in places:  # Whole numbers stay whole beside a missing one.
            whole = "Int64" if table[name].isna().any() else "int64"
            table[name] = table[name].astype(float if name == TIME_COLUMN else whole)
        return table

    def places(self, sources: Iterable[ImageSource]) -> list[str]:
        """A stream does not tell what is to come, so there the keywords do."""
        if isinstance(sources, list):
            return place_columns(source.place for source in sources)
        cutting = self._listing.cutting
        tiled = cutting.asks_for_tiles or any(cutting.learned)
        return [
            *(BOX_COLUMNS if tiled or cutting.boxes is not None else ()),
            *([TIME_COLUMN] if cutting.every else []),
            *([TILE_COLUMN] if tiled else []),
        ]

    def _passed(
        self, rows: Iterable[Row], places: Sequence[str], files: FileRows
    ) -> Iterator[dict[str, Any]]:
        kept: list[Row] = []
        empty = dict.fromkeys(places)
        for path, own in itertools.groupby(rows, self._file_of):
            passing: Iterable[Row] = own
            passing = self._noted(passing, kept) if self._documents else passing
            passing = self._mapped(path, passing) if self._maps is not None else passing
            if self._per_file:
                yield files.row(passing)
            else:
                yield from (without_place(row) | empty | dict(place_in(row)) for row in passing)
        for write, destination in self._documents:
            with written(destination) as file:
                file.write(json.dumps(write(kept, self._classes, self._listing), indent=1).encode())

    def _file_of(self, row: Row) -> object:
        """An image in memory has no path, and of a stream not even its source is kept."""
        if known := row["path"] or row.get(_WHOLE):
            return known
        if self._per_file and place_in(row):
            raise OptionError(
                "`per_file` cannot tell a stream's images in memory apart; use predict"
            )
        return None if place_in(row) else object()

    def _without_regions(
        self, regions: Sequence[ImageSource], rows: FileRows
    ) -> Iterator[dict[str, Any]]:
        """A photo in which the detector saw nothing has its row too, as has an empty slide."""
        listing, boxes = self._listing, self._listing.cutting.boxes
        with warnings.catch_warnings(action="ignore"):  # The first listing has given them.
            files = list(sources_of(self._paths, listing))
            if isinstance(boxes, str):
                files = [file for _, file in paired(read_boxes(boxes, listing), files, listing)]
        answered = {region.path for region in all_regions(regions)}
        for path in dict.fromkeys(file.path for file in files if file.path not in answered):
            yield rows.row([]) | {"path": path}

    @staticmethod
    def _noted(rows: Iterable[Row], kept: list[Row]) -> Iterator[Row]:
        for row in rows:
            kept.append(row)
            yield row

    def _mapped(self, path: object, rows: Iterable[Row]) -> Iterator[Row]:
        from bayesgate.curation.maps import Mapped  # Matplotlib is slow to import

        regions = []
        for row in rows:
            place = place_in(row)
            if row["error"] is None and "x" in place and TIME_COLUMN not in place:
                part = Rectangle(*(int(place[name]) for name in BOX_COLUMNS))
                label = ", ".join(map(str, labels_in(row))) or _NO_CLASS
                doubts = bool(row.get("unknown")), row.get("review")
                regions.append(Mapped(part, label, row.get("confidence"), *doubts))
            yield row
        if regions:
            self._write_map(path, regions)

    def _write_map(self, path: object, regions: Sequence["Mapped"]) -> None:
        from bayesgate.curation import maps

        entry = entry_at(path, self._listing.encoding) if isinstance(path, str) else None
        if entry is None:
            return warn("a map is drawn only of an image that is a file")
        image, reading = SharedFile(entry.source()), self._listing.reading
        names = [*map(str, self._classes), *sorted({each.label for each in regions})]
        colours = maps.colours_of(list(dict.fromkeys(names)))
        header, (picture, shapes) = image.header(reading), self._map_files(entry.path)
        with written(shapes) as file:
            maps.write_geojson(file, entry.path, regions, colours, header.georeference)
        if header.georeference and not header.georeference.epsg:
            warn(f"{path} names no EPSG code; in QGIS, give {shapes.name} the image's own CRS")
        whole = Rectangle(0, 0, *header.size)
        try:
            with image.canvas(reading) as canvas:
                overview = canvas.read(whole, whole.size_at(maps.SIDE)).views[0]
        except ImageError as error:
            return warn(f"cannot draw the map of {path}: {error}")
        # Matplotlib warns of each letter that its font lacks.
        with written(picture) as file, warnings.catch_warnings(action="ignore"):
            title = entry.path[-_LONGEST_TITLE:].encode(errors="replace").decode()
            maps.write_picture(file, title, overview, whole.width, regions, colours)

    def _map_files(self, image: str) -> tuple[Path, Path]:
        """Their stems differ from each other and from the image's, or they would be outlines.

        They replace nothing but an earlier map of the same image.
        """
        from bayesgate.curation.maps import is_earlier_map

        def is_free(picture: Path, shapes: Path) -> bool:
            is_ours = is_earlier_map(shapes, image) or not (picture.exists() or shapes.exists())
            return is_ours and _identity(picture) not in self._taken

        stem, folder = safe_name(Path(image).stem), Path(str(self._maps)).expanduser()
        starts = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
        pairs = ((folder / f"{s}-map.png", folder / f"{s}-regions.geojson") for s in starts)
        picture, shapes = next(pair for pair in pairs if is_free(*pair))
        self._taken.add(_identity(picture))
        return picture, shapes


def with_same_columns(rows: Iterable[Row]) -> Iterator[Row]:
    """For a table that is written row by row, and whose header is the first row's."""
    empty: dict[str, None] = {}
    for row in rows:
        empty = empty or dict.fromkeys(row)
        if row.keys() - empty.keys():
            raise OptionError(
                f"{row['path']} has regions, for which the rows before it have no columns; say "
                "beforehand that some will come, with `every` or `boxes`"
            )
        yield {**empty, **row}


def _with_wholes(rows: Iterable[Row], sources: Sequence[ImageSource]) -> Iterator[Row]:
    """An image in memory has no path to tell its regions by."""
    wholes = (source.whole for source in sources if not source.path)
    return (row if row["path"] else {**row, _WHOLE: next(wholes)} for row in rows)


def _identity(path: str | Path) -> str:
    return os.path.realpath(str(path).replace("\0", "")).casefold()


def _are_mixed(sources: Sequence[ImageSource]) -> bool:
    """Whether a table has listed the regions of a file apart."""
    runs = [path for path, _ in itertools.groupby(s.path for s in sources if s.path)]
    return len(runs) > len(set(runs))
