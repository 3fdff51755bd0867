"""Damaged, moved and strange model folders."""

import json
import os
import sys

import numpy as np
import pytest

import bayesgate
from bayesgate import ModelError
from bayesgate.backbones.presets import PRESETS
from bayesgate.storage.manifest import MAX_MANIFEST_BYTES


def edit(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def as_preset(manifest, **fields):
    manifest["settings"]["backbone"] = {**PRESETS["resnet18"].spec.model_dump(), **fields}
    manifest["settings"]["rule"] = None


@pytest.fixture
def file(folder):
    return min((folder / "files").iterdir())


def test_a_missing_file_is_named(folder, file):
    file.unlink()
    with pytest.raises(ModelError, match=f"{file.name} is missing"):
        bayesgate.load(folder)


@pytest.mark.parametrize("damage", [lambda b: b[:1000], lambda b: b[:-1] + bytes([b[-1] ^ 1])])
def test_a_damaged_file_is_named(folder, file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ModelError, match=f"{file.name} is damaged"):
        bayesgate.load(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=4, novel=1), "format version 4, newer"),
        (lambda m: m["tasks"][0].pop("counts"), r"damaged at tasks\.0\.counts"),
        (lambda m: m["tasks"][0]["files"].update(sums="../../x"), r"damaged at tasks\.0\.files"),
        (lambda m: m["tasks"][0].update(files={}), "lacks its file 'sums'"),
        (lambda m: m["tasks"][0].update(classes=[0], counts=[5]), "do not fit its classes"),
        (lambda m: m["settings"].update(method="this"), "unknown method 'this'"),
        (lambda m: as_preset(m, name="/etc", revision="0" * 40), "no preset"),
        (lambda m: as_preset(m, weights_digest="0" * 64), "have changed"),
    ],
)
def test_what_is_wrong_with_a_manifest_is_named(folder, change, message):
    edit(folder, change)
    with pytest.raises(bayesgate.BayesGateError, match=message):
        bayesgate.predict(folder, np.zeros((8, 8), "uint8"), cache=False)
    assert "this" not in sys.modules


@pytest.mark.parametrize("text", ["", '{"format": "bayes', "[" * 100_000])
def test_a_manifest_that_is_not_json_is_named(folder, text):
    (folder / "manifest.json").write_text(text)
    with pytest.raises(ModelError, match=r"manifest\.json is damaged"):
        bayesgate.load(folder)


@pytest.mark.posix("sparse files")
def test_a_huge_manifest_is_refused_unread(folder):
    os.truncate(folder / "manifest.json", 10_000 * MAX_MANIFEST_BYTES)
    with pytest.raises(ModelError, match="larger than the limit"):
        bayesgate.load(folder)
    (folder / "manifest.json").unlink()


@pytest.mark.posix("symbolic links")
def test_no_file_outside_the_folder_is_read(folder, file, tmp_path):
    file.symlink_to(file.rename(tmp_path / "outside"))
    with pytest.raises(ModelError, match="not a regular file inside"):
        bayesgate.load(folder)
    file.unlink()
    os.mkfifo(file)
    with pytest.raises(ModelError, match="not a regular file inside"):
        bayesgate.load(folder)


def test_a_moved_model_works_and_reading_writes_nothing(folder, real_digits, tmp_path):
    expected = bayesgate.predict(folder, real_digits.images[:4])
    (folder / ".lock").unlink(missing_ok=True)
    moved = folder.rename(tmp_path / "on a share")
    for path in [*moved.rglob("*"), moved]:
        path.chmod(0o555)
    before = {path: path.stat().st_mtime_ns for path in [moved, *moved.rglob("*")]}
    assert bayesgate.predict(moved, real_digits.images[:4]).equals(expected)
    assert {path: path.stat().st_mtime_ns for path in [moved, *moved.rglob("*")]} == before


def test_a_task_name_is_never_a_path(folder, real_digits, tasks_in, tmp_path):
    model = bayesgate.load(folder)
    model.learn(*real_digits.take([5]), task="../../x")
    model.save(folder)
    assert tasks_in(folder) == ["a", "b", "../../x"]
    assert list(tmp_path.iterdir()) == [folder]
    assert {path.suffix for path in (folder / "files").iterdir()} == {".safetensors"}
