"""Accuracy on histology tiles that are saved as laboratories save them, beside the same as PNG."""

import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pydicom
import tifffile
from PIL import Image

from bayesgate import Classifier
from bayesgate.data.labelled import LabelledImages
from bayesgate.data.reading import Channels
from experiments.benchmarks.saving import Benchmark
from experiments.datasets.load import load_dataset

Writer: TypeAlias = Callable[[Path, np.ndarray], object]

_HOT_PIXELS = 10
_SLIDE = r"HE-\d+"
_random = np.random.default_rng(0)


class Form(NamedTuple):
    name: str
    write: Writer
    channels: Channels = None
    zipped: bool = False


def _png(path: Path, tile: np.ndarray) -> None:
    Image.fromarray(tile).save(path, "PNG", compress_level=1)


def _sensor(tile: np.ndarray, step: int) -> np.ndarray:
    """With noise in the low bits, so that it is no widened 8-bit picture."""
    return tile.astype(np.uint16) * step + _random.integers(step, size=tile.shape, dtype=np.uint16)


def _hot(values: np.ndarray) -> np.ndarray:
    values[tuple(_random.integers(min(values.shape[:2]), size=(2, _HOT_PIXELS)))] = 65535
    return values


def _holed(values: np.ndarray) -> np.ndarray:
    values[:4, :4] = np.nan
    return values


def _thirteen_bands(path: Path, tile: np.ndarray) -> None:
    """Red, green and blue are bands 12, 5 and 9; the others are noise."""
    bands = _random.integers(4096, size=(13, *tile.shape[:2]), dtype=np.uint16)
    bands[[11, 4, 8]] = np.moveaxis(_sensor(tile, 16), -1, 0)
    tifffile.imwrite(path, bands, photometric="minisblack", planarconfig="separate")


def _tiff(convert: Callable[[np.ndarray], np.ndarray]) -> Writer:
    return lambda path, tile: tifffile.imwrite(path, convert(tile), photometric="rgb")


def _dicom(path: Path, tile: np.ndarray) -> None:
    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(tile, "RGB", 8, generate_instance_uid=False)
    scan.SOPInstanceUID = pydicom.uid.generate_uid(entropy_srcs=[path.name])
    scan.save_as(path, enforce_file_format=True)


_FORMS = (
    Form("PNG", _png),
    Form("PNG in a zip", _png, zipped=True),
    Form("DICOM", _dicom),
    Form("13 bands, `--channels 12,5,9`", _thirteen_bands, channels=(12, 5, 9)),
    Form("12 bits with noise, hot pixels", _tiff(lambda t: _hot(_sensor(t, 16)))),
    Form("counts from 6,920 to 7,175, hot pixels", _tiff(lambda t: _hot(_sensor(t, 1) + 6920))),
    Form("floats from -1 to 1.55, with NaN", _tiff(lambda t: _holed(t / 100 - 1))),
)


def _saved(data: LabelledImages, form: Form, folder: Path) -> Path:
    for source, label in zip(data.sources, data.labels, strict=True):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        form.write(folder / str(label) / Path(str(source.path)).stem, np.asarray(source.open()))
    return Path(shutil.make_archive(str(folder), "zip", folder)) if form.zipped else folder


def main() -> None:
    benchmark = Benchmark(__file__, __doc__)
    benchmark.parser.add_argument("--image-size", type=int, default=112)
    size = benchmark.start().image_size
    warnings.simplefilter("ignore")  # Tiles of empty glass are rightly called blank.
    data = load_dataset("domains/colorectal_histology")

    def new_model(channels: Channels = None) -> Classifier:
        return Classifier(backbone="dinov2-small", image_size=size, fast=True, channels=channels)

    table = benchmark.table("saved as", "accuracy", "points from PNG")
    accuracies = []
    for form in _FORMS:
        model = new_model(form.channels)
        with tempfile.TemporaryDirectory() as folder:
            model.learn(_saved(data.train, form, Path(folder, "tiles")))
            result = model.evaluate(_saved(data.test, form, Path(folder, "test")))
        accuracies.append(100 * (result["accuracy"] or 0))
        table.add(form.name, f"{accuracies[-1]:.1f}%", f"{accuracies[-1] - accuracies[0]:+.1f}")

    table = benchmark.table("held out by", "held-out accuracy")
    with tempfile.TemporaryDirectory() as folder:
        tiles = _saved(data.train, _FORMS[0], Path(folder, "tiles"))
        for name, pattern in (("tile", None), ("slide", _SLIDE)):
            summary = new_model().learn(tiles, group_by=pattern)
            table.add(name, f"{summary.held_out_accuracy:.1%}")
