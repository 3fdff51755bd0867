"""No picture is written where `learn` or `predict` would read it."""

import os
import shutil
from pathlib import Path

import pytest

import bayesgate
from bayesgate import BayesGateError


@pytest.fixture
def here(taught, tmp_path, monkeypatch):
    """A working folder with `model`, `train` and `pool`."""
    shutil.copytree(taught, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("paths.txt").write_text("pool\n")
    return tmp_path


def everything():
    return set(Path().rglob("*"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict model train --sort-into train", "being read"),
        ("predict model pool --sort-into pool/sorted/today", "being read"),
        ("predict model pool/flower --sort-into pool", "being read"),
        ("predict model pool/flower/flower20.png --sort-into pool", "being read"),
        ("predict model train --sort-into alias/sorted --report page.html", "being read"),
        ("predict model --paths-from paths.txt --sort-into pool", "being read"),
        ("explain model train --into train/why", "being read"),
        ("explain model pool/trees/* --into pool/trees", "being read"),
        ("preview pool pool/sheet.png", "being read"),
        ("search-layers model pool --figure pool/trees/search.png", "being read"),
        ("preview pool train/flower/sheet.png --model model", "next update"),
        ("predict model pool --sort-into train", "next update"),
        ("predict model pool --sort-into alias/flower/more", "next update"),
        ("explain model pool --into train/why", "next update"),
        ("explain model train/flower/flower00.png --into train/why", "next update"),
    ],
)
def test_a_place_that_is_read_is_refused_and_nothing_is_made(here, run, line, cause):
    if "alias" in line:
        if os.name != "posix":
            pytest.skip("needs POSIX's symbolic links")
        Path("alias").symlink_to("train")
    before = everything()
    words = [each for word in line.split() for each in sorted(Path().glob(word)) or [word]]
    assert cause in run(*words, code=1).stderr
    assert everything() == before


def test_python_refuses_the_same(here):
    model, before = bayesgate.load("model"), everything()
    for into in ("pool/out", "train/out"):
        for call in (model.predict, model.predict_iter):
            with pytest.raises(BayesGateError, match="outside that folder"):
                call([Path("pool")], sort_into=into)
        with pytest.raises(BayesGateError, match="outside that folder"):
            model.explain("pool", into=into)
    assert everything() == before


def test_a_training_folder_is_known_after_its_classes_were_renamed(here):
    model = bayesgate.load("model")
    model.rename("flower", "dahlia")
    model.rename("pagoda", "tower")
    with pytest.raises(BayesGateError, match="next update"):
        model.predict("pool", sort_into="train")


def test_a_training_folder_is_known_when_its_images_are_copies_of_the_input(here, run):
    shutil.copytree("train", "everything")
    refusal = run("predict", "model", "everything", "--sort-into", "train", code=1)
    assert "next update" in refusal.stderr


@pytest.mark.parametrize(
    "line",
    [
        "predict model train --sort-into sorted",
        "predict model pool --sort-into .",
        "predict model pool --sort-into pool/.sorted",
        "explain model pool/trees/trees20.png --into .",
        "explain model pool/trees/trees20.png --into pool/trees",
    ],
)
def test_other_places_serve_and_serve_again(here, run, line):
    before, first = everything(), run(*line.split()).stdout
    after = everything()
    assert after > before
    assert run(*line.split()).stdout == first and everything() == after


@pytest.mark.parametrize("keywords", [{"tiles": 8}, {"method": "anomaly"}], ids=str)
def test_folders_of_regions_and_of_good_parts_are_training_folders(
    keywords, toy_model, real_digits, tmp_path
):
    folder = real_digits.write(tmp_path / "train", [0, 1], 5)
    model = toy_model(method=keywords.get("method", "bayesgate"))
    folder = (folder / "digit-0").rename(tmp_path / "good") if "method" in keywords else folder
    model.learn(folder, tiles=keywords.get("tiles"))
    with pytest.raises(bayesgate.BayesGateError, match="the next update would learn"):
        model.explain(real_digits.take([2], 1)[0], into=folder / "why")
