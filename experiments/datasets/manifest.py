"""The declarative description of a data set, read from data_manifests/."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import pydantic
import yaml
from pydantic import PositiveInt

from bayesgate.errors import DataError


class _Strict(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")


class Download(_Strict):
    url: str
    checksum: str | None  # "sha256:..." or "md5:..."
    unpacks_to: str | None = None  # The folder that an archive becomes; by default its top folder.
    take: str | None = None  # A pattern for another folder in it, or for an archive in it.

    @property
    def name(self) -> str:
        return PurePosixPath(urlsplit(self.url).path).name


class Manifest(_Strict):
    """A public data set."""

    title: str
    citation: str
    terms: str
    layout: str  # A key of layouts.LAYOUTS.
    split: str
    downloads: tuple[Download, ...]
    unverified: tuple[str, ...]
    unless_present: str | None = None  # Shows a copy from elsewhere that the layout reads too.


class Recipe(_Strict):
    """A seeded sample of the data set `source`, whose citation and terms it shares."""

    title: str
    source: str
    classes: PositiveInt | list[str] | dict[str, str] | None = None  # how many, which, or renamed
    train_per_class: PositiveInt
    test_per_class: PositiveInt
    keep_split: bool = False
    shorter_side: PositiveInt
    masks: str | None = None  # A pattern for a test image's lesion mask, with {stem} for its name.
    seed: int = 0


def manifest_paths(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.rglob("*.yaml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def read_manifest(path: Path) -> Manifest | Recipe:
    try:
        fields = yaml.safe_load(path.read_bytes())
        return (Recipe if "source" in fields else Manifest).model_validate(fields)
    except (yaml.YAMLError, TypeError, pydantic.ValidationError) as error:
        reason = " ".join(str(error).split())
        raise DataError(f"{path} is not a data manifest ({reason})") from error
