"""Writing a data set as class folders: a recipe's seeded sample, or all of one held in arrays."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from bayesgate.data.labelled import LabelledImages
from bayesgate.data.sources import ImageSource
from bayesgate.errors import DataError
from experiments.datasets.layouts import Split
from experiments.datasets.manifest import Recipe

_PARTS = "train", "test"
_JPEG_QUALITY = 85


def cook(recipe: Recipe, source: Split, source_folder: Path, folder: Path) -> None:
    with _whole_or_absent(folder) as scratch:
        for label, parts in _drawn(recipe, source).items():
            for part, images in zip(_PARTS, parts, strict=True):
                for image in images:
                    stem = Path(str(image.path)).stem
                    small = _reduced(image.open(), recipe.shorter_side)
                    _save(small, scratch / part / label / f"{stem}.jpg")
                    if recipe.masks and part == "test":
                        for mask in source_folder.glob(recipe.masks.format(stem=stem)):
                            _copy_lesions(mask, scratch / "lesions", label, stem)


def write_out(source: Split, folder: Path) -> None:
    """Losslessly, under names that keep the order."""
    with _whole_or_absent(folder) as scratch:
        for part, images in zip(_PARTS, source, strict=True):
            for row, (image, label) in enumerate(zip(images.sources, images.labels, strict=True)):
                _save(image.open(), scratch / part / str(label) / f"{row:06}.png")


def _drawn(recipe: Recipe, source: Split) -> dict[str, tuple[list[ImageSource], list[ImageSource]]]:
    """The training and test images of each class. A smaller class is divided in their ratio."""
    random = np.random.RandomState(recipe.seed)  # whose stream, unlike default_rng's, is frozen
    train, test = map(_by_class, source)
    wanted = recipe.train_per_class + recipe.test_per_class

    def shuffled(images: list[ImageSource]) -> list[ImageSource]:
        return [images[row] for row in random.permutation(len(images))]

    names = recipe.classes or sorted(train)
    if isinstance(names, int):
        large = [label for label in sorted(train) if len(train[label] + test[label]) >= wanted]
        if len(large) < names:
            raise DataError(f"{recipe.source} has {len(large)} classes of {wanted} images, too few")
        names = sorted(random.permutation(large)[:names].tolist())
    drawn = {}
    for label, name in (names if isinstance(names, dict) else {n: n for n in names}).items():
        if not train[label]:
            raise DataError(f"{recipe.source} has no class {label!r}, which {recipe.title} needs")
        if recipe.keep_split:
            first, second = shuffled(train[label]), shuffled(test[label])
        else:
            pool = shuffled(train[label] + test[label])[:wanted]
            cut = round(len(pool) * recipe.train_per_class / wanted)
            first, second = pool[:cut], pool[cut:]
        drawn[name] = first[: recipe.train_per_class], second[: recipe.test_per_class]
    return drawn


def _by_class(images: LabelledImages) -> dict[str, list[ImageSource]]:
    found = defaultdict(list)
    for image, label in zip(images.sources, images.labels, strict=True):
        found[str(label)].append(image)
    return found


def _reduced(image: Image.Image, shorter_side: int) -> Image.Image:
    scale = min(shorter_side / min(image.size), 1)
    size = round(image.width * scale), round(image.height * scale)
    return image.resize(size, Image.Resampling.LANCZOS)


def _copy_lesions(mask: Path, folder: Path, label: str, stem: str) -> None:
    """BRACOL's masks are red on the lesions, and have photos of their own, cropped to the leaf."""
    lesions = Image.open(mask).convert("RGB").getchannel("R").point(lambda red: 255 * (red > 127))
    if lesions.getbbox():
        photo = mask.parents[2] / "images" / mask.parent.name / f"{stem}.jpg"
        _save(Image.open(photo), folder / "images" / label / photo.name)
        _save(lesions, folder / "masks" / label / f"{stem}.png")


def _save(image: Image.Image, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file, quality=_JPEG_QUALITY)


@contextmanager
def _whole_or_absent(folder: Path) -> Iterator[Path]:
    """`train` comes last, and a data set is not taken as present without it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
            yield Path(scratch)
            for part in sorted(Path(scratch).iterdir(), key=lambda part: part.name == "train"):
                if not (folder / part.name).exists():  # as after a kill, or a run beside this one
                    part.rename(folder / part.name)
    except OSError as error:
        raise DataError(f"cannot write {folder}: {error}") from error
