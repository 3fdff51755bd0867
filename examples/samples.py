"""Writes the manual's sample images: tiles of photographs that ship with scikit-image.

    python examples/samples.py [FOLDER]

All are CC0 or free of known restrictions; docs/start/tutorial.md has the credits.
"""

import random
from collections.abc import Iterator
from pathlib import Path

import click
from PIL import Image
from skimage import data

# A class and its photograph, by the name that it has in `skimage.data`.
TASKS = {
    "surfaces": {"brick": "brick", "grass": "grass", "gravel": "gravel"},
    "science": {
        "galaxies": "hubble_deep_field",
        "retina": "retina",
        "tissue": "immunohistochemistry",
    },
}
UNLEARNED = {"cat": "chelsea", "coffee": "coffee"}  # only among the unlabelled tiles
GRID = 4  # tiles a side
TILE = 128  # pixels a side
PARTS = ("train", "test", "train", "unlabelled")


def tiles(photograph: str) -> Iterator[tuple[str, Image.Image]]:
    """The tiles of the photograph's middle, which never overlap, and the part that each is for."""
    whole = Image.fromarray(getattr(data, photograph)())
    side = min(whole.size) * (0.7 if photograph == "retina" else 1)  # the retina is a disc
    left, top = (whole.width - side) / 2, (whole.height - side) / 2
    square = whole.resize((GRID * TILE,) * 2, box=(left, top, left + side, top + side))
    for row in range(GRID):
        for column in range(GRID):
            box = (column * TILE, row * TILE, (column + 1) * TILE, (row + 1) * TILE)
            yield PARTS[(row + column) % len(PARTS)], square.crop(box)


def samples() -> Iterator[tuple[Path, str, Image.Image]]:
    """Each tile's path within the folder, its class and its pixels."""
    pool = [(name, tile) for name, source in UNLEARNED.items() for _, tile in tiles(source)]
    for task, classes in TASKS.items():
        for name, source in classes.items():
            for number, (part, tile) in enumerate(tiles(source)):
                if part == "unlabelled":
                    pool.append((name, tile))
                else:
                    yield Path(task, part, name, f"{number:02d}.png"), name, tile
    random.Random(0).shuffle(pool)
    for number, (name, tile) in enumerate(pool):
        yield Path("unlabelled", f"{number:02d}.png"), name, tile


@click.command()
@click.argument("folder", default="samples", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Write two labelled tasks and some unlabelled images into FOLDER (default: samples)."""
    written = list(samples())
    for path, _, tile in written:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        tile.save(folder / path)
    click.echo(f"Wrote {len(written)} images into {folder}.")


if __name__ == "__main__":
    main()
