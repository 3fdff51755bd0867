"""Outlines drawn in QuPath or QGIS, as GeoJSON beside an image, and the tiles inside them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import compress
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from bayesgate.data.layouts.entries import Entry
from bayesgate.data.reading import Reading
from bayesgate.data.regions.boxes.annotations import json_in, understood
from bayesgate.data.regions.header import Header
from bayesgate.data.regions.region import Region
from bayesgate.data.regions.tiles import Grid
from bayesgate.data.wording import some
from bayesgate.errors import DataError, warn

_LABEL_FIELDS = ("classification", "label", "class", "classname", "category")
_IGNORED = ("Ignore*", "Region*")  # QuPath's, which mark what to leave out or to look at
_SLACK = 0.02  # of a tile's side, by which it may stick out of a line drawn by hand
_WGS_84 = 4326


class Outlines:
    """Those of one image. Where in it they lie is known once its header is."""

    def __init__(self, file: Entry, field: str | None) -> None:
        self._path = file.path
        with self._understood():
            document = json_in(file)
            features = (
                document if isinstance(document, list) else document.get("features", [document])
            )
            from_qupath, drawn = any(map(_qupath_kind, features)), _enclosing(features, file.path)
            abouts = [each.get("properties") or {} for each in drawn]
            self._labels = _labels(abouts, field, from_qupath, file.path) if drawn else []
            self._shapes = np.array([shape(each["geometry"]) for each in drawn])
        self._in_pixels = from_qupath
        self._crs = document.get("crs") if isinstance(document, dict) else None
        if unnamed := self._labels.count(""):
            warn(f"left out {unnamed} outline(s) of {file.path} that have no class")

    @property
    def classes(self) -> list[str]:
        return [label for label in dict.fromkeys(self._labels) if label not in ("", *_IGNORED)]

    def tiles(self, label: str, grid: Grid, reading: Reading) -> Iterator[Region]:
        """Those that lie in the outlines of that class and are not empty."""
        with self._understood():
            area = _area(label, self._labels, self._placed(grid.header))
        shapely.prepare(area)
        slack, tile = _SLACK * grid.side * np.array([1, 1, -1, -1]), None
        for row in grid.rows():
            boxes = shapely.box(*(np.array([part.edges for part in row]) + slack).T)
            for tile in grid.filled([*compress(row, shapely.covers(area, boxes))], reading):
                tile.swept = False  # Its label is its own, and not the whole file's.
                yield tile
        if tile is None:
            warn(
                f"{self._path}: no tile of {grid.side} px that shows anything lies inside "
                f"{some([label])}; draw larger outlines, or lower `tiles` or `stride`"
            )

    def _placed(self, header: Header) -> np.ndarray:
        """The shapes in pixels."""
        shapes, advice = self._shapes, "export them at the image's full resolution"
        if (georeference := header.georeference) and not self._in_pixels:
            system = f"EPSG:{georeference.epsg}" if georeference.epsg else "the image's own"
            advice = f"export the layer with the image's coordinate system ({system}) as its CRS"
            if georeference.epsg and (epsg := _epsg(self._crs)) not in (None, georeference.epsg):
                raise DataError(f"{self._path} is in EPSG:{epsg}; {advice}")
            shapes = shapely.transform(shapes, georeference.to_pixels)
        shapes = shapely.make_valid(shapes, method="structure")
        if not shapely.intersects(shapes, shapely.box(0, 0, *header.size)).any():
            raise DataError(f"the outlines of {self._path} all lie outside their image; {advice}")
        return shapes

    def _understood(self) -> AbstractContextManager[None]:
        return understood(self._path, "GeoJSON", shapely.errors.ShapelyError)


def _enclosing(features: Sequence[Mapping[str, Any]], path: str) -> list[Mapping[str, Any]]:
    if any(_qupath_kind(each) == "annotation" for each in features):  # and not its cells
        features = [each for each in features if _qupath_kind(each) == "annotation"]
    kinds = ((each.get("geometry") or {}).get("type") for each in features)
    drawn = [*compress(features, (kind in ("Polygon", "MultiPolygon") for kind in kinds))]
    if others := len(features) - len(drawn):
        warn(f"left out {others} shape(s) of {path} that enclose nothing, such as points")
    return drawn


def _qupath_kind(feature: Mapping[str, Any]) -> str | None:
    """As QuPath 0.4 and later say it, or 0.3, or 0.2."""
    about = feature.get("properties") or {}
    in_id = re.fullmatch(r"Path(\w+)Object", str(feature.get("id")))
    return about.get("objectType") or about.get("object_type") or (in_id and in_id[1].lower())


def _labels(
    properties: Sequence[Mapping[str, Any]], field: str | None, from_qupath: bool, path: str
) -> list[str]:
    fields = {name.lower().replace("_", ""): name for about in properties for name in about}
    texts = {name for about in properties for name, v in about.items() if isinstance(v, str)}
    if field is None and from_qupath:
        field = "classification" if "classification" in fields else "name"
    elif field is None:
        usual = [fields[name] for name in _LABEL_FIELDS if name in fields]
        field = usual[0] if usual else texts.pop() if len(texts) == 1 else None
    if field is None or not (from_qupath or field in fields.values()):
        raise DataError(
            f"{path} does not say which field holds the class; it has "
            f"{some(list(fields.values())) or 'none'}. Name one with `label_column`"
        )
    return [_name(about.get(field)) for about in properties]


def _name(value: object) -> str:
    if isinstance(value, dict):  # QuPath's classification
        return str(value.get("name") or ": ".join(value.get("names", ())))
    return "" if value is None else str(value).strip()


def _epsg(crs: Any) -> int | None:
    name = crs["properties"]["name"] if crs else ""
    code = re.search(r"EPSG\D+(\d+)$", name)
    return _WGS_84 if name.endswith("CRS84") else int(code[1]) if code else None


def _area(label: str, labels: Sequence[str], shapes: np.ndarray) -> shapely.Geometry:
    """Where outlines of two classes overlap, the smaller counts, as a tumour within stroma."""
    tree, parts = shapely.STRtree(shapes), []
    for own in compress(shapes, (name == label for name in labels)):
        others = ((labels[n], shapes[n]) for n in tree.query(own))
        taken = [
            each
            for name, each in others
            if name == "Ignore*" or (name not in ("", label, *_IGNORED) and each.area <= own.area)
        ]
        parts.append(own.difference(shapely.union_all(taken)))
    return shapely.union_all(parts)
