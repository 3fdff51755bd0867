"""What is forgotten leaves the model, its history and the cache."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import bayesgate
from bayesgate import BayesGateError, ModelError
from bayesgate.data.image_source import FileSource
from bayesgate.features.cache import TRIAL_IMAGES, FeatureCache
from bayesgate.model.folders import forget_in

pytestmark = pytest.mark.filterwarnings("ignore::bayesgate.BayesGateWarning")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESGATE_CACHE", str(tmp_path / "cache"))
    return FeatureCache.from_environment()


@pytest.fixture
def photos(tmp_path):
    for name, photo in zip(("patient-x", "flower"), load_sample_images().images, strict=True):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for n in range(8):
            tile = photo[100 + 120 * (n // 4) :, 60 + 120 * (n % 4) :][:120, :120]
            Image.fromarray(tile).save(tmp_path / "photos" / name / f"{n}.jpg", quality=95)
    return tmp_path / "photos"


@pytest.fixture
def path(toy_model, photos, tmp_path):
    model = toy_model()
    model.learn(photos)
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def without(toy_model, photos):
    def without(files):
        kept = [file for file in sorted(photos.glob("*/*")) if file not in files]
        model = toy_model()
        model.learn(kept, [file.parent.name for file in kept], cache=False)
        return model

    return without


def all_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def cached_of(cache, file):
    with closing(sqlite3.connect(cache.file)) as database:
        query = "SELECT data FROM features WHERE image = ?"
        return [row[0] for row in database.execute(query, [FileSource(str(file)).digest()])]


def forget(path, *arguments, **keywords):
    return forget_in(path, lambda model: model.forget(*arguments, **keywords))


@pytest.mark.parametrize("how", ["images", "class", "task"])
def test_nothing_of_them_stays_in_the_folder_or_the_cache(path, photos, cache, real_digits, how):
    model, files = bayesgate.load(path), sorted(photos.glob("patient-x/*"))
    model.rename("flower", "dahlia")
    model.save(path)
    model.learn(*real_digits.take([0, 1]), task="digits")
    model.save(path)
    entries = [entry for file in files for entry in cached_of(cache, file)]
    sums = {file.name for file in (path / "files").iterdir() if b"scatter" in file.read_bytes()}
    assert len(entries) == 16

    asked = {"images": {"images": files}, "class": {"label": "patient-x"}}
    forget(path, **asked.get(how, {"task": "photos"}))

    in_cache, in_folder = all_bytes(cache.file.parent), all_bytes(path)
    assert not any(entry[:32] in in_cache or entry[-32:] in in_cache for entry in entries[1::2])
    for digest in (FileSource(str(file)).digest() for file in files):
        assert digest.encode() not in in_cache
        assert bytes.fromhex(digest[:16]) not in in_folder
    assert len(sums & {file.name for file in (path / "files").iterdir()}) == 1  # the digits'
    assert b"patient-x" not in in_folder
    assert bool(cached_of(cache, photos / "flower" / "0.jpg")) == (how != "task")
    with pytest.raises(ModelError, match="forgetting cannot be undone"):
        bayesgate.undo(path)


def test_versions_that_never_held_the_image_stay(path, photos, real_digits):
    model = bayesgate.load(path)
    images, labels = real_digits.take([0, 1])
    model.learn(images, labels, task="digits")
    model.save(path)
    forget(path, images=images[0])
    assert [row["version"] for row in bayesgate.history(path)] == [3, 1]
    bayesgate.undo(path, to=1)
    assert bayesgate.load(path).learn(images, labels).images == len(images) - 1


def test_an_image_that_only_the_history_holds_is_forgotten_there(path, real_digits):
    model, image = bayesgate.load(path), real_digits.take([0], 1)[0]
    model.learn(image, ["flower"], update=True)
    model.save(path)
    bayesgate.undo(path)
    forget(path, images=image)
    assert 2 not in [row["version"] for row in bayesgate.history(path)]


def test_files_saved_again_moved_or_deleted_are_forgotten(path, photos, without, assert_same_model):
    files = sorted(photos.glob("flower/*"))[:4]
    expected = without(files)
    Image.open(files[1]).rotate(90).save(files[1])
    Image.open(files[2]).save(moved := photos.parent / "elsewhere.jpg", quality=70)
    files[2].unlink()
    files[3].unlink()
    assert forget(path, images=[files[0], files[1], moved, files[3]]).images == 4
    assert_same_model(bayesgate.load(path), expected)
    assert bayesgate.load(path).learn(photos, update=True).added == 0


@pytest.mark.parametrize("fate", ["saved again", "deleted"])
def test_without_the_cache_it_names_the_way_that_works(
    path, photos, cache, without, assert_same_model, fate
):
    file = photos / "flower" / "1.jpg"
    expected = without([file])
    cache.clear()
    if fate == "deleted":
        file.unlink()
    else:
        Image.open(file).save(file, quality=70)
    with pytest.raises(BayesGateError, match=r"1\.jpg.*`all_but"):
        forget(path, images=[photos / "flower" / "0.jpg", file])
    assert forget(path, "photos", all_but=photos).images == 1
    assert_same_model(bayesgate.load(path), expected)
    assert len(bayesgate.history(path)) == 1


def test_a_dry_run_forgets_nothing(path, photos, cache):
    model, file = bayesgate.load(path), photos / "flower" / "1.jpg"
    summary = model.forget(images=file, dry_run=True)
    assert summary.changed_images == [{"path": file.as_posix(), "before": "flower", "after": None}]
    assert model.info() == bayesgate.load(path).info()
    assert cached_of(cache, file)


def test_forgetting_again_ends_what_was_interrupted(path, photos, cache, tmp_path):
    shutil.copy(cache.file, tmp_path / "before")
    forget(path, "photos")
    shutil.copy(tmp_path / "before", cache.file)
    with pytest.raises(ModelError, match="no task named"):
        forget(path, "photos")
    assert not cached_of(cache, photos / "flower" / "1.jpg")


def test_entries_and_trials_of_unknown_images_go_too(path, photos, cache):
    with closing(sqlite3.connect(cache.file)) as database, database:
        database.execute(
            "INSERT INTO features VALUES (x'00', 0, ?, NULL)", [b"of the last release"]
        )
    file = photos / "flower" / "1.jpg"
    for name, digest in (("with", FileSource(str(file)).digest()), ("other", "0" * 64)):
        (cache.file.parent / "trials" / name).mkdir(parents=True)
        (cache.file.parent / "trials" / name / TRIAL_IMAGES).write_text(digest)
    forget(path, images=file)
    assert b"of the last release" not in cache.file.read_bytes()
    assert [each.name for each in (cache.file.parent / "trials").iterdir()] == ["other"]


def test_a_task_without_a_ledger_takes_the_whole_cache_along(toy_model, photos, cache):
    model = toy_model(ledger=False)
    model.learn(photos)
    assert np.isfinite(model.predict_proba(photos)).all() and cache.size()
    model.forget("photos")
    assert not cache.size()
