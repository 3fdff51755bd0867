"""The choices that decide features, from the flags to the stored model."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

import bayesgate
from bayesgate.cli.main import main
from bayesgate.data.old_rules import RULE_1
from bayesgate.data.reading import DEFAULT
from bayesgate.data.sources import iter_images
from bayesgate.deploy.export import _inputs_and_about
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import Images
from bayesgate.model.classifier import handle_of

WARNING = bayesgate.BayesGateWarning


@pytest.fixture(scope="module")
def digits(real_digits):
    return real_digits.take([0, 1], 12)


def thermal(images):
    return 6920 + images.astype(np.uint16) * 15 // 16


def write(folder, images, labels, **options):
    for number, (values, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / str(label) / f"{number}.tif", values, **options)
    return folder


def in_band_7(images):
    stacks = np.tile(np.roll(images[:1], 3)[:, None], (len(images), 8, 1, 1))
    stacks[:, 6] = images
    return stacks


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def as_of_format_1(model):
    handle = handle_of(model)
    settings = handle.state.settings.model_copy(update={"reading": RULE_1})
    handle.state = handle.state.restore(handle.state.snapshot.changed(settings=settings), {})
    return model


@pytest.mark.parametrize("channels", ["7", "all"])
def test_channels_are_stored_and_later_commands_need_no_flag(
    channels, digits, toy_backbone, tmp_path
):
    images, labels = digits
    data = write(tmp_path / "d", in_band_7(images), labels, photometric=1, planarconfig=2)
    model, toy = tmp_path / "m", ["--backbone", toy_backbone, "--image-size", 16]
    refused = run("learn", model, data, *toy)
    assert refused.exit_code == 1 and refused.stderr.count("8 bands; choose") == 1
    assert run("learn", model, data, *toy, "--channels", channels).exit_code == 0
    assert json.loads(run("evaluate", model, data, "--format", "json").stdout)["accuracy"] > 0.9
    assert run("predict", model, data, "--channels", channels).exit_code == 0
    for command in ("predict", "evaluate", "learn"):
        assert "cannot apply" in run(command, model, data, "--channels", "1").stderr
    assert channels in run("info", model).stdout.split("reading")[1]
    odd = write(tmp_path / "odd", in_band_7(images)[:1, :5], [0], photometric=1)
    assert "has 5 band" in bayesgate.predict(model, odd).error[0]


def test_the_reading_is_in_the_caches_key_but_ordinary_pictures_keep_theirs(
    digits, toy_model, tmp_path
):
    backbone = handle_of(toy_model()).state.learner.backbone
    sources = list(iter_images([digits[0][0], thermal(digits[0][1])]))
    cache = FeatureCache(tmp_path / "features", 10**7)
    windowed = DEFAULT.chosen(window=(6900, 7200))
    for reading in (RULE_1, DEFAULT, windowed, RULE_1, DEFAULT):
        expected = Images(sources, None, reading).features(backbone)
        found = Images(sources, cache, reading).features(backbone)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    cache.put(backbone.key, {source.digest(): np.ones(backbone.dimensions) for source in sources})
    planted = (Images(sources, cache, DEFAULT).features(backbone) == 1).all(axis=1)
    assert planted.tolist() == [True, False]


def test_learn_names_dropped_bands_and_blank_images_also_when_cached(digits, toy_model, tmp_path):
    images, labels = digits
    data = write(tmp_path, in_band_7(images), labels, imagej=True)
    Image.new("RGB", (9, 9)).save(data / "0/empty.png")
    for _ in range(2):
        with pytest.warns(WARNING) as caught:
            toy_model().learn(data)
        said = " | ".join(str(warning.message) for warning in caught)
        assert "24 of 25 images" in said and "bands 2, 3, 4, 5, 6, 7, 8 were left out" in said
        assert f"1 of 25 images come out blank or flat: '{data.as_posix()}/0/empty.png'" in said


def test_a_model_of_format_1_keeps_its_reading(digits, tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "format-1"
    folder = stored / "bayesgate"
    model = bayesgate.load(shutil.copytree(folder, tmp_path / "m"))
    model.save(tmp_path / "again")
    assert handle_of(bayesgate.load(tmp_path / "again")).state.reading == RULE_1


@pytest.mark.parametrize("deep", ["older", "newer"])
def test_a_merge_keeps_the_reading_that_a_task_needs(deep, real_digits, toy_model):
    models = {"older": as_of_format_1(toy_model()), "newer": toy_model()}
    data = {}
    for (name, model), classes in zip(models.items(), ([0, 1], [3, 4]), strict=True):
        images, labels = real_digits.take(classes, 12)
        data[name] = (images.astype(np.uint16) * 3 + 300 if name == deep else images), labels
        model.learn(*data[name], task=name)
    for order in (list(models.values()), list(models.values())[::-1]):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            merged = bayesgate.merge(*order)
        assert any("format 1" in str(each.message) for each in caught) == (deep == "newer")
        for name, (images, _) in data.items():
            assert handle_of(merged).state.reading == handle_of(models[deep]).state.reading
            merged.forget(images=images[:1], task=name)
    with pytest.raises(bayesgate.ModelError, match="differ in window"):
        bayesgate.merge(models["older"], toy_model(window="image"))


def test_an_edit_that_a_merge_has_made_inexact_is_refused(digits, toy_model):
    images, labels = digits
    older, newer = as_of_format_1(toy_model()), toy_model()
    older.learn(images.astype(np.uint16) * 3 + 300, labels, task="older")
    newer.learn(thermal(images), labels + 5, task="newer")
    with pytest.warns(WARNING), pytest.raises(bayesgate.ModelError, match="`replace"):
        bayesgate.merge(older, newer).forget(images=images[:1].astype(np.uint16) * 3 + 300)


def test_preview_shows_the_networks_pixels_by_class(digits, toy_backbone, tmp_path):
    levels = {"dark": 7000, "light": 7150}
    data = write(tmp_path / "d", [np.full((9, 9), n, "u2") for n in levels.values()], levels)
    result = run("preview", data, tmp_path / "sheet.png", "--window", "6900:7155")
    assert result.exit_code == 0 and "blank or flat" in result.stderr
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))[..., 0]
    dark, light = (np.flatnonzero((sheet == level).sum(axis=1) >= 96) for level in (100, 250))
    assert len(dark) == len(light) >= 96 and dark.max() < light.min()
    assert run("preview", data, data / "dark" / "sheet.png").exit_code == 1


def test_paths_from_answers_every_line_whatever_lies_between(digits, toy_model, tmp_path):
    model = toy_model()
    model.learn(*digits)
    model.save(tmp_path / "m")
    Image.fromarray(digits[0][0]).save(tmp_path / "a.png")
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("no table")
    names = ["a.png", "empty", "notes.txt", "a.png"]
    (tmp_path / "list").write_text("".join(f"{tmp_path / name}\n" for name in names))
    result = run("predict", tmp_path / "m", "--paths-from", tmp_path / "list", "--format", "json")
    assert [row["label"] for row in json.loads(result.stdout)] == [0, None, None, 0]
    assert result.exit_code == 3


def test_the_estimator_reads_as_a_new_model_does(digits, toy_backbone):
    images, labels = digits
    stacks = np.moveaxis(in_band_7(thermal(images)), 1, -1)
    estimator = bayesgate.Estimator(str(toy_backbone), 16, channels=[7]).fit(stacks, labels)
    assert estimator.set_params(channels=[1]).score(stacks, labels) > 0.9
    assert estimator.fit(stacks, labels).score(stacks, labels) == 0.5


def test_every_command_that_reads_images_takes_the_flags():
    needed = {"--images", "--path-column", "--exclude", "--channels", "--window"}
    lacking = {
        name
        for name, command in main.commands.items()
        if not needed <= {flag for parameter in command.params for flag in parameter.opts}
    }
    assert lacking == {"cache", "export", "history", "info", "merge", "rename", "serve", "undo"}


def test_an_export_says_what_it_expects(digits, toy_model):
    images, labels = digits
    model = toy_model(channels="all", window=(6900, 7200))
    stacks = np.moveaxis(in_band_7(thermal(images)), 1, -1)
    model.learn(stacks, labels)
    inputs, about = _inputs_and_about(handle_of(model).state)
    assert inputs == {"pixels": (3, 16, 16, 3)}
    assert (about["channels"], about["window"], about["bands"]) == ("all", [6900, 7200], 8)
    assert "8 bands in threes" in about["expects"] and "6900 to 7200" in about["expects"]
