"""Regions in each command, as a user meets them."""

import csv
import json
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner
from fastapi.testclient import TestClient
from PIL import Image, JpegImagePlugin

import bayesgate
from bayesgate.cli.main import main
from bayesgate.data.regions import shared_file
from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateError, BayesGateWarning
from bayesgate.web.review import pictures
from bayesgate.web.review.session import Session
from bayesgate.web.service.app import service_app
from bayesgate.web.service.uploads import Limits
from bayesgate.web.service.watching import WatchedModel

PLACE = ["x", "y", "width", "height"]


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result.stdout


def rows(*arguments, code=0):
    return json.loads(run(*arguments, "--format", "json", code=code))


@pytest.fixture
def boxed(here, textures):
    """Three photos, with tissue on the left and gravel on the right, and 100 boxes in each."""
    Path("photos").mkdir()
    table = []
    for number in range(3):
        halves = [values[170 * number :][:170, :200] for values in textures.values()]
        Image.fromarray(np.hstack(halves)).save(path := f"photos/{number}.jpg", quality=95)
        for n, label in enumerate(textures):
            table += [
                (path, label, 200 * n + 6 + 16 * i, 6 + 28 * j, 30, 40)
                for i, j in np.ndindex(10, 5)
            ]
    table = pd.DataFrame(table, columns=["path", "label", *PLACE])
    table.to_csv("boxes.csv", index=False)
    return table


@pytest.fixture
def model(boxed, toy_model):
    model = toy_model()
    model.learn(boxed[::5], task="boxes")
    model.save("model")
    return model


@pytest.fixture
def tiled(here, toy_backbone, slide_pixels, write_pyramid):
    """A model of tiles of 32 px at half a micron a pixel, from outlines on s.tif."""
    write_pyramid("s.tif", slide_pixels, mpp=0.5)
    features = [
        {
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, 0], [x + 256, 0], [x + 256, 384], [x, 384], [x, 0]]],
            },
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }
        for name, x in (("tissue", 0), ("gravel", 256))
    ]
    Path("s.geojson").write_text(json.dumps({"features": features}))
    assert (
        rows(
            "learn", "model", "s.tif", "--tiles", 32, "--backbone", toy_backbone, "--image-size", 16
        )["images"]
        == 40
    )


def test_a_photo_with_100_boxes_is_decoded_once_and_hashed_once(boxed, toy_model, monkeypatch):
    counts, load, sha256_of = (
        Counter(),
        JpegImagePlugin.JpegImageFile.load_prepare,
        shared_file.sha256_of,
    )

    def decode(image):
        counts["decoded"] += 1
        return load(image)

    def hashed(file):
        counts["hashed"] += 1
        return sha256_of(file)

    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load_prepare", decode)
    monkeypatch.setattr(shared_file, "sha256_of", hashed)
    model = toy_model()
    model.learn("boxes.csv", cache=False)
    assert counts == {"decoded": 3, "hashed": 3}
    counts.clear()
    assert len(model.predict("photos", boxes="boxes.csv")) == 300
    assert counts == {"decoded": 3, "hashed": 3}


def test_boxes_are_answered_as_their_pixels_in_files_are(model, boxed):
    some, files = boxed[3::37], []
    for path, _, x, y, width, height in some.itertuples(index=False):
        edges = x, y, x + width, y + height
        files.append(f"{len(files)}.png")
        Image.open(path).crop(edges).save(files[-1])
    assert np.allclose(model.predict_proba(some), model.predict_proba(files), rtol=0, atol=1e-6)
    table = model.predict(some)
    assert table[PLACE].equals(some[PLACE].reset_index(drop=True))


def test_a_changed_file_has_other_regions(model, boxed):
    region = next(iter_images("boxes.csv"))
    before = region.digest(), region.open().tobytes()
    Path("photos/0.jpg").write_bytes(Path("photos/1.jpg").read_bytes())
    assert region.digest() != before[0] and region.open().tobytes() != before[1]


def test_a_mended_table_of_answers_moves_its_box_and_a_file_is_forgotten_whole(model, boxed):
    Path("out.csv").write_text(run("predict", "model", "--boxes", "boxes.csv", "--format", "csv"))
    table = pd.read_csv("out.csv")
    table.loc[5, "label"] = "speck"
    table.to_csv("out.csv", index=False)
    summary = rows("learn", "model", "out.csv", "--update")
    assert (summary["moved"], summary["added"]) == (1, 0)
    assert summary["changed_images"][0]["path"].endswith("0.jpg [30x40 at 22,6]")
    assert model.forget(images=boxed[:1], dry_run=True).images == 1
    assert rows("forget", "model", "--images", "photos/1.jpg")["images"] == 20


def test_the_other_commands_name_regions(model, boxed, toy_backbone):
    Path("next.csv").write_text(
        run("suggest", "model", "photos", "--boxes", "boxes.csv", "--count", 3, "--format", "csv")
    )
    table = pd.read_csv("next.csv").assign(label="speck")
    assert len(table.merge(boxed, on=["path", *PLACE])) == 3
    assert model.learn(table, update=True).added == 3
    assert model.evaluate("boxes.csv")["already_learned"] >= 60
    boxed[:2].to_csv("two.csv", index=False)
    explained = rows("explain", "model", "two.csv", "--into", "why")
    assert [row["y"] for row in explained] == [6, 34] and len(list(Path("why").iterdir())) == 2
    (row,) = rows("predict", "model", "two.csv", "--sort-into", "sorted")[1:]
    assert Path(row["sorted_to"]).name == "0_x6_y34_w30_h40.png"
    leak, *_ = bayesgate.check({"train": boxed[:2], "test": boxed[9:10]}, suspects=False)
    assert leak["kind"] == "leak" and leak["paths"][0] == "photos/0.jpg [30x40 at 6,6]"


def test_megadetectors_file_gains_the_answers_and_keeps_the_rest(model):
    found = [
        {"category": "1", "conf": c, "bbox": [x, 0.1, 0.1, 0.2]}
        for c, x in ((0.9, 0.1), (0.1, 0.2), (0.5, 0.7))
    ]
    images = [
        {"file": "0.jpg", "detections": found},
        {"file": "1.jpg", "detections": []},
        {"file": "2.jpg", "failure": "bad"},
    ]
    document = {
        "images": images,
        "detection_categories": {"1": "animal"},
        "info": {"detector": "v5"},
    }
    Path("md.json").write_text(json.dumps(document))
    line = "predict", "model", "photos", "--boxes", "md.json"
    for _ in range(2):  # An earlier output is replaced.
        answers = rows(*line, "--megadetector", "out.json", "--coco", "coco.json", code=3)
    assert [(row["x"], row["error"] is None) for row in answers] == [
        (40, True),
        (280, True),
        (None, False),
    ]
    written = json.loads(Path("out.json").read_text())
    names, detections = written["classification_categories"], written["images"][0]["detections"]
    assert [names[detections[n]["classifications"][0][0]] for n in (0, 2)] == [
        r["label"] for r in answers[:2]
    ]
    assert detections[1] == found[1] and written["images"][1:] == images[1:]
    assert written["info"]["detector"] == "v5"
    again = rows("predict", "model", "photos/0.jpg", "--boxes", "coco.json", "--coco", "coco2.json")
    assert again == answers[:2] and Path("coco2.json").read_text() == Path("coco.json").read_text()
    assert len(model.predict("photos/0.jpg", boxes="md.json", box_confidence=0.05)) == 3
    with pytest.raises(BayesGateError, match="is kept"):
        model.predict("photos", boxes="md.json", megadetector="md.json")
    with pytest.raises(BayesGateError, match="same file"):
        model.predict("photos", boxes="md.json", megadetector="b.json", coco="./b.json")
    counts = [(row["path"], row["regions"]) for row in rows(*line, "--per-file", code=3)]
    assert counts == [("photos/0.jpg", 2), ("photos/2.jpg", 0), ("photos/1.jpg", 0)]
    Path("photos/md.json").write_text(json.dumps(document))
    assert len(model.predict("photos/md.json", megadetector="own.json", per_file=True)) == 3
    assert Path("own.json").read_text() == Path("out.json").read_text()
    with pytest.warns(BayesGateWarning, match="has no box"):
        run("predict", "model", "photos/1.jpg", "--boxes", "md.json", "--per-file")
        model.predict("photos/1.jpg", boxes="md.json", megadetector="blank.json")
    assert json.loads(Path("blank.json").read_text())["images"] == images


def test_a_model_keeps_its_tiles_for_a_slide_of_another_resolution(
    tiled, slide_pixels, write_pyramid
):
    write_pyramid("fine.tif", slide_pixels.repeat(2, 0).repeat(2, 1), mpp=0.25)
    ours, fine = (bayesgate.predict("model", name) for name in ("s.tif", "fine.tif"))
    assert len(ours) == 40 and fine[PLACE].equals(2 * ours[PLACE])
    assert np.allclose(fine["confidence"], ours["confidence"], atol=1e-6)
    summary = bayesgate.load("model").learn(ours, update=True, confirmed=True, dry_run=True)
    assert summary.added == 0 and summary.known + summary.moved == 40
    for name, side in (("tile.png", 32), ("export.png", 300)):
        Image.fromarray(slide_pixels[64:, 64:][:side, :side]).save(name)
    tile, export = rows("predict", "model", "tile.png", "export.png", code=3)
    assert rows("forget", "model", "--images", "s.tif", "--stride", 48, "--dry-run")["images"] == 40
    assert tile["label"] and "--scale" in export["error"]
    assert bayesgate.load("model").learn(["export.png"] * 5, ["export"] * 5).images == 5


def test_maps_show_the_rows_in_pixels_or_on_the_ground(tiled, slide_pixels):
    tags = [(33550, "d", 3, (2, 2, 0)), (33922, "d", 6, (0, 0, 0, 500, 9000, 0))]
    tags += [(34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633))]
    tifffile.imwrite("g.tif", slide_pixels[64:128, 64:128], extratags=tags)
    answers = rows("predict", "model", "s.tif", "g.tif", "--scale", 1, "--maps", "maps")
    slide, ground = (json.loads(Path(f"maps/{n}-regions.geojson").read_text()) for n in "sg")
    named = [
        (f["properties"]["classification"]["name"], *f["geometry"]["coordinates"][0][0])
        for f in slide["features"]
    ]
    assert named == [(row["label"], row["x"], row["y"]) for row in answers[:40]]
    assert ground["features"][3]["geometry"]["coordinates"][0][::2] == [
        [564, 8936],
        [628, 8872],
        [564, 8936],
    ]
    assert ground["crs"]["properties"]["name"].endswith("EPSG::32633")
    assert Image.open("maps/s-map.png").width > 1000
    Path("maps/g-regions.geojson").write_text(own := Path("s.geojson").read_text())
    for _ in range(2):  # Only an earlier map is replaced.
        run("predict", "model", "g.tif", "--scale", 1, "--maps", "maps")
    assert Path("maps/g-regions.geojson").read_text() == own
    assert sorted(file.name for file in Path("maps").glob("g*.png")) == ["g-2-map.png", "g-map.png"]
    with pytest.raises(BayesGateError, match="being read"):
        bayesgate.predict("model", ".", maps="maps")


def test_maps_show_what_is_to_be_reviewed_and_spare_a_namesakes(model):
    boxes, other = pd.read_csv("boxes.csv"), Path("other/0.jpg")
    other.parent.mkdir()
    Image.open("photos/0.jpg").rotate(180).save(other)
    moved = boxes.assign(path=str(other)).drop_duplicates(PLACE)
    model.calibrate(moved.assign(label=model.predict(moved)["label"]), max_error=0.3)
    for image, name in (("photos/0.jpg", "0"), (other.as_posix(), "0-2")):
        marked = model.predict(image, tiles=64, maps="maps")["review"]
        shapes = json.loads(Path(f"maps/{name}-regions.geojson").read_text())
        assert shapes["image"] == image
        assert [each["properties"]["review"] for each in shapes["features"]] == list(marked)


def test_one_row_a_file_sums_its_regions(model, write_clip, pan):
    write_clip(Path("a.mp4"), pan("tissue")[:25] + pan("gravel")[:20])
    given = "predict", "model", "photos/0.jpg", "a.mp4", "--every", 0.5
    photo, *frames = csv.DictReader(run(*given, "--format", "csv").splitlines())
    assert photo["time"] == "" and [row["time"] for row in frames] == [str(n / 2) for n in range(9)]
    _, clip = rows(*given, "--per-file")
    counts = Counter(row["label"] for row in frames)
    assert clip["regions"] == 9 and clip["label"] == counts.most_common(1)[0][0]
    for label, count in counts.items():
        assert (clip[f"count_{label}"], clip[f"share_{label}"]) == (count, count / 9)
    best = next(row for row in frames if float(row["time"]) == clip["time"])
    assert best["label"] == clip["label"] and clip[f"best_{clip['label']}"] == f"{clip['time']:g} s"
    frames = np.stack(pan("tissue")[:2])
    assert list(model.predict(frames, tiles=48, per_file=True)["regions"]) == [4, 4]
    mixed = pd.read_csv("boxes.csv")[::10].sort_values("x")
    taxonomy = dict.fromkeys(model.classes_, "thing")
    climbed = model.predict("a.mp4", per_file=True, taxonomy=taxonomy, min_confidence=1)
    assert list(climbed["taxon"]) == ["thing"]
    assert list(model.predict(mixed, per_file=True)["regions"]) == [10, 10, 10]


def test_frames_that_were_sampled_otherwise_are_not_lost_unasked(model, write_clip, pan):
    clips = [write_clip(Path("clips", n, "a.mp4"), pan(n)) for n in ("tissue", "gravel")]
    model.learn("clips", every=0.5)
    with pytest.raises(BayesGateError, match=r"4 learned regions of .*a\.mp4 would go too"):
        model.forget("clips", all_but=clips[0])
    assert model.forget("clips", all_but=clips[0], every=0.5, dry_run=True).images == 9
    named = Counter(each["path"] for each in model.forget(images=clips[1]).changed_images)
    assert named.pop(clips[1].as_posix()) == 4 and set(named.values()) == {1}


def test_without_the_cache_a_file_is_forgotten_by_its_regions(model, write_clip, pan):
    clips = [write_clip(Path("clips", n, "a.mp4"), pan(n)[1:]) for n in ("tissue", "gravel")]
    model.learn("clips", every=0.5, cache=False)
    with pytest.raises(BayesGateError, match=r"regions of .*a\.mp4 were learned.*`every`"):
        model.forget(images=clips[0])
    assert model.forget(images=clips[0], every=0.5).images == 9


def test_a_forgotten_file_does_not_come_back_cut_otherwise(model, write_clip, pan):
    clips = [write_clip(Path("clips", n, "a.mp4"), pan(n)) for n in ("tissue", "gravel")]
    model.learn("clips")
    model.forget(images=clips[0])
    added = model.learn("clips", update=True, every=0.5).changed_images
    assert len(added) == 4 and all("gravel" in each["path"] for each in added)
    assert len(model.learn("clips", update=True, every=0.5, overrule=True).changed_images) == 9


def test_the_service_takes_boxes(model, boxed):
    app = service_app(WatchedModel("model", {}), Limits(10**6, 8, images_per_request=2))
    body, boxes = Path("photos/0.jpg").read_bytes(), ["6,6,30,40", "206,6,30,40"]
    with TestClient(app, "http://localhost") as client:

        def post(*boxes):
            return client.post("/predict", content=body, params={"boxes": boxes})

        expected = model.predict(boxed.loc[[0, 50]])[["label", *PLACE]]
        assert (
            pd.DataFrame(post(*boxes).json())[expected.columns].values.tolist()
            == expected.values.tolist()
        )
        statuses = [post(*each).status_code for each in (["1,2,3"], ["900,9,9,9"], boxes * 2)]
        assert statuses == [400, 422, 413]


def test_a_review_keeps_regions_apart_and_its_table_reads_back(model, boxed, write_clip, pan):
    write_clip(Path("a.mp4"), pan("tissue"))
    boxed[1:4].to_csv("three.csv", index=False)
    for again in (False, True):
        session = Session("model", ["three.csv", "a.mp4"], {})
        with session.running():
            deadline = time.monotonic() + 60
            while session.reading and time.monotonic() < deadline:
                time.sleep(0.02)
            items, now = session.collection.items, session.labelling.standing(session.ranking)
            ids = [
                n
                for n, i in enumerate(items)
                if i.source.place.get("y") == 34 or i.source.place.get("time") == 2
            ]
            if not again:
                session.labelling.decide(
                    now.ranking, "labelled", dict.fromkeys(ids, "speck"), "1", {}, True
                )
    assert len(items) == 8 and now.pending == dict.fromkeys(ids, "speck")
    assert model.learn("model-review.csv", update=True).added == 2
    assert model.forget(images=[items[id].source for id in ids]).images == 2
    box = next(item.source for item in items if item.source.place.get("y") == 62)
    Path("shown.jpg").write_bytes(pictures.large(box, bayesgate.data.reading.DEFAULT))
    assert Image.open("shown.jpg").size == (760, 1200)  # 40 px more on each side, within the photo


def test_clips_among_photos_are_forgotten_too_and_are_not_cut(model, write_clip, pan):
    model.learn([write_clip(Path("photos/a.mp4"), pan("tissue"))], ["tissue"], task="clip")
    assert "not cut into tiles" in model.predict("photos/a.mp4", tiles=32)["error"].item()
    assert model.forget("clip", images="photos").tasks_gone == ["clip"]
