import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bayesgate
from bayesgate.curation.discovering import discover
from bayesgate.curation.neighbours import nearest
from bayesgate.curation.pool import Pool
from bayesgate.curation.suggesting import suggest
from bayesgate.gates.class_sums import ClassSums
from bayesgate.model.classifier import handle_of
from bayesgate.vectors import unit_length


def test_suggestions_leave_out_learned_images_copies_and_blanks(taught, tiles, tmp_path):
    new = tiles["trees"][:3]
    for number, tile in enumerate(new):
        tile.save(tmp_path / f"new{number}.png")
    new[0].resize((80, 80)).save(tmp_path / "z-larger.png")
    shutil.copy(tmp_path / "new1.png", tmp_path / "z-twice.png")
    tiles["pagoda"][0].save(tmp_path / "learned.jpg", quality=95)
    Image.new("RGB", (40, 40)).save(tmp_path / "blank.png")
    rows = bayesgate.load(taught / "model").suggest([tmp_path, taught / "train"], count=50)
    assert sorted(Path(path).name for path in rows.path) == ["new0.png", "new1.png", "new2.png"]
    assert rows.label.isna().all() and rows.reason.str.len().all()


def test_a_filled_in_table_of_suggestions_is_learned(taught, run, answer, tmp_path, monkeypatch):
    model = shutil.copytree(taught / "model", tmp_path / "model")
    monkeypatch.chdir(taught)
    page = tmp_path / "next.html"
    text = run("suggest", model, "pool", "--count", 12, "--format", "csv", "--report", page).stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert page.read_text().count("data:image/jpeg") == len(rows) == 12
    with (tmp_path / "next.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows([row | {"label": Path(row["path"]).parent.name} for row in rows[:10]])
        writer.writerows(rows[10:])
    run("learn", model, tmp_path / "next.csv", "--update", "--task", "first")
    assert sum(answer("info", model)["tasks"][0]["counts"]) == 32 + 10
    again = {row["path"] for row in answer("suggest", model, "pool", "--count", 96)}
    assert rows[10]["path"] in again and not again & {row["path"] for row in rows[:10]}


def test_naming_a_cluster_makes_it_a_class(taught, run, answer, tmp_path):
    model = shutil.copytree(taught / "model", tmp_path / "model")
    line = "discover", model, taught / "pool"
    rows = answer(*line, "--report", tmp_path / "page.html")
    assert [row["cluster"] for row in rows] == sorted(row["cluster"] for row in rows)
    assert len({row["path"] for row in rows}) == len(rows)
    assert "Cluster 0" in (tmp_path / "page.html").read_text()
    (tmp_path / "new.csv").write_text(run(*line, "--name", "0=new", "--format", "csv").stdout)
    run("learn", model, tmp_path / "new.csv", "--update")
    size = sum(row["cluster"] == 0 for row in rows)
    assert handle_of(bayesgate.load(model)).state.knowledge.counts["new"] == size
    assert "no cluster 99" in run(*line, "--name", "99=x", code=2).stderr


def test_tables_in_python_are_learned_too(taught):
    model = bayesgate.load(taught / "model")
    model.learn(model.discover(taught / "pool", name={0: "new"}), update=True)
    assert "new" in model.classes_


@pytest.fixture(scope="module")
def without_threes(real_digits, toy_model):
    """The default gate on the pixels of digits, and a pool in which a tenth are threes."""
    old = [0, 2, 5, 8, 9]

    def embedded(images):
        return unit_length(images.reshape(len(images), -1).astype(float))

    pixels, labels = real_digits.take(old, 175)
    order = np.random.default_rng(0).permutation(len(labels))
    first, later = order[:300], order[300:660]
    sums = ClassSums.of(old, np.searchsorted(old, labels[first]), embedded(pixels[first]))
    pool = embedded(np.vstack([pixels[later], real_digits.take([3], 40)[0]]))
    scores = handle_of(toy_model()).state.learner.gate_of(sums).scores(pool)
    return Pool.of(pool), scores, sums, np.arange(400) >= 360


def test_a_new_class_is_the_first_cluster(without_threes):
    pool, scores, sums, new = without_threes
    first = discover(pool, scores, sums=sums)[0]
    assert len(first) >= 10 and new[first].mean() > 0.8
    assert any(new[cluster].mean() > 0.5 for cluster in discover(pool, scores, count=3))
    assert not new[np.concatenate(discover(pool, scores, known=new, sums=sums))].any()


def test_suggestions_favour_a_new_class_and_are_more_varied_than_the_least_sure(without_threes):
    pool, scores, sums, new = without_threes
    rows = [each.row for each in suggest(pool, scores, 30, sums.classes)]
    least_sure = np.argsort(scores.probabilities.max(axis=1))[:30]
    assert new[rows].mean() >= 0.2
    alike = [np.linalg.norm(pool.points[each].mean(axis=0)) for each in (rows, least_sure)]
    assert alike[0] < alike[1]


def test_a_search_by_cells_finds_nearly_all_true_neighbours():
    random = np.random.default_rng(0)
    points = unit_length(random.normal(size=(6000, 6)).astype("float32"))
    found, exact = nearest(points, 5), np.argsort(-points[:200] @ points.T)[:, :5]
    assert (found[:, 0] == np.arange(6000)).all()
    assert (found[:200] == exact).mean() > 0.95


@pytest.mark.filterwarnings("ignore::bayesgate.BayesGateWarning")
@pytest.mark.parametrize("images", [0, 1, 2, 7])
@pytest.mark.parametrize("classes", [0, 1, 2])
def test_tiny_pools_and_models_get_an_answer(images, classes, toy_model, tiles):
    model, pool = toy_model(), tiles["trees"][:images]
    for label in ["flower", "pagoda"][:classes]:
        model.learn(tiles[label][:1], [label])
    assert sorted(model.suggest(pool).index) == list(range(images))
    assert set(model.discover(pool).index) <= set(range(images))


def test_embed_gives_the_features_and_names_a_bad_image(taught, run, answer, tmp_path):
    folder, out = shutil.copytree(taught / "pool/trees", tmp_path / "trees"), tmp_path / "f.npz"
    model = bayesgate.load(taught / "model")
    expected = model.embed(folder)
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 1, atol=1e-5)
    (folder / "cut.png").write_bytes(b"\x89PNG")
    assert answer("embed", taught / "model", folder, out, code=3)["errors"] == 1
    with np.load(out) as stored:
        np.testing.assert_array_equal(stored["features"], expected)
        np.testing.assert_array_equal(model.embed(stored["paths"][5]), expected[5:6])
    with pytest.raises(bayesgate.ImageError, match=r"cut\.png"):
        model.embed(folder)
    run("embed", taught / "model", *sorted(folder.iterdir()), code=2)
    assert Image.open(folder / "trees47.png").size == (40, 40)
