"""The choices that divide a file into regions. Nothing here imports NumPy."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import pydantic

from bayesgate.data.stores.addresses import entered, slashed
from bayesgate.errors import Option, OptionError
from bayesgate.types import PathLike

Boxes: TypeAlias = PathLike | Iterable[Sequence[float | str]]

DEFAULT_TILE = 224
DEFAULT_SECONDS = 1.0
DEFAULT_BOX_CONFIDENCE = 0.2  # what MegaDetector 5's authors advise
LEAST_TILE, LARGEST_TILE = 8, 4096
LARGEST_SCALE = 16
_RANGES = {
    "tiles": (LEAST_TILE, LARGEST_TILE),
    "stride": (1, 10**6),
    "scale": (1e-4, LARGEST_SCALE),
    "mpp": (1e-4, 1e10),
    "every": (1e-3, 1e6),
    "box_confidence": (0, 1),
}
KEYWORDS = (*_RANGES, "boxes")
_SAME_SCALE = 0.05  # Scanners of one magnification differ by about that much.


class Tiling(pydantic.BaseModel):
    """The tiles that a task has learned. It is stored in the manifest."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size: int = pydantic.Field(ge=LEAST_TILE, le=LARGEST_TILE)
    scale: pydantic.PositiveFloat  # a tile's pixels for each of the file's
    mpp: pydantic.PositiveFloat | None = None  # microns a pixel of a tile; it overrules `scale`

    def is_like(self, other: "Tiling") -> bool:
        ours, theirs = self.mpp or self.scale, other.mpp or other.scale
        same_kind = self.size == other.size and bool(self.mpp) == bool(other.mpp)
        return same_kind and math.isclose(ours, theirs, rel_tol=_SAME_SCALE)

    def __str__(self) -> str:
        how = f"{self.mpp:.4g} microns a pixel" if self.mpp else f"scale {self.scale:.4g}"
        return f"{self.size} px at {how}"


@dataclass(frozen=True)
class Cutting:
    """The keywords, checked. `learned` has the tiling of each of the model's tasks, or None."""

    tiles: int | None = None
    stride: int | None = None
    scale: float | None = None
    mpp: float | None = None
    every: float | None = None
    boxes: str | tuple[tuple[float, ...], ...] | None = None
    box_confidence: float = DEFAULT_BOX_CONFIDENCE
    learned: tuple[Tiling | None, ...] = ()

    @classmethod
    def of(cls, given: Mapping[str, Any], learned: Iterable[Tiling | None], labelled: bool) -> Self:
        checked: dict[str, Any] = {n: _number(n, given[n]) for n in _RANGES if n in given}
        if "boxes" in given:
            checked["boxes"] = _boxes(given["boxes"])
        cutting = cls(**checked, learned=tuple(learned))
        if cutting.scale and cutting.mpp:
            raise OptionError("give `scale` or `mpp`, not both")
        if cutting.boxes is not None and (cutting.asks_for_tiles or cutting.every):
            raise OptionError("`boxes` names its regions, so it goes with no `tiles` or `every`")
        if cutting.asks_for_tiles and not (cutting.tiles or labelled or any(cutting.learned)):
            raise OptionError("`stride`, `scale` and `mpp` need a size, such as `tiles=224`")
        return cutting

    @property
    def asks_for_tiles(self) -> bool:
        return any((self.tiles, self.stride, self.scale, self.mpp))

    @property
    def takes_clips(self) -> bool:
        """Among a folder's photos too."""
        return bool(self.every) or isinstance(self.boxes, str)

    def kept(self) -> Tiling | None:
        """The model's tiling, whatever the order of its tasks, where the keywords leave it room."""
        tilings = sorted(filter(None, self.learned), key=lambda t: (t.size, t.mpp or 0, t.scale))
        if not tilings or (self.tiles and (self.scale or self.mpp)):
            return None
        tilings = [each for each in tilings if each.size == self.tiles] or tilings
        if other := next((each for each in tilings if not each.is_like(tilings[0])), None):
            raise OptionError(
                f"the model has learned tiles of {tilings[0]} and of {other}; choose with `tiles`, "
                "and `mpp` or `scale`"
            )
        return tilings[0]


def _number(name: str, value: Any) -> float:
    low, high = _RANGES[name]
    whole = name in ("tiles", "stride")
    is_number = isinstance(value, numbers.Integral if whole else numbers.Real)
    if not is_number or isinstance(value, bool) or not low <= value <= high:
        raise OptionError(
            f"{Option(name)} must be a {'whole ' if whole else ''}number from {low:g} to {high:g}; "
            f"got {value!r:.60}"
        )
    return int(value) if whole else float(value)


def _boxes(given: Boxes) -> str | tuple[tuple[float, ...], ...]:
    if isinstance(given, str | os.PathLike):
        return entered(slashed(os.path.expanduser(given)))  # noqa: PTH111
    try:
        boxes = tuple(tuple(map(float, box)) for box in given)
    except (TypeError, ValueError):
        boxes = ((),)
    if not all(len(box) == 4 and all(map(math.isfinite, box)) for box in boxes):
        raise OptionError(
            f"`boxes` must be a file, or a list of (x, y, width, height); got {given!r:.60}"
        )
    return boxes
