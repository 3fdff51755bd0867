"""A reader for each official layout, from its folder to (training, test) images."""

import csv
import gzip
import struct
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from bayesgate.data.labelled import LabelledImages, read_labelled
from bayesgate.data.sources import FileSource
from bayesgate.data.splits import holdout

Split = tuple[LabelledImages, LabelledImages]

_CIFAR_RECORD = np.dtype([("coarse", "u1"), ("fine", "u1"), ("pixels", "u1", (3, 32, 32))])
_TEST_SHARE = 0.25  # where there is no official split
_MNIST_10K_TEST_SHARE = 0.2
_STRESSES = "healthy", "miner", "rust", "phoma", "cercospora"


def from_arrays(pixels: np.ndarray, labels: np.ndarray) -> LabelledImages:
    """Labels become text, since one model cannot mix digits' integers with other sets' names."""
    return read_labelled(pixels, labels.astype(str))


def _cifar_binary(folder: Path) -> Split:
    folder /= "cifar-100-binary"
    names = np.array(_lines(folder / "fine_label_names.txt"))

    def part(file: str) -> LabelledImages:
        records = np.frombuffer((folder / file).read_bytes(), _CIFAR_RECORD)
        images = from_arrays(np.moveaxis(records["pixels"], 1, -1), names[records["fine"]])
        return images.subset(np.argsort(images.labels, kind="stable"))

    return part("train.bin"), part("test.bin")


def _mnist_idx(folder: Path) -> Split:
    return _mnist_part(folder, "train"), _mnist_part(folder, "t10k")


def _mnist_test_set(folder: Path) -> Split:
    digits = _mnist_part(folder, "t10k")
    order = np.random.default_rng(0).permutation(len(digits))
    cut = round(len(digits) * (1 - _MNIST_10K_TEST_SHARE))
    return digits.subset(order[:cut]), digits.subset(order[cut:])


def _mnist_part(folder: Path, name: str) -> LabelledImages:
    def array(file: str) -> np.ndarray:
        content = gzip.decompress((folder / f"{name}-{file}-ubyte.gz").read_bytes())
        axes = content[3]
        shape = struct.unpack_from(f">{axes}I", content, offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)

    return from_arrays(array("images-idx3"), array("labels-idx1"))


def _indoor_lists(folder: Path) -> Split:
    def part(file: str) -> LabelledImages:
        return _from_files(folder / "Images", _labelled_by_folder(_lines(folder / file)))

    return part("TrainImages.txt"), part("TestImages.txt")


def _cub_lists(folder: Path) -> Split:
    folder /= "CUB_200_2011"
    paths = _two_columns(folder / "images.txt")
    is_training = _two_columns(folder / "train_test_split.txt")

    def part(flag: str) -> LabelledImages:
        chosen = [path for image, path in paths.items() if is_training[image] == flag]
        return _from_files(folder / "images", _labelled_by_folder(chosen))

    return part("1"), part("0")


def _flowers_mat(folder: Path) -> Split:
    labels = loadmat(folder / "imagelabels.mat")["labels"].ravel()
    sets = loadmat(folder / "setid.mat")

    def part(*names: str) -> LabelledImages:
        numbers = [number for name in names for number in sets[name].ravel().tolist()]
        files = {f"image_{number:05}.jpg": f"flower_{labels[number - 1]:03}" for number in numbers}
        return _from_files(folder / "jpg", files)

    return part("trnid", "valid"), part("tstid")


def _cars_mat(folder: Path) -> Split:
    if not (folder / "devkit").exists():
        folder /= "stanford_cars"
    names = loadmat(folder / "devkit/cars_meta.mat", squeeze_me=True)["class_names"]

    def part(images: str, annotations: str) -> LabelledImages:
        rows = loadmat(folder / annotations, squeeze_me=True)["annotations"]
        files = {str(row["fname"]): str(names[int(row["class"]) - 1]) for row in rows}
        return _from_files(folder / images, files)

    return (
        part("cars_train", "devkit/cars_train_annos.mat"),
        part("cars_test", "cars_test_annos_withlabels.mat"),
    )


def _aircraft_lists(folder: Path) -> Split:
    folder /= "fgvc-aircraft-2013b/data"

    def part(name: str) -> LabelledImages:
        variants = _two_columns(folder / f"images_variant_{name}.txt")
        files = {f"{image}.jpg": variant for image, variant in variants.items()}
        return _from_files(folder / "images", files)

    return part("trainval"), part("test")


def _class_folders(inside: str) -> Callable[[Path], Split]:
    return lambda folder: _with_fixed_test_set(read_labelled(folder / inside))


def _bracol_leaves(folder: Path) -> Split:
    """The leaves that have at most one stress."""
    folder /= "lara2018/classification/dataset"
    files = {}
    for row in csv.DictReader(_lines(folder / "dataset.csv")):
        if len(found := [name for name in _STRESSES[1:] if row[name] == "1"]) <= 1:
            files[f"{row['id']}.jpg"] = found[0] if found else _STRESSES[0]
    return _with_fixed_test_set(_from_files(folder / "leaf", files))


def _bracol_symptoms(folder: Path) -> Split:
    return read_labelled(folder / "symptom" / "train"), read_labelled(folder / "symptom" / "test")


def _with_fixed_test_set(images: LabelledImages) -> Split:
    train, test = holdout(images.labels, _TEST_SHARE, seed=0)
    return images.subset(train), images.subset(test)


def _lines(file: Path) -> list[str]:
    return [line.strip() for line in file.read_text("utf-8").splitlines() if line.strip()]


def _two_columns(file: Path) -> dict[str, str]:
    return dict(line.split(maxsplit=1) for line in _lines(file))


def _labelled_by_folder(paths: Iterable[str]) -> dict[str, str]:
    return {path: path.split("/")[0] for path in paths}


def _from_files(folder: Path, labels: dict[str, str]) -> LabelledImages:
    """By class and then by name, as class folders are read."""
    files = sorted(labels, key=lambda file: (labels[file], file))
    sources = [FileSource(str(folder / file)) for file in files]
    return read_labelled(sources, [labels[file] for file in files])


LAYOUTS: dict[str, Callable[[Path], Split]] = {
    "cifar-binary": _cifar_binary,
    "mnist-idx": _mnist_idx,
    "indoor-lists": _indoor_lists,
    "cub-lists": _cub_lists,
    "flowers-mat": _flowers_mat,
    "cars-mat": _cars_mat,
    "aircraft-lists": _aircraft_lists,
    "mnist-test-set": _mnist_test_set,
    "kather-folders": _class_folders("Kather_texture_2016_image_tiles_5000"),
    "class-folders": _class_folders("classes"),
    "bracol-leaves": _bracol_leaves,
    "bracol-symptoms": _bracol_symptoms,
}
