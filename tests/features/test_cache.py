import sqlite3

import numpy as np
import pytest

import bayesgate
from bayesgate.backbones.backbone import Backbone, open_backbone
from bayesgate.data.fingerprints import fingerprint
from bayesgate.data.sources import ArraySource, iter_images
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import CHUNK, Images


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("BAYESGATE_CACHE", str(tmp_path / "cache"))
    return FeatureCache.from_environment()


@pytest.fixture
def computed(monkeypatch):
    """The size of each batch that reaches a network."""
    sizes, features = [], Backbone.features
    monkeypatch.setattr(Backbone, "features", lambda b, p: sizes.append(len(p)) or features(b, p))
    return sizes


@pytest.fixture
def backbone(toy_backbone):
    return open_backbone(toy_backbone, 16)


def images_of(inputs, cache):
    return Images(list(iter_images(inputs)), cache)


def test_the_key_is_content_and_preprocessing(
    cache, computed, backbone, toy_backbone, real_digits, tmp_path
):
    folder = real_digits.write(tmp_path / "first", [0], 3)
    first = images_of(folder, cache).features(backbone)
    moved = folder.rename(tmp_path / "moved")
    np.testing.assert_array_equal(images_of(moved, cache).features(backbone), first)
    assert computed == [3]

    real_digits.write(moved, [0], 1, start=99)  # another picture under an old name
    images_of(moved, cache).features(backbone)
    images_of(moved, cache).features(open_backbone(toy_backbone, 32))
    assert computed == [3, 1, 3]


def test_an_interrupted_run_resumes(cache, computed, backbone, real_digits):
    images = images_of(real_digits.images[: 2 * CHUNK + 5], cache)
    next(images.iter_features(backbone))
    images.features(backbone)
    assert sum(computed) == len(images)


def test_a_damaged_entry_is_computed_again(cache, computed, backbone, real_digits):
    images = images_of(real_digits.images[:4], cache)
    intact = images.features(backbone)
    with sqlite3.connect(cache.file) as database:
        database.execute("UPDATE features SET data = zeroblob(length(data)) WHERE rowid = 6")
    np.testing.assert_allclose(images.features(backbone), intact, atol=1e-6)
    assert computed == [4, 1]


def test_a_damaged_file_is_replaced(cache, computed, backbone, real_digits):
    images = images_of(real_digits.images[:4], cache)
    cache.file.parent.mkdir()
    cache.file.write_bytes(b"not a database" * 100)
    for _ in range(3):
        images.features(backbone)
    assert computed == [4]


def test_a_cache_that_cannot_be_written_only_warns(cache, backbone, real_digits):
    cache.file.parent.write_text("a file, where the folder should be")
    with pytest.warns(bayesgate.BayesGateWarning, match="going on without it"):
        assert len(images_of(real_digits.images[:4], cache).features(backbone)) == 4


def test_the_oldest_entries_go_at_the_limit(cache, monkeypatch):
    monkeypatch.setenv("BAYESGATE_CACHE_SIZE", "200KB")
    cache = FeatureCache.from_environment()
    for batch in range(10):
        cache.put("spec", {f"{batch}-{row}": np.ones(768) for row in range(20)})
    assert 100_000 < cache.size() <= 200_000
    assert cache.get("spec", ["0-0", "9-19"]).keys() == {"9-19"}


def test_who_writes_the_cache(cache, monkeypatch, real_digits, small_model):
    model = small_model()
    images, labels = real_digits.take([0, 1])
    model.learn(images, labels, cache=False)
    model.predict(images)
    assert cache.size() == 0
    model.predict(images, cache=True)
    assert cache.size() > 0
    cache.clear()
    monkeypatch.setenv("BAYESGATE_CACHE", "off")
    model.evaluate(images, labels)
    assert FeatureCache.from_environment() is None
    assert cache.size() == 0


def test_a_cached_image_gives_its_fingerprint_without_being_decoded(
    cache, backbone, real_digits, monkeypatch
):
    images = images_of([*real_digits.images[:3], b"no image"], cache)
    expected = [*(fingerprint(source.open()) for source in images.sources[:3]), bytes(32)]
    images.subset(range(3)).features(backbone)
    monkeypatch.setattr(ArraySource, "read", None)
    assert list(map(bytes, images.load([backbone]).fingerprints())) == expected
