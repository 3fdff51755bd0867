"""Damage costs a model only the task that it strikes."""

import copy
import json
import os
import pickle
import stat
import subprocess
import sys

import numpy as np
import pytest

import bayesgate
from bayesgate import BayesGateWarning, ModelError
from bayesgate.model.folders import change


def file_of(folder, task, part="sums"):
    tasks = {
        each["name"]: each for each in json.loads((folder / "manifest.json").read_text())["tasks"]
    }
    digest = tasks[task]["ledger"] if part == "ledger" else tasks[task]["files"][part]
    return folder / "files" / f"{digest}.safetensors"


def flip_a_bit(file):
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


@pytest.mark.parametrize("part", ["sums", "ledger"])
@pytest.mark.parametrize("damage", [flip_a_bit, os.unlink])
def test_a_damaged_task_is_named_and_can_go(folder, real_digits, tasks_in, damage, part):
    damage(file := file_of(folder, "a", part))
    with pytest.raises(ModelError, match=f"{file.name}.*forget the task 'a'"):
        bayesgate.load(folder)
    model = bayesgate.load(folder, allow_damaged=True)
    assert [found["task"] for found in model.info(verify=True)["damaged"]] == ["a"]
    with pytest.raises(ModelError, match="forget the task 'a'"):
        model.predict(real_digits.images[0])
    with pytest.raises(ModelError, match=file.name):
        model.save(folder.with_name("copy"))
    model.forget("a")
    model.save(folder)
    assert tasks_in(folder) == ["b"]


def test_two_damaged_tasks_are_replaced_one_by_one(folder, real_digits, tasks_in):
    for task in "ab":
        flip_a_bit(file_of(folder, task))

    def replace(task, digits):
        lesson = real_digits.take(digits)
        change(folder, lambda model: model.learn(*lesson, task=task, replace=True), True)

    with pytest.warns(BayesGateWarning, match="forget the task 'b'"):
        replace("a", [0, 1])
    replace("b", [2, 3])
    assert tasks_in(folder) == ["a", "b"]


def test_saving_an_intact_model_mends_the_folder(folder, tasks_in):
    intact = bayesgate.load(folder)
    flip_a_bit(file_of(folder, "a"))
    intact.save(folder, overwrite=True)
    assert tasks_in(folder) == ["a", "b"]


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.posix("file modes")
def test_a_save_keeps_the_modes_of_the_files(folder, real_digits, mode):
    for file in [folder / "manifest.json", *(folder / "files").iterdir()]:
        file.chmod(mode)
    change(folder, lambda model: model.learn(*real_digits.take([4]), task="c"))
    files = [folder / "manifest.json", *(folder / "files").iterdir()]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {mode}


@pytest.mark.parametrize("ledger", [True, False])
def test_a_script_replaces_its_own_model_and_no_other(toy_model, real_digits, tmp_path, ledger):
    def script(*arguments, **keywords):
        model = toy_model(ledger=ledger)
        model.learn(*real_digits.take(*arguments, **keywords))
        model.save(tmp_path)

    script([0, 1], 10)
    script([0, 1], 10)
    script([0, 1, 2], 20)
    with pytest.raises(ModelError, match="'task-1' is of other images and would be lost"):
        script([5, 6], 10)
    if ledger:
        with pytest.raises(ModelError, match="would be lost"):
            script([0, 1], 10, start=50)
    assert bayesgate.load(tmp_path).info()["tasks"][0]["images"] == 60


def test_a_calibration_that_a_learn_overtakes_is_made_again(folder, real_digits):
    overtaken = []

    def calibrate(model):
        model.calibrate(*real_digits.take(range(4), 10, start=50))
        if not overtaken:
            overtaken.append(change(folder, lambda other: other.learn(*real_digits.take([4]))))

    with pytest.warns(BayesGateWarning) as caught:
        change(folder, calibrate)
    assert any("during the calibration" in str(warning.message) for warning in caught)
    about = bayesgate.load(folder).info()
    assert (about["calibrated"], len(about["tasks"])) == (True, 3)


@pytest.mark.posix("resource limits")
def test_many_tasks_and_versions_need_few_file_handles(folder):
    script = """
import resource, sys, numpy as np, bayesgate
from bayesgate.storage import blob
blob._SMALL_BYTES = 0  # as if the tasks had their usual size
resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
images = np.random.default_rng(0).integers(0, 256, (30, 5, 8, 8), "uint8")
for label, task in enumerate(images):
    model = bayesgate.load(sys.argv[1])
    model.learn(task, [10 + label] * 5)
    model.save(sys.argv[1])
    assert bayesgate.predict(sys.argv[1], task)["error"].isna().all()
"""
    subprocess.run([sys.executable, "-c", script, folder], check=True)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_answers_alike_and_goes_its_own_way(folder, real_digits, tasks_in, clone):
    model = bayesgate.load(folder)
    model.learn(*real_digits.take([4]), task="c")
    expected = model.predict_proba(real_digits.images[:5])
    twin = clone(model)
    np.testing.assert_allclose(twin.predict_proba(real_digits.images[:5]), expected, atol=1e-6)
    twin.forget("a")
    twin.save(folder)
    assert tasks_in(folder) == ["b", "c"]
    assert len(model.info()["tasks"]) == 3
