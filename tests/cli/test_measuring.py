"""`evaluate`, `calibrate` and prediction sets, as a user meets them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, precision_score, recall_score

import bayesgate
from bayesgate.cli.main import main

CLASSES = ["flower", "pagoda", "sky"]


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def answer(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


@pytest.fixture(scope="module")
def taught(tmp_path_factory, toy_model):
    """Tiles of two photos, none overlapping; a row of tiles is a slide."""
    root = tmp_path_factory.mktemp("tiles")
    china, flower = load_sample_images().images
    parts = flower[80:360, 160:480], china[120:400, :320], china[140:420, 320:]
    for label, part in zip(CLASSES, parts, strict=True):
        for row, column in np.ndindex(7, 8):
            folder = root / ("train" if column % 2 else "test") / label
            folder.mkdir(parents=True, exist_ok=True)
            tile = part[40 * row : 40 * row + 40, 40 * column : 40 * column + 40]
            Image.fromarray(tile).save(folder / f"slide{row}-{column}.png")
    model = toy_model()
    model.learn(root / "train", group_by=r"slide\d")
    model.save(root / "tile-model")
    return root


@pytest.fixture(autouse=True)
def in_a_copy(taught, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(taught, tmp_path / "copy"))


def test_the_figures_are_those_of_scikit_learn():
    for path in sorted(Path("test/sky").iterdir())[6:]:
        path.unlink()
    result = answer("evaluate", "tile-model", "test", "--report", "page.html")
    table = bayesgate.predict("tile-model", "test")
    truth, labels = [Path(path).parent.name for path in table["path"]], list(table["label"])
    assert result["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, labels))
    assert result["balanced_accuracy"] != pytest.approx(result["accuracy"])
    for name, reference in ("precision", precision_score), ("recall", recall_score):
        ours = [each[name] for each in result["classes"]]
        assert ours == pytest.approx(reference(truth, labels, average=None))
    low, high = result["accuracy_interval"]
    assert low < result["accuracy"] < high
    assert f"{low:.3f} to {high:.3f}" in run("evaluate", "tile-model", "test").stdout

    page = Path("page.html").read_text("utf-8")
    assert '<p id="model">tile-model (bayesgate on' in page
    assert f"{low:.1%} to {high:.1%}" in page
    matrix = re.search('id="confusion".*?<tbody>(.*?)</tbody>', page, re.S).group(1)
    cells = [int(text or 0) for text in re.findall(r"<td[^>]*>(\d*)</td>", matrix)]
    assert cells == confusion_matrix(truth, labels).ravel().tolist()


def test_calibrate_takes_several_folders_and_names_what_is_missing():
    Path("more").mkdir()
    shutil.move("test/sky", "more")
    assert "does not hold for them: sky" in run("calibrate", "tile-model", "test").stderr
    sets = "predict", "tile-model", "more", "--coverage"
    assert "does not hold for them: sky" in run(*sets, 0.9).stderr
    assert "needs 9 calibration images" in run(*sets, 0.9, "--each-class", code=2).stderr

    summary = answer("calibrate", "tile-model", "test", "more", "more")
    assert (summary["images"], summary["repeated"], summary["missing_classes"]) == (84, 28, [])
    assert not run(*sets, 0.9).stderr
    covered = ["sky" in row["label_set"] for row in answer(*sets, 0.9, "--each-class")]
    assert sum(covered) >= 27
    assert "needs a --coverage" in run(*sets[:-1], "--each-class", code=2).stderr


def plant_copies():
    """One the same, one re-encoded and one enlarged."""
    same, encoded, enlarged = sorted(Path("train/pagoda").iterdir())[12:15]
    shutil.copy(same, "test/pagoda/same.png")
    Image.open(encoded).save("test/pagoda/encoded.jpg", quality=85)
    Image.open(enlarged).resize((80, 80)).save("test/pagoda/enlarged.png")


def test_learned_images_are_counted_and_measured_apart():
    clean = run("evaluate", "tile-model", "test", "--format", "json")
    assert not clean.stderr
    clean = json.loads(clean.stdout)
    assert clean["already_learned"] == 0
    plant_copies()
    for cache in ("--no-cache", "--cache", "--cache"):
        result = answer("evaluate", "tile-model", "test", cache)
        assert (result["images"], result["already_learned"]) == (87, 3)
        assert result["without_already_learned"].items() <= clean.items()
    said = f"already learned 3 of these images.* other 84 it is {clean['accuracy']:.1%}"
    assert re.search(said, run("evaluate", "tile-model", "test", "--report", "page.html").stderr)
    assert re.search(said, Path("page.html").read_text("utf-8"))
    assert (
        "no other image" in run("evaluate", "tile-model", "train", "--report", "page.html").stderr
    )


def test_calibrate_leaves_learned_images_out():
    def sets():
        return [
            row["label_set"] for row in answer("predict", "tile-model", "test", "--coverage", 0.9)
        ]

    plant_copies()
    assert "left out 87 images" in run("calibrate", "tile-model", "train", "test").stderr
    mixed = sets()
    summary = answer("calibrate", "tile-model", "test")
    assert (summary["images"], summary["already_learned"]) == (84, 3)
    assert sets() == mixed
    assert "all 84 images were already" in run("calibrate", "tile-model", "train", code=1).stderr


def test_groups_widen_the_interval_and_learned_ones_are_named():
    plain = answer("evaluate", "tile-model", "test")
    result = run("evaluate", "tile-model", "test", "--group-by", r"slide\d", "--format", "json")
    grouped = json.loads(result.stdout)
    assert (plain["groups"], grouped["groups"], grouped["in_learned_groups"]) == (None, 7, 84)
    assert np.ptp(grouped["accuracy_interval"]) > np.ptp(plain["accuracy_interval"])
    assert "the groups of 84 images" in result.stderr


def test_a_model_without_a_ledger_claims_nothing(toy_model):
    model = toy_model(ledger=False)
    model.learn("train")
    model.save("forgetful")
    assert answer("evaluate", "forgetful", "train")["already_learned"] is None
    assert "cannot tell" in run("evaluate", "forgetful", "train").stdout


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_report_replaces_no_image(command):
    image = Path("test/sky/slide0-0.png")
    before = image.read_bytes()
    assert "is kept" in run(command, "tile-model", "--report", image, "test", code=1).stderr
    assert image.read_bytes() == before
