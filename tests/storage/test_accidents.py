"""Kills, full disks and other writers leave a whole model."""

import errno
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import bayesgate
from bayesgate import ModelError
from bayesgate.storage.blob import Blob


def killed_saves(old, new, out):
    script = Path(__file__).with_name("kill_at_each_line.py")
    subprocess.run([sys.executable, script, old, new, out], check=True)
    return sorted(out.iterdir(), key=lambda path: int(path.name))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def toy(real_digits, toy_model):
    model = toy_model()
    model.learn(*real_digits.take([0, 1]), task="a")
    model.learn(*real_digits.take([2, 3]), task="b")
    return model


@pytest.mark.posix("fork")
def test_a_kill_at_any_line_of_a_save_leaves_the_old_model_or_the_new(
    toy, real_digits, tasks_in, tmp_path
):
    toy.save(tmp_path / "old")
    toy.forget("a")
    toy.learn(*real_digits.take([4, 5]), task="c")
    toy.save(tmp_path / "new")
    saves = killed_saves(tmp_path / "old", tmp_path / "new", tmp_path / "out")

    outcomes = [tasks_in(folder) for folder in saves]
    assert [tasks for tasks, _ in itertools.groupby(outcomes)] == [["a", "b"], ["b", "c"]]
    assert min(outcomes.count(["a", "b"]), outcomes.count(["b", "c"])) >= 20
    for folder in saves[::5]:  # the next save clears whatever was left
        toy.save(folder, overwrite=True)
        assert contents(folder).keys() == contents(tmp_path / "new").keys()


@pytest.mark.posix("fork")
def test_a_killed_first_save_can_be_repeated(toy, tasks_in, tmp_path):
    toy.save(tmp_path / "new")
    for folder in killed_saves(tmp_path / "absent", tmp_path / "new", tmp_path / "out")[::3]:
        assert not (folder / "manifest.json").exists() or tasks_in(folder) == ["a", "b"]
        toy.save(folder)
        assert tasks_in(folder) == ["a", "b"]


@pytest.mark.parametrize("writes_that_fit", range(3))
def test_a_full_disk_leaves_the_old_model(folder, real_digits, monkeypatch, writes_that_fit):
    before, model = contents(folder), bayesgate.load(folder)
    model.learn(*real_digits.take([4, 5]), task="a", replace=True)
    writes = itertools.count()

    def fsync(descriptor):
        if next(writes) == writes_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(ModelError, match="No space left"):
        model.save(folder)
    assert contents(folder) == before


def test_a_stale_save_keeps_what_another_added_or_forgot(folder, real_digits, tasks_in):
    stale, other = bayesgate.load(folder), bayesgate.load(folder)
    other.learn(*real_digits.take([4]), task="c")
    other.forget("a")
    other.save(folder)
    stale.learn(*real_digits.take([5]), task="d")
    for _ in range(2):
        stale.save(folder)
        assert tasks_in(folder) == ["b", "c", "d"]


def test_two_versions_of_one_task_conflict(folder, real_digits):
    first, second = bayesgate.load(folder), bayesgate.load(folder)
    first.learn(*real_digits.take([4]), task="c")
    second.learn(*real_digits.take([5]), task="c")
    first.save(folder)
    with pytest.raises(ModelError, match="changed the task 'c' too"):
        second.save(folder)
    assert bayesgate.load(folder).classes_.tolist() == [0, 1, 2, 3, 4]


def test_two_learn_commands_at_once_lose_neither_task(
    real_digits, toy_backbone, tasks_in, tmp_path
):
    folders = [real_digits.write(tmp_path / f"site{n}", [n, n + 1]) for n in (0, 2, 4)]
    command = [sys.executable, "-m", "bayesgate", "learn", tmp_path / "model"]
    flags = ["--backbone", toy_backbone, "--image-size", "16"]
    running = [subprocess.Popen([*command, data, *flags]) for data in folders]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert sorted(tasks_in(tmp_path / "model")) == ["site0", "site2", "site4"]


def test_a_reader_sees_whole_models_while_a_writer_swaps_them(folder, tasks_in):
    states = [bayesgate.load(folder) for _ in range(2)]
    states[0].forget("a")
    states[1].forget("b")
    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(lambda: [m.save(folder, overwrite=True) for m in states * 15])
        seen = set()
        while not writer.done():
            seen.add("".join(tasks_in(folder)))
    writer.result()
    assert seen
    assert seen <= {"ab", "a", "b"}


@pytest.mark.posix("replacing of an open file")
def test_a_reader_starts_again_when_a_file_goes_before_it_is_opened(folder, tasks_in, monkeypatch):
    writer, open_blob = bayesgate.load(folder), Blob.open

    def forget_then_open(path, digest):
        monkeypatch.undo()
        writer.forget("a")
        writer.save(folder)
        return open_blob(path, digest)

    monkeypatch.setattr(Blob, "open", forget_then_open)
    assert tasks_in(folder) == ["b"]


def test_experts_load_on_demand_after_their_files_are_deleted(real_digits, toy_model, tmp_path):
    model = toy_model(method="autexp", options={"code_size": 8})
    model.learn(*real_digits.take([0, 1]), task="a")
    model.learn(*real_digits.take([2, 3]), task="b")
    model.save(tmp_path)
    images, _ = real_digits.take(range(4), 3, start=50)
    expected = model.predict_proba(images)
    reader = bayesgate.load(tmp_path, options={"experts_in_memory": 1})
    model.forget("a")
    model.save(tmp_path)
    np.testing.assert_allclose(reader.predict_proba(images), expected, atol=1e-6)


def test_saving_never_overwrites_what_is_not_a_model(folder, tmp_path):
    model = bayesgate.load(folder)
    for name, text in (("notes.txt", "mine"), ("manifest.json", '{"name": "an app"}')):
        target = tmp_path / f"with {name}"
        target.mkdir()
        (target / name).write_text(text)
        with pytest.raises(ModelError, match=r"not (a|the manifest of a bayesgate) model"):
            model.save(target, overwrite=True)
        with pytest.raises(ModelError, match="not a model folder"):
            model.save(target / name)
        assert contents(target) == {name: text.encode()}


def test_another_model_is_replaced_only_when_asked(folder, real_digits, toy_model, tasks_in):
    other = toy_model()
    other.learn(*real_digits.take([7]), task="a")
    with pytest.raises(ModelError, match=r"\['b'\] would be lost"):
        other.save(folder)
    other.save(folder, overwrite=True)
    assert tasks_in(folder) == ["a"]


def test_a_model_whose_folder_was_deleted_saves_again(folder, tasks_in):
    model = bayesgate.load(folder)
    folder.rename(folder.with_name("elsewhere"))
    model.save(folder)
    assert tasks_in(folder) == ["a", "b"]
