"""Maps, figures, pages and the export of a model that finds defects."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from sklearn.metrics import roc_auc_score

import bayesgate
from bayesgate.cli.main import main
from bayesgate.curation.defect_maps import defect_overlay
from bayesgate.evaluation.defects.localisation import PixelCounts
from bayesgate.evaluation.detection import auroc


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result.stdout


def test_a_map_peaks_at_the_novelty_on_the_worst_spot(taught, parts):
    model, images = taught[0], [parts.defective(70, 30), *parts.good(1)]
    rows, maps = model.predict(images), model.explain(images)
    assert [heat.max() for heat in maps] == pytest.approx(list(rows["novelty"]), rel=1e-5)
    assert maps[0].shape == (48, 96)
    y, x = np.unravel_index(maps[0].argmax(), maps[0].shape)
    assert (x, y) == pytest.approx((rows["spot_x"][0], rows["spot_y"][0]), abs=3)


def test_a_good_part_looks_calm_and_a_defect_has_an_outline():
    picture, grid = Image.new("RGB", (90, 60), (90, 90, 90)), np.full((6, 9), 0.5)
    assert defect_overlay(picture, grid) == picture
    for peak, has_outline in ((0.98, False), (1.02, True)):
        grid[2, 3] = peak
        assert (np.asarray(defect_overlay(picture, grid)) == 255).all(axis=2).any() == has_outline


def test_evaluate_counts_unlearned_classes_as_defects(taught, tmp_path):
    model, product = taught
    (product / "test" / "stain" / "cut.png").write_bytes(b"no image")
    with pytest.warns(UserWarning, match="cannot read"):
        result = model.evaluate(product / "test", report=tmp_path / "report.html", against=model)
    rows = model.predict(product / "test").dropna(subset="novelty")
    is_defect = rows["path"].str.contains("stain")
    (kind,) = result["unlearned"]["kinds"]
    assert (
        result["unlearned"]["auroc"] == roc_auc_score(is_defect, rows["novelty"]) == kind["auroc"]
    )
    assert (kind["label"], kind["images"], kind["unknown"]) == ("stain", 4, 1)
    assert result["unknown"] == rows["unknown"][~is_defect].mean()
    assert result["masks"]["pixel_auroc"] > 0.95
    assert (result["against"]["images"], result["against"]["difference"]) == (10, 0)
    page = (tmp_path / "report.html").read_text()
    assert page.count("data:image/jpeg") == rows["unknown"].sum()
    assert "cut.png" in page


def test_the_interval_of_the_auroc_holds_the_truth_though_images_come_in_groups():
    random, groups, held = np.random.default_rng(0), np.repeat(np.arange(20), 5), []
    for _ in range(300):
        high, low = (mean + random.normal(size=20)[groups] for mean in (2**0.5, 0))
        area, (lowest, highest) = auroc(high, low, groups, groups + 20)
        held.append(lowest < 0.8413 < highest)
    assert area == pytest.approx(roc_auc_score([1] * 100 + [0] * 100, [*high, *low]))
    assert 0.92 < np.mean(held) < 0.99


def test_pixel_auroc_is_that_of_all_pixels():
    random, counts = np.random.default_rng(0), PixelCounts()
    mask = random.random((256, 256)) < 0.1
    good, bad = random.lognormal(size=(2, 256, 256))
    counts.add_good(good)
    counts.add_defect(bad + mask, mask, "one")
    expected = roc_auc_score(np.append(mask & False, mask), np.append(good, bad + mask))
    assert counts.figures()["pixel_auroc"] == pytest.approx(expected, abs=1e-3)


def test_the_commands_tell_of_defects(taught, tmp_path):
    model, test = tmp_path / "model", taught[1] / "test"
    table = run("evaluate", model, test)
    assert all(word in table for word in ("defects caught", "false alarms", "pixel AUROC", "stain"))
    rows = json.loads(run("predict", model, test, "--format=json", "--report", tmp_path / "a.html"))
    drawn = json.loads(run("explain", model, test, "--format=json", "--into", tmp_path / "maps"))
    assert [row["spot_x"] for row in rows] == [row["spot_x"] for row in drawn]
    assert Image.open(drawn[-1]["overlay"]).size == (96, 48)
    assert (tmp_path / "a.html").read_text().count("data:image/jpeg") == 10
    assert ".png" in run("suggest", model, test)


def test_check_names_the_defect_among_good_images(parts, toy_backbone, tmp_path):
    folder = parts.write(tmp_path / "plates", [*parts.good(19), parts.defective(40, 20)])
    flags = ["--backbone", toy_backbone, "--image-size", 64, "--report", tmp_path / "check.html"]
    findings = json.loads(run("check", folder, "--format=json", *flags))
    assert (findings[0]["kind"], findings[0]["paths"]) == (
        "defect",
        [(folder / "019.png").as_posix()],
    )
    assert sum(finding["kind"] == "defect" for finding in findings) <= 3
    assert "Likely defects" in (tmp_path / "check.html").read_text()


def test_the_default_method_points_here_from_one_class(toy_model, parts):
    model = toy_model()
    assert "anomaly" in str(model.learn(parts.good(5), ["plate"] * 5))
    assert "anomaly" not in str(model.learn(parts.good(5, (30, 30)), ["cup"] * 5))


@pytest.mark.parametrize("quality", ["balanced", "best"])
def test_the_onnx_export_gives_score_and_map(finder, parts, tmp_path, quality):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, blue = finder(quality=quality), {"tint": (0.3, 0.5, 1.5)}
    model.learn(parts.good(8) + parts.good(8, **blue), ["plate"] * 8 + ["cup"] * 8)
    with pytest.raises(bayesgate.OptionError, match="onnx"):
        bayesgate.export(model, tmp_path / "saved")
    bayesgate.export(model, tmp_path / "model.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for images in ([parts.defective(70, 30), *parts.good(1, **blue)], parts.good(1, (50, 170))):
        names = ["probabilities", "novelty", "map", "about"]
        shares, novelty, maps, about = session.run(names, {"pixels": np.stack(images)})
        assert shares == pytest.approx(model.predict_proba(images), abs=0.02)
        assert novelty == pytest.approx(model.predict(images)["novelty"].to_numpy(), rel=0.02)
        for grid, heat in zip(maps, model.explain(images), strict=True):
            enlarged = Image.fromarray(grid).resize(heat.shape[::-1], Image.Resampling.BICUBIC)
            assert np.corrcoef(np.maximum(enlarged, 0).ravel(), heat.ravel())[0, 1] > 0.99
    assert json.loads(about.tobytes())["labels"] == ["cup", "plate"]
