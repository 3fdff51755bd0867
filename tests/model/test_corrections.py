"""A source that is read again undoes no later decision."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import bayesgate
from bayesgate import DataError, ModelError
from bayesgate.data.image_source import FileSource
from bayesgate.model.folders import teach

FORMAT_2 = Path(__file__).parents[1] / "stored" / "format-2"
pytestmark = pytest.mark.filterwarnings("ignore::bayesgate.BayesGateWarning")


@pytest.fixture
def folder(real_digits, tmp_path):
    return real_digits.write(tmp_path / "training", [0, 1, 2])


@pytest.fixture
def model(toy_model, folder):
    model = toy_model()
    model.learn(folder)
    return model


@pytest.fixture
def grow(real_digits, folder, tmp_path):
    """Puts one more photo into a class's folder."""
    spare = iter(sorted(real_digits.write(tmp_path / "spare", [0], start=50).glob("*/*")))
    return lambda name: shutil.copy(file := next(spare), folder / name / f"new-{file.name}")


def counts(model):
    return {each["label"]: each["images"] for each in model.info()["classes"]}


def table(path, rows):
    pd.DataFrame(rows, columns=["path", "label"]).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("place", ["same", "moved", "copied"])
def test_a_correction_outlives_the_next_update(model, folder, grow, tmp_path, place):
    model.learn(table(tmp_path / "fix.csv", [(folder / "digit-0/000.png", "digit-1")]), update=True)
    grow("digit-0")
    if place != "same":
        folder = (shutil.move if place == "moved" else shutil.copytree)(folder, tmp_path / "else")
    summary = model.learn(folder, update=True)
    assert (summary.added, summary.moved, summary.known, summary.corrected) == (1, 0, 29, 1)
    assert "Left 1 image as corrected" in str(summary)
    assert model.learn(folder, update=True, overrule=True).moved == 1


def test_a_label_that_is_changed_in_the_source_moves_each_time(model, folder, tmp_path):
    file = folder / "digit-0/000.png"
    model.learn(table(tmp_path / "fix.csv", [(file, "digit-1")]), update=True)
    for name in ("digit-2", "digit-0", "digit-2"):
        file = file.rename(folder / name / "wandering.png")
        (change,) = model.learn(folder, update=True).changed_images
        assert (change["path"], change["after"]) == (file.as_posix(), name)


def test_each_new_table_is_a_new_decision(model, folder, tmp_path):
    for number, name in enumerate(["digit-1", "digit-0", "digit-1"]):
        fix = table(tmp_path / f"fix-{number}.csv", [(folder / "digit-0/000.png", name)])
        assert model.learn(fix, update=True).moved == 1


def test_arrays_are_known_by_their_images(toy_model, real_digits):
    images, labels = real_digits.take([0, 1], 10)
    model = toy_model()
    model.learn(images[1:], labels[1:])
    for label in (1, 0, 1):
        assert model.learn([images[1]], [label], update=True).moved == 1
    summary = model.learn(images, labels, update=True)
    assert (summary.added, summary.moved, summary.corrected) == (1, 0, 1)


def test_a_rename_holds_for_new_photos_and_frees_the_name(model, folder, grow, real_digits):
    model.rename("digit-0", "zero")
    grow("digit-0")
    assert model.learn(folder, update=True).corrected == 10
    model.learn(real_digits.take([5], 6)[0], ["digit-0"] * 6)
    grow("digit-0")
    model.learn(folder, update=True)
    assert counts(model) == {"digit-0": 6, "digit-1": 10, "digit-2": 10, "zero": 12}


def test_a_swap_of_names_may_be_made_in_the_folders_too(model, folder, grow, tmp_path):
    model.learn(table(tmp_path / "fix.csv", [(folder / "digit-0/000.png", "digit-2")]), update=True)
    for old, new in (("digit-0", "x"), ("digit-1", "digit-0"), ("x", "digit-1")):
        model.rename(old, new)
        (folder / old).rename(folder / new)
    grow("digit-1")
    assert model.learn(folder, update=True).moved == 0
    assert counts(model) == {"digit-0": 10, "digit-1": 10, "digit-2": 11}


def test_a_rename_holds_for_a_source_that_spells_the_class_otherwise(model, real_digits, tmp_path):
    more = real_digits.write(tmp_path / "more", [0], start=20)
    (more / "digit-0").rename(more / "DIGIT-0")
    model.learn(more)
    model.rename("digit-0", "zero")
    assert model.learn(more, update=True).moved == 0


def test_replace_keeps_corrections_and_leaves_forgotten_images_out(model, folder, tmp_path):
    model.learn(table(tmp_path / "fix.csv", [(folder / "digit-0/000.png", "digit-1")]), update=True)
    model.forget(images=folder / "digit-0/001.png")
    model.rename("digit-2", "two")
    before = counts(model)
    summary = model.learn(folder, replace=True)
    assert counts(model) == before
    assert (summary.corrected, summary.forgotten) == (12, 1)
    model.learn(folder, replace=True, overrule=True)
    assert counts(model) == {"digit-0": 10, "digit-1": 10, "digit-2": 10}


def test_a_forgotten_task_is_learned_anew_but_no_update_brings_it_back(model, folder):
    model.forget(images=folder / "digit-0/001.png")
    model.forget("training")
    assert model.learn(folder, update=True).forgotten == 30
    assert model.learn(folder).images == 29


def test_a_label_taken_away_in_review_stays_away(model, folder, tmp_path):
    model.save(path := tmp_path / "model")
    decisions = [(FileSource(str(folder / "digit-0/000.png")), "")]
    assert teach(path, {}, decisions, origin=tmp_path / "review.csv", task="review").removed == 1
    assert bayesgate.load(path).learn(folder, update=True).added == 0
    bayesgate.undo(path)
    assert counts(bayesgate.load(path))["digit-0"] == 10


def test_a_kept_row_of_the_review_table_teaches_no_old_label(model, folder, tmp_path):
    file = folder / "digit-0/000.png"
    rows = ["path,label,guess,action,learned,time", f"{file},digit-0,,kept,digit-0,2026-01-01"]
    (tmp_path / "review.csv").write_text("\n".join(rows))
    model.learn([file], ["digit-1"], update=True)
    assert model.learn(tmp_path / "review.csv", update=True).moved == 0


def test_a_model_learns_only_the_guesses_that_were_mended(model, real_digits, tmp_path):
    answers = model.predict(real_digits.write(tmp_path / "new", [0, 1], 3, start=30))
    with pytest.raises(DataError, match=r"own guess.*`confirmed"):
        model.learn(answers, task="guesses")
    answers.loc[0, "label"] = "seven"
    answers.to_csv(tmp_path / "answers.csv", index=False)
    for given in (answers, tmp_path / "answers.csv"):
        summary = model.learn(given, update=True, dry_run=True)
        assert (summary.added, summary.guesses) == (1, 5)
    assert model.learn(answers, update=True, confirmed=True).added == 6


def test_a_model_of_format_2_keeps_the_corrections_made_from_now_on(real_digits):
    model = bayesgate.load(FORMAT_2 / "bayesgate-fast")
    task = model.info()["tasks"][1]
    images, labels = real_digits.take(task["classes"], task["counts"][0])
    assert model.learn(images, labels, update=True).known == len(images)
    model.learn([images[0]], [labels[-1]], update=True)
    assert model.learn(images, labels, update=True).corrected == 1


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda model, folder: model.forget(images=folder / "digit-0/000.png"),
            "forgotten 1 image",
        ),
        (lambda model, folder: model.forget("training"), "forgotten the task"),
        (lambda model, folder: model.rename("digit-0", "zero"), "later edit|corrected the label"),
    ],
)
def test_no_old_copy_is_saved_over_a_decision(model, toy_model, folder, tmp_path, edit, cause):
    model.save(tmp_path / "older")
    edit(model, folder)
    model.save(tmp_path / "newer")
    again = toy_model()
    again.learn(folder)
    for stale in (bayesgate.load(tmp_path / "older"), again):
        with pytest.raises(ModelError, match=cause):
            stale.save(tmp_path / "newer")
    assert counts(bayesgate.load(tmp_path / "newer")) == counts(model)


def test_a_stale_save_brings_no_forgotten_image_back(model, folder, tmp_path):
    model.save(tmp_path / "model")
    stale, file = bayesgate.load(tmp_path / "model"), folder / "digit-0/000.png"
    model.forget(images=file)
    model.save(tmp_path / "model")
    stale.learn([file, folder / "digit-1/010.png"], ["a", "b"], task="again")
    with pytest.raises(ModelError, match="would hold 1 forgotten image"):
        stale.save(tmp_path / "model")
