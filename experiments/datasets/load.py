"""Finding a data set by name: as it lies under BAYESGATE_DATA, or else through its manifest."""

import os
import struct
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.io.matlab import MatReadError

from bayesgate.data.labelled import LabelledImages, read_labelled
from bayesgate.errors import DataError
from experiments.datasets.download import provide
from experiments.datasets.layouts import LAYOUTS, Split, from_arrays
from experiments.datasets.manifest import Recipe, manifest_paths, read_manifest
from experiments.datasets.recipes import cook, write_out
from experiments.folders import MANIFESTS

_DAMAGE = (
    *(OSError, EOFError, LookupError, ValueError),
    *(MatReadError, struct.error, zipfile.BadZipFile),
)


@dataclass(frozen=True)
class Dataset:
    train: LabelledImages
    test: LabelledImages


def data_root() -> Path:
    return Path(os.environ.get("BAYESGATE_DATA") or "~/.cache/bayesgate/data").expanduser()


def load_dataset(name: str | os.PathLike[str], manifests: Path = MANIFESTS) -> Dataset:
    """The data set of a manifest's name, or of a folder that holds train/ and test/.

    A relative name is looked for under BAYESGATE_DATA first. Labels are always text.
    """
    path = Path(name).expanduser()
    try:
        train, test = _find(path, manifests)
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(
            f"the files of {data_root() / path} are incomplete or damaged ({error!r})"
        ) from error
    task = path.resolve().name if path.name in ("", "..") else path.name
    return Dataset(replace(train, name=task), replace(test, name=task))


def require(names: Iterable[str], manifests: Path = MANIFESTS) -> None:
    """Get all of these before any long work, and name every one that cannot be had."""
    problems = []
    for name in dict.fromkeys(names):
        try:
            load_dataset(name, manifests)
        except DataError as error:
            problems.append(f"{name}: {error}")
    if problems:
        raise DataError(f"nothing was started, since data is missing: {'; '.join(problems)}")


def load_files(name: str, manifests: Path = MANIFESTS) -> Dataset:
    """`load_dataset`, for work that needs image files: a set held in arrays is written out."""
    loaded = load_dataset(name, manifests)
    if loaded.train.sources[0].path is not None:
        return loaded
    write_out((loaded.train, loaded.test), data_root() / name)
    return load_dataset(name, manifests)


def _find(name: Path, manifests: Path) -> Split:
    folder = data_root() / name
    for place in (folder, name):
        if (place / "train").is_dir() and (place / "test").is_dir():
            return read_labelled(place / "train"), read_labelled(place / "test")
    if (packed := Path(f"{folder}.npz")).is_file():
        with np.load(packed) as arrays:
            return (
                from_arrays(arrays["x_train"], arrays["y_train"]),
                from_arrays(arrays["x_test"], arrays["y_test"]),
            )
    known = manifest_paths(manifests)
    if str(name) not in known:
        raise DataError(
            f"no data set {str(name)!r}: put class folders in {folder}/train and {folder}/test, "
            f"or name one that can be downloaded ({', '.join(known)})"
        )
    manifest = read_manifest(known[str(name)])
    if isinstance(manifest, Recipe):
        source = _find(Path(manifest.source), manifests)
        cook(manifest, source, data_root() / manifest.source, folder)
        return _find(name, manifests)
    if manifest.layout not in LAYOUTS:
        raise DataError(f"{known[str(name)]}: the layout must be one of {', '.join(LAYOUTS)}")
    if not (manifest.unless_present and (folder / manifest.unless_present).exists()):
        provide(manifest, folder)
    return LAYOUTS[manifest.layout](folder)
