"""Where in its file a region lies, as columns and in words. Nothing here imports NumPy."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

Place: TypeAlias = Mapping[str, int | float]

BOX_COLUMNS = ("x", "y", "width", "height")
TIME_COLUMN = "time"
TILE_COLUMN = "tile"  # the side at which a tile is read; a box has none
TILE_COLUMNS = (*BOX_COLUMNS, TILE_COLUMN)
PLACE_COLUMNS = (*BOX_COLUMNS, TIME_COLUMN, TILE_COLUMN)


class Rectangle(NamedTuple):
    """In pixels of the upright, full-size image, counted from 0 at its top left."""

    x: int
    y: int
    width: int
    height: int

    @property
    def edges(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height

    @classmethod
    def between(cls, edges: Iterable[float], size: tuple[int, int]) -> "Rectangle":
        """As far as it lies in an image of that `size`."""
        pairs = zip(edges, size * 2, strict=True)
        left, top, right, bottom = (int(min(max(edge, 0), end) + 0.5) for edge, end in pairs)
        return cls(left, top, max(right - left, 0), max(bottom - top, 0))

    def widened(self, across: float, down: float, size: tuple[int, int]) -> "Rectangle":
        left, top, right, bottom = self.edges
        across, down = round(across), round(down)
        return self.between((left - across, top - down, right + across, bottom + down), size)

    def size_at(self, longer_side: int) -> tuple[int, int]:
        factor = longer_side / max(self.width, self.height)
        return max(round(self.width * factor), 1), max(round(self.height * factor), 1)

    def size_within(self, longer_side: int) -> tuple[int, int]:
        return self.size_at(min(longer_side, max(self.width, self.height)))


def place_columns(places: Iterable[Mapping[str, object]]) -> list[str]:
    """Those that any of the places, or of some rows, has."""
    used = {name for place in places for name in place}
    return [name for name in PLACE_COLUMNS if name in used]


def place_in(row: Mapping[str, object]) -> Place:
    values = ((name, row.get(name)) for name in PLACE_COLUMNS)
    return {name: v for name, v in values if isinstance(v, int | float) and v == v}


def in_words(place: Place) -> str:
    """Such as "40x30 at 10,20" or "2.5 s"."""
    box = ["{width:.0f}x{height:.0f} at {x:.0f},{y:.0f}".format(**place)] if "x" in place else []
    time = [f"{place[TIME_COLUMN]:.10g} s"] if TIME_COLUMN in place else []
    return ", ".join(box + time)


def named(path: str | None, place: Place) -> str | None:
    return f"{path} [{in_words(place)}]" if path and place else path


def without_place(row: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in row.items() if name not in PLACE_COLUMNS}
