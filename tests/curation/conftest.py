import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from sklearn.datasets import load_sample_images

from bayesgate.cli.main import main


@pytest.fixture(scope="session")
def run():
    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def answer(run):
    return lambda *line, code=0: json.loads(run(*line, "--format", "json", code=code).stdout)


@pytest.fixture(scope="session")
def tiles():
    """48 tiles each of three parts of two photos, none overlapping."""
    china, flower = load_sample_images().images
    parts = {"flower": flower[100:340, 160:480], "pagoda": china[150:390, 20:340]}
    parts["trees"] = china[187:427, 320:]
    return {
        label: [
            Image.fromarray(part[40 * row : 40 * row + 40, 40 * column : 40 * column + 40])
            for row, column in np.random.default_rng(0).permutation(list(np.ndindex(6, 8)))
        ]
        for label, part in parts.items()
    }


@pytest.fixture(scope="session")
def write(tiles):
    """Class folders with the tiles from `start` to `stop`."""

    def write(folder, start, stop, labels=tuple(tiles)):
        for label in labels:
            (folder / label).mkdir(parents=True, exist_ok=True)
            for number in range(start, stop):
                tiles[label][number].save(folder / label / f"{label}{number:02d}.png")
        return folder

    return write


@pytest.fixture(scope="session")
def taught(tmp_path_factory, write, toy_model):
    """A folder with `train`, `pool`, and a `model` that has not seen the trees."""
    root = tmp_path_factory.mktemp("curation")
    write(root / "pool", 16, 48)
    model = toy_model()
    model.learn(write(root / "train", 0, 16, ["flower", "pagoda"]), task="first")
    model.save(root / "model")
    return root
