"""Versions of a model folder, and the way back."""

import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import bayesgate
from bayesgate import ModelError
from bayesgate.storage.versions import saving

STORED = Path(__file__).parents[1] / "stored"
pytestmark = pytest.mark.filterwarnings("ignore::bayesgate.BayesGateWarning")


@pytest.fixture
def answers(real_digits):
    questions = real_digits.take(range(6), 2, start=100)[0]

    def answers(path):
        model = bayesgate.load(path)
        return model.predict(questions).to_dict(), model.info()["calibrated"]

    return answers


@pytest.fixture
def changes(real_digits, toy_model):
    def merge(model):
        other = toy_model()
        other.learn(*real_digits.take([7, 8]), task="theirs")
        return bayesgate.merge(model, other)

    images, labels = real_digits.take([0, 1])
    return {
        "learn": lambda model: model.learn(*real_digits.take([4, 5]), task="c"),
        "learn (update)": lambda model: model.learn(images, labels * 0, update=True),
        "learn (replace)": lambda model: model.learn(
            images[::2], labels[::2], task="a", replace=True
        ),
        "rename": lambda model: model.rename(2, 3),
        "calibrate": lambda model: model.calibrate(*real_digits.take(range(4), 9, start=70)),
        "merge": merge,
    }


def make(path, change):
    model = bayesgate.load(path)
    result = change(model)
    (result if isinstance(result, bayesgate.Classifier) else model).save(path)


def test_each_change_is_undone_exactly_and_so_is_the_undo(folder, changes, answers, real_digits):
    make(folder, lambda model: model.calibrate(*real_digits.take(range(4), 8, start=50)))
    for command, change in changes.items():
        before = answers(folder)
        make(folder, change)
        after = answers(folder)
        assert after != before
        assert bayesgate.history(folder)[0]["command"] == command
        for expected in (before, after, before):
            bayesgate.undo(folder)
            assert answers(folder) == expected


@pytest.mark.parametrize("command", ["learn", "learn (update)", "rename", "calibrate", "merge"])
@pytest.mark.posix("fork")
def test_an_undo_killed_at_any_file_operation_leaves_a_whole_model(
    folder, changes, answers, tmp_path, command
):
    before = answers(folder)
    make(folder, changes[command])
    after, outcomes = answers(folder), []
    for allowed in itertools.count():
        copy = shutil.copytree(folder, tmp_path / str(allowed))
        if (child := os.fork()) == 0:
            die_at_file_operation(allowed)
            bayesgate.undo(copy)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcomes.append([after, before].index(answers(copy)))
        if status == 0:
            break
        assert status == 9
    assert [outcome for outcome, _ in itertools.groupby(outcomes)] == [0, 1]


def die_at_file_operation(allowed):
    remaining = itertools.count(allowed, -1)

    def guarded(operation):
        return lambda *a, **k: operation(*a, **k) if next(remaining) else os._exit(9)

    for name in ("open", "mkdir", "fsync", "replace", "unlink"):
        setattr(os, name, guarded(getattr(os, name)))


def test_versions_share_their_files_and_say_what_changed(folder, changes):
    files = set((folder / "files").iterdir())
    make(folder, changes["rename"])
    newest, first = bayesgate.history(folder)
    assert (newest["version"], first["version"], first["images"]) == (2, 1, 80)
    assert [tuple(each.values()) for each in newest["changes"]] == [(2, 20, 0), (3, 20, 40)]
    only_old = files - {folder / "files" / f"{d}.safetensors" for d in digests(folder)}
    assert len(only_old) == 2  # one task's sums and ledger
    size = sum(file.stat().st_size for file in only_old)
    about = {"version": 2, "earlier_versions": 1, "bytes": size}
    assert bayesgate.load(folder).info()["history"] == about


def digests(folder):
    return saving.ModelFolder(folder).manifest().digests()


def test_the_history_is_bounded(folder, monkeypatch):
    for number in range(22):
        make(folder, lambda model, n=number: model.rename(model.classes_[-1], 10 + n))
    assert len(bayesgate.history(folder)) == 21
    with pytest.raises(ModelError, match="keeps no version 1;"):
        bayesgate.undo(folder, to=1)
    assert len(bayesgate.history(folder, keep=3)) == 4
    assert len(list((folder / "history").iterdir())) == 3
    monkeypatch.setattr(saving, "BYTES_KEPT", 10)
    make(folder, lambda model: model.rename(0, 1))
    assert len(bayesgate.history(folder)) == 2


def test_an_undo_outranks_a_copy_of_what_it_took_back(folder, changes, tmp_path):
    before = bayesgate.load(folder).info()["classes"]
    for command in ("learn", "learn (update)", "rename"):
        make(folder, changes[command])
    copy = shutil.copytree(folder, tmp_path / "copy")
    bayesgate.undo(folder, to=1)
    for models in ((folder, copy), (copy, folder)):
        assert bayesgate.merge(*models).info()["classes"] == before


def test_a_merge_that_was_undone_can_be_made_again(folder, changes, tmp_path):
    site = shutil.copytree(folder, tmp_path / "site")
    for command in ("learn", "rename"):
        make(site, changes[command])
    bayesgate.merge(folder, site).save(folder)
    bayesgate.undo(folder)
    assert bayesgate.merge(folder, site).info()["classes"] == bayesgate.load(site).info()["classes"]


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_a_stored_model_comes_back_as_it_was(stored, real_digits, tmp_path):
    folder = shutil.copytree(STORED / stored / "bayesgate-fast", tmp_path / "model")
    images = real_digits.take(range(4), 2, start=100)[0]
    before = bayesgate.load(folder).predict_proba(images)
    with pytest.raises(ModelError, match="nothing to undo"):
        bayesgate.undo(folder)
    make(folder, lambda model: model.rename(0, 1))
    bayesgate.undo(folder)
    np.testing.assert_array_equal(bayesgate.load(folder).predict_proba(images), before)


def test_a_damaged_version_is_not_gone_back_to(folder, changes):
    files = set((folder / "files").iterdir())
    make(folder, changes["rename"])
    for file in files - {folder / "files" / f"{d}.safetensors" for d in digests(folder)}:
        file.write_bytes(b"rotten")
    with pytest.raises(ModelError, match="cannot go back to version 1"):
        bayesgate.undo(folder)
    assert bayesgate.load(folder).classes_.tolist() == [0, 1, 3]
