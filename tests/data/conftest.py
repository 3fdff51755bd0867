import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image


@pytest.fixture(scope="session")
def photo():
    """A real photo as uint8 (36, 54, 3)."""
    return np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((54, 36)))


@pytest.fixture
def write_images(tmp_path, photo):
    """Write a PNG under each name, whatever its suffix, and return the folder."""

    def write(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(photo).save(tmp_path / name, "PNG")
        return tmp_path

    return write
