import errno
import shutil
from pathlib import Path

import pytest

import bayesgate
from bayesgate.curation.sorting import folder_names


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("links", [True, False])
def test_images_go_to_their_class_or_to_review(links, taught, answer, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "another disk")

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    line = "predict", taught / "model", taught / "pool"
    least = sorted(row["confidence"] for row in answer(*line))[30]
    before = contents(taught / "pool")
    rows = answer(*line, "--sort-into", tmp_path, "--min-confidence", least)
    folders = [Path(row["sorted_to"]).parent.name for row in rows]
    assert folders == [
        "_review" if row["unknown"] or row["confidence"] < least else row["label"] for row in rows
    ]
    assert len(set(folders)) == 3
    assert contents(tmp_path) == {Path(row["sorted_to"]): before[Path(row["path"])] for row in rows}
    assert contents(taught / "pool") == before


def test_nothing_is_overwritten_and_a_second_run_adds_nothing(taught, tiles, tmp_path):
    for number, tile in enumerate(tiles["trees"][:6]):
        (tmp_path / "in" / str(number)).mkdir(parents=True)
        tile.save(tmp_path / "in" / str(number) / "same.png")
    (tmp_path / "in/cut.png").write_bytes(b"\x89PNG")
    shutil.make_archive(tmp_path / "one", "zip", taught / "pool/flower")
    images, out = [tmp_path / "in", tiles["trees"][7], tmp_path / "one.zip"], tmp_path / "out"
    rows = bayesgate.predict(taught / "model", images, sort_into=out)
    first = contents(out)
    assert len(first) == 6 + 1 + 32 and rows.sorted_to.isna().sum() == 1
    list(bayesgate.predict_iter(taught / "model", images, sort_into=out))
    assert contents(out) == first


def test_no_class_name_leads_out_of_the_folder_or_into_another_class(tmp_path):
    classes = ["..", "../up", "/abs", "a/b", "a%2Fb", ".hid", "Cat", "cat", "_review", "é" * 300, 7]
    names = folder_names(classes)
    assert len({name.casefold() for name in [*names.values(), "_review"]}) == len(classes) + 1
    for name in names.values():
        (tmp_path / name).mkdir()
        assert (tmp_path / name).resolve().parent == tmp_path and name[0] != "."


@pytest.mark.posix("symbolic links")
def test_bad_requests_are_refused_before_any_file_is_made(taught, run, tmp_path):
    line = "predict", taught / "model", taught / "pool"
    run(*line, "--min-confidence", 0.5, code=2)
    run(*line, "--sort-into", tmp_path / "new", "--min-confidence", 80, code=2)
    run(*line, "--sort-into", taught / "pool/trees/trees20.png", code=1)
    (tmp_path / "flower").symlink_to(taught / "train")
    assert "a link" in run(*line, "--sort-into", tmp_path, code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["flower"]


def test_no_class_folder_has_the_name_of_a_windows_device():
    names = folder_names(["CON", "nul.txt", "Com1", "lpt9 ", "aux .a", "console", "null", "com10"])
    assert list(names.values()) == [
        *("%43ON", "%6Eul.txt", "%43om1", "%6Cpt9%20", "%61ux .a"),
        *("console", "null", "com10"),
    ]
