"""The declarative description of a data set, read from data_manifests/."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import yaml

from bayesgate.errors import DataError


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str | None  # "sha256:..." or "md5:..."
    unpacks_to: str | None = None  # An archive's top folder.

    @property
    def name(self) -> str:
        return PurePosixPath(urlsplit(self.url).path).name


@dataclass(frozen=True)
class Manifest:
    title: str
    citation: str
    terms: str
    layout: str  # A key of layouts.LAYOUTS.
    split: str
    downloads: tuple[Download, ...]
    unverified: tuple[str, ...]


def manifest_paths(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_manifest(path: Path) -> Manifest:
    try:
        fields = yaml.safe_load(path.read_bytes())
        fields["downloads"] = tuple(Download(**download) for download in fields["downloads"])
        fields["unverified"] = tuple(fields["unverified"])
        return Manifest(**fields)
    except (yaml.YAMLError, KeyError, TypeError) as error:
        reason = " ".join(str(error).split())
        raise DataError(f"{path} is not a data manifest ({reason})") from error
