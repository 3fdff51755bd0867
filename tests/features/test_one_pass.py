"""How often learning opens and decodes each file."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bayesgate.data import image_source
from bayesgate.data.image_source import FileSource
from bayesgate.features import held
from bayesgate.features.images import Images


@pytest.fixture
def counts(monkeypatch, tmp_path):
    """Reads by path, and decodes by content."""
    monkeypatch.setenv("BAYESGATE_CACHE", str(tmp_path / "cache"))
    reads, decodes, file, decode = Counter(), Counter(), FileSource.file, image_source.decode

    def opened(source):
        reads[source.path] += 1
        return file(source)

    def decoded(file, reading):
        decodes[file.read()] += 1
        return decode(file, reading)

    monkeypatch.setattr(FileSource, "file", opened)
    monkeypatch.setattr(image_source, "decode", decoded)
    return reads, decodes


def write(folder, numbers):
    """Noise, so that none has to be compared with another as a possible copy."""
    paths = [folder / "ab"[number % 2] / f"{number}.png" for number in numbers]
    for number, path in zip(numbers, paths, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(number).integers(0, 256, (24, 24), "u1")).save(path)
    return paths


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("update", [True, False])
def test_an_image_is_decoded_once_and_read_at_most_twice(
    cache, update, counts, toy_model, tmp_path
):
    reads, decodes = counts
    model, old = toy_model(), write(tmp_path / "set", range(110))
    model.learn(tmp_path / "set", cache=cache)
    assert decodes == Counter(map(Path.read_bytes, old))
    assert max(reads.values()) <= 2
    reads.clear(), decodes.clear()
    folder = tmp_path / ("set" if update else "more")
    new = write(folder, range(110, 130))
    assert model.learn(folder, update=update, cache=cache).added == 20
    assert decodes == Counter(map(Path.read_bytes, new))
    assert reads == Counter(map(Path.as_posix, 2 * new + (old if update else [])))


def test_pixels_beyond_the_room_for_them_are_decoded_again(
    counts, toy_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(held, "PIXELS_KEPT", 12 * 16 * 16 * 3)
    write(tmp_path / "set", range(20))
    toy_model().learn(tmp_path / "set")
    assert Counter(counts[1].values()) == {1: 12, 2: 8}


def test_a_remembered_digest_does_not_name_a_changed_files_pixels(tmp_path):
    first, second = write(tmp_path, [0, 1])
    images = Images([FileSource(str(first))])
    images.digests()
    first.write_bytes(second.read_bytes())
    assert images.load(facts=True).digests() == [FileSource(str(second)).digest()]
