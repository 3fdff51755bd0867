import io

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.datasets import load_sample_image

from bayesgate.data.reading import Reading
from bayesgate.data.sources import iter_images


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


@pytest.fixture(scope="session")
def read():
    """The `Picture` of a file's bytes or an array, under the given choices."""

    def read(given, reading=None, **choices):
        reading = reading or Reading.chosen(**choices)
        (source,) = iter_images(given, reading)
        return source.read(reading)

    return read


@pytest.fixture(scope="session")
def shown(read):
    """Its pixels, with the views' channels one after another."""
    return lambda *arguments, **choices: np.dstack(read(*arguments, **choices).views)


@pytest.fixture(scope="session")
def as_tiff():
    def as_tiff(values, **options):
        buffer = io.BytesIO()
        tifffile.imwrite(buffer, values, **options)
        return buffer.getvalue()

    return as_tiff
