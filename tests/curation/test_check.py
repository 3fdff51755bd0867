import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_images

import bayesgate
from bayesgate.curation.suspects import suspects

MARKUP, ESCAPED = "<b>other.png", "&lt;b&gt;other.png"
if os.name != "posix":  # Windows allows no angle bracket in a name.
    MARKUP, ESCAPED = "&lt;other.png", "&amp;lt;other.png"


def named(findings, kind):
    return [sorted(Path(p).name for p in f["paths"]) for f in findings if f["kind"] == kind]


def disc(size=80, radius=20):
    mask = Image.new("L", (size, size))
    ImageDraw.Draw(mask).circle((size // 2, size // 2), radius, 255)
    return mask


@pytest.fixture(scope="module")
def faulty(tmp_path_factory, write, tiles):
    root = tmp_path_factory.mktemp("faulty")
    train, test = write(root / "train", 0, 10), write(root / "test", 10, 13)
    shutil.copy(train / "flower/flower00.png", train / "flower/twice.png")
    shutil.copy(train / "flower/flower01.png", train / "trees" / MARKUP)
    tiles["pagoda"][2].save(test / "pagoda/encoded.jpg", quality=80)
    tiles["pagoda"][3].resize((64, 64)).save(test / "pagoda/resized.jpg", quality=90)
    disc().save(train / "pagoda/hard.png")
    disc(radius=30).save(train / "pagoda/soft.jpg")
    for label in ("flower", "trees"):
        Image.new("RGB", (40, 40), "grey").save(train / label / "grey.png")
    return train, test


def test_each_fault_is_found_once_and_the_worst_comes_first(faulty):
    findings = bayesgate.check(list(faulty), suspects=False)
    assert [f["kind"] for f in findings] == ["leak", "leak", "conflict", "mask", "blank", "copy"]
    assert named(findings, "leak") == [
        ["encoded.jpg", "pagoda02.png"],
        ["pagoda03.png", "resized.jpg"],
    ]
    assert named(findings, "conflict") == [[MARKUP, "flower01.png"]]
    assert named(findings, "mask") == [["hard.png", "soft.jpg"]]
    assert named(findings, "blank") == [["grey.png", "grey.png"]]
    assert named(findings, "copy") == [["flower00.png", "twice.png"]]
    assert [f["exact"] for f in findings if "exact" in f] == [False, False, True, True]


def test_the_command_gives_the_same_in_every_form(faulty, run, answer, toy_backbone, tmp_path):
    toy, page = ("--backbone", toy_backbone, "--image-size", 16), tmp_path / "check.html"
    findings = answer("check", *faulty, *toy, "--report", page)
    assert findings == bayesgate.check(faulty, backbone=toy_backbone, image_size=16)
    assert findings == bayesgate.check(faulty[0].parent, backbone=toy_backbone, image_size=16)
    assert {len(paths) for paths in named(findings, "suspect")} == {1}
    assert "conflict: one image is labelled flower and trees" in run("check", *faulty, *toy).stdout
    text = page.read_text()
    assert ESCAPED in text and "<b>" not in text
    assert text.count("data:image/jpeg") >= 12


def test_a_page_never_replaces_an_image(faulty, run):
    image = faulty[0] / "flower/twice.png"
    before = image.read_bytes()
    run("check", faulty[0], "--no-suspects", "--report", image, code=1)
    assert image.read_bytes() == before


def test_clean_data_has_no_findings_and_a_bad_file_is_named(write, run, tmp_path):
    (write(tmp_path, 0, 4) / "flower/cut.png").write_bytes(b"\x89PNG")
    result = run("check", tmp_path, "--no-suspects")
    assert result.stdout == "Nothing was found.\n"
    assert "cut.png" in result.stderr


def test_a_group_on_both_sides_is_a_leak_and_having_none_is_not(write, tmp_path):
    paths = sorted(file.as_posix() for file in write(tmp_path, 0, 6, ["pagoda"]).glob("*/*"))
    table = pd.DataFrame({"path": paths, "label": "a", "group": [None, "x", "y", None, "y", "z"]})
    (leak,) = bayesgate.check({"train": table[:3], "test": table[3:]}, suspects=False)
    assert (leak["kind"], leak["group"], leak["paths"]) == ("leak", "y", [paths[2], paths[4]])
    assert (leak["splits"], leak["rows"]) == (["train", "test"], [2, 1])


def test_rare_and_absent_classes_are_an_imbalance(tiles):
    train = [(tile, 0) for tile in tiles["pagoda"][:10]] + [(tiles["trees"][0], 1)]
    findings = bayesgate.check({"a": train, "b": [(tiles["pagoda"][20], 0)]}, suspects=False)
    assert [(f["kind"], f["counts"]) for f in findings] == [
        ("imbalance", {"0": 10, "1": 1}),
        ("imbalance", {"0": 1, "1": 0}),
    ]


def test_frames_of_a_fixed_camera_are_no_copies():
    scene = Image.fromarray(load_sample_images().images[0])
    frames = [scene.copy() for _ in range(6)]
    for number, frame in enumerate(frames[1:]):
        ImageDraw.Draw(frame).circle((350 + 50 * number, 60), 6, "black")
    labels = ["sound", *["dirty"] * 4, "sound"]
    assert bayesgate.check(frames, labels, suspects=False) == []


def test_a_class_of_drawings_holds_no_masks(tiles):
    images = [*(disc(radius=radius) for radius in (5, 15, 25, 35)), *tiles["trees"][:4]]
    assert bayesgate.check(images, ["drawn"] * 4 + ["photo"] * 4, suspects=False) == []


def test_flipped_labels_lead_the_suspects(real_digits):
    pixels, truth = real_digits.take(range(10), 60)
    flipped = np.random.default_rng(0).choice(len(truth), 30, replace=False)
    labels = truth.copy()
    labels[flipped] = (truth[flipped] + 3) % 10
    found = suspects(pixels.reshape(len(truth), -1) / 255, labels)[:60]
    mended = [each.row for each in found if each.guess == truth[each.row]]
    assert np.isin(flipped, mended).mean() >= 0.85


def test_copies_do_not_vouch_for_each_other():
    random = np.random.default_rng(0)
    features = random.normal(size=(40, 400)) + np.repeat(random.normal(size=(2, 400)), 20, 0) / 4
    rows, labels = np.r_[np.arange(40), [0] * 20], np.r_[1, [0] * 19, [1] * 40]
    assert 0 in [each.row for each in suspects(features[rows], labels, rows)]
    assert 0 not in [each.row for each in suspects(features[rows], labels)]


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0], [0, 0, 0, 1], [0, 1, 2, 3, 4, 5]])
def test_too_few_images_accuse_nobody(labels):
    assert suspects(np.eye(6)[labels], np.array(labels)) == []


def test_the_known_copies_in_the_field_sets_are_found(shared_data):
    splits = [shared_data / "field/waste" / split for split in ("train", "test")]
    findings = bayesgate.check(splits, suspects=False, exclude=["p*", "cardboard*", "trash*"])
    known = [["glass115.jpg", "metal91.jpg"]]
    assert named(findings, "leak") == named(findings, "conflict") == known


def test_the_page_gives_whole_paths_and_a_suspects_split(write, toy_backbone, tmp_path):
    splits = [write(tmp_path / "train", 0, 8), write(tmp_path / "test", 8, 16)]
    for split in splits:
        for number, path in enumerate(sorted((split / "flower").iterdir())[:2]):
            path.rename(split / "trees" / f"IMG_000{number}.png")
    page = tmp_path / "page.html"
    found = bayesgate.check(splits, backbone=toy_backbone, image_size=16, report=page)
    doubted = [each for each in found if each["kind"] == "suspect"]
    assert {each["splits"][0] for each in doubted} == {"train", "test"}
    text = " ".join(re.sub("<[^>]*>", " ", page.read_text("utf-8").replace("<wbr>", "")).split())
    for each in doubted:
        (split,), (path,), few = each["splits"], each["paths"], each["judged_from"]
        assert f" in {split}, but" in each["message"] and "%" not in each["message"]
        assert f"(judged from a class of only {few} images) in {split} {path}" in text


def test_a_table_stands_for_the_splits_that_it_marks(faulty, tmp_path):
    rows = [
        (path, path.parent.name, split.name)
        for split in faulty
        for path in sorted(split.glob("*/*"))
    ]
    pd.DataFrame(rows, columns=["path", "label", "split"]).to_csv(tmp_path / "all.csv", index=False)
    found = bayesgate.check(tmp_path / "all.csv", suspects=False)
    assert named(found, "leak") and found == bayesgate.check(list(faulty), suspects=False)
