"""The keywords of everything that reads images. Nothing here imports NumPy."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict

from bayesgate.data.reading import DEFAULT, Channels, Reading, Window
from bayesgate.data.regions.cutting import KEYWORDS, Boxes, Cutting, Tiling
from bayesgate.data.stores.addresses import entered, slashed
from bayesgate.errors import ModelError, Option, OptionError
from bayesgate.types import PathLike


class _Shared(TypedDict, total=False):
    path_column: str | None
    encoding: str | None
    exclude: str | Iterable[str] | None
    channels: Channels  # a model's own may be repeated, but not changed
    window: Window
    tiles: int | None
    stride: int | None
    scale: float | None
    mpp: float | None
    every: float | None


class SourceKeywords(_Shared, total=False):
    """Where images come without labels, and `images` is therefore taken as a name."""

    image_folder: PathLike | None
    boxes: Boxes | None
    box_confidence: float | None


class DataKeywords(_Shared, total=False):
    """Where labelled data is read."""

    images: PathLike | None
    label_column: str | None
    group_column: str | None
    group_by: str | re.Pattern[str] | None
    split: str | int | None
    class_level: int | None
    keep_case: bool
    single_label: bool


@dataclass(frozen=True)
class Listing:
    """Those keywords, checked."""

    reading: Reading = DEFAULT
    image_folder: str | None = None
    folder_keyword: str = "images"  # what the caller knows `image_folder` as
    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    encoding: str | None = None
    group_by: re.Pattern[str] | None = None
    exclude: tuple[str, ...] = ()
    split: str | None = None
    class_level: int | None = None
    keep_case: bool = False
    single_label: bool = False
    multi_label: bool = False  # no keyword: the model says so
    cutting: Cutting = field(default_factory=Cutting)

    @classmethod
    def of(
        cls,
        keywords: Mapping[str, Any],
        reading: Reading | None,
        labelled: bool,
        tilings: Iterable[Tiling | None] = (),
    ) -> Self:
        """`reading` is that of the model, if there is one, and `tilings` are those of its tasks."""
        allowed = (DataKeywords if labelled else SourceKeywords).__annotations__
        for name in keywords.keys() - allowed:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        given = {name: value for name, value in keywords.items() if value is not None}
        if given.get("group_by") and given.get("group_column"):
            raise OptionError("give `group_by` or `group_column`, not both")
        asked = Reading.chosen(given.pop("channels", None), given.pop("window", None))
        if reading is not None:
            refuse_other_reading(reading, asked)
        if (keyword := "images" if labelled else "image_folder") in given:
            given["image_folder"] = user_path(given.pop(keyword))
        of_regions = {name: given.pop(name) for name in KEYWORDS if name in given}
        given["cutting"] = Cutting.of(of_regions, tilings, labelled)
        given |= {name: check(given[name]) for name, check in _CHECKS.items() if name in given}
        return cls(reading or asked, folder_keyword=keyword, **given)


def refuse_other_reading(stored: Reading, asked: Reading) -> None:
    for name, text in asked.as_text().items():
        if text not in (None, made := stored.as_text()[name]):
            how = f"without {Option(name)}" if made is None else f"with {Option(name, made)}"
            raise ModelError(
                f"the model was made {how}, so {Option(name, text)} cannot apply; "
                "leave it out, or make a new model"
            )


def user_path(path: PathLike) -> str:
    """With slashes; a URL without its secrets."""
    text = entered(str(slashed(path)))
    return slashed(os.path.expanduser(text)) if text.startswith("~/") else text  # noqa: PTH111


def _level(level: int) -> int:
    if not (isinstance(level, int) and level >= 1):
        raise OptionError(f"`class_level` counts folders from 1, so it cannot be {level!r}")
    return level


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise OptionError(f"unknown encoding {name!r}; try cp1252, utf-16 or utf-8") from None


def _pattern(pattern: str | re.Pattern[str]) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if pattern else None
    except re.error as error:
        raise OptionError(f"`group_by` {pattern!r} is no regular expression: {error}") from None


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "encoding": _encoding,
    "group_by": _pattern,
    "exclude": lambda globs: (globs,) if globs and isinstance(globs, str) else (*map(str, globs),),
    "split": str,
    "class_level": _level,
}
