"""Regions on Ray, with each request counted. `test_ray.py` runs these with only loopback."""

import json
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bayesgate
from bayesgate.data.stores import driver
from bayesgate.model.classifier import handle_of
from experiments.benchmarks.object_store.server import s3_server

os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 (or the other tests starve them)
pytestmark = pytest.mark.filterwarnings("ignore::bayesgate.BayesGateWarning")
BUCKET, IMAGES = "s3://archive", (".png", ".mp4")


def write_boxes(folder, sheet):
    """Eight sheets, of which the left half shows zeros and the right half ones."""
    coco = {"categories": [{"id": n, "name": f"digit-{n}"} for n in range(2)]}
    coco |= {"images": [], "annotations": []}
    rows = []
    for n in range(8):
        sheet([0, 1], n).save(folder / f"{n}.png")
        coco["images"].append({"id": n, "file_name": f"{n}.png", "width": 128, "height": 128})
        for x, y in [(0, 0), (32, 64), (64, 0), (96, 32)]:
            box = {"image_id": n, "category_id": x // 64, "bbox": [x, y, 32, 32]}
            coco["annotations"].append(box | {"id": len(rows)})
            rows.append((f"{n}.png", f"digit-{x // 64}", x, y, 32, 32))
    coco["annotations"].append(box | {"id": 99, "bbox": [500, 500, 32, 32]})
    (folder / "coco.json").write_text(json.dumps(coco))
    table = pd.DataFrame(rows, columns=["path", "label", "x", "y", "width", "height"])
    table.to_csv(folder / "table.csv", index=False)
    table.sort_values("label").to_csv(folder / "by-label.csv", index=False)


def write_outlines(folder, sheet):
    def half(n):
        ring = [[64 * n + x, y] for x, y in [(0, 0), (64, 0), (64, 128), (0, 128), (0, 0)]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "geometry": geometry, "properties": {"class": f"digit-{n}"}}

    for n in range(6):
        sheet([0, 1], n).save(folder / f"{n}.png")
        (folder / f"{n}.geojson").write_text(json.dumps([half(0), half(1)]))


def write_tiles(folder, sheet):
    for digit in range(2):
        (folder / f"digit-{digit}").mkdir()
        for n in range(6):
            sheet([digit], n).save(folder / f"digit-{digit}" / f"{n}.png")
    Image.new("L", (128, 128), 255).save(folder / "digit-0" / "glass.png")


def write_clips(folder, sheet):
    for digit in range(2):
        (folder / f"digit-{digit}").mkdir()
        for n in range(3):
            with av.open(folder / f"digit-{digit}" / f"{n}.mp4", "w") as clip:
                stream = clip.add_stream("libx264", 1, width=128, height=128)
                for second in range(3):
                    frame = av.VideoFrame.from_image(sheet([digit], 3 * n + second).convert("RGB"))
                    clip.mux(stream.encode(frame))
                clip.mux(stream.encode())


def write_shards(folder, sheet):
    for n in range(3):
        with tempfile.TemporaryDirectory() as samples:
            for key in range(4 * n, 4 * n + 4):
                sheet([key % 2], key // 2).save(Path(samples, f"{key:02}.png"))
                Path(samples, f"{key:02}.cls").write_text(str(key % 2))
            shutil.make_archive(folder / str(n), "tar", samples)


@pytest.fixture(scope="module")
def archive(real_digits, tmp_path_factory):
    """The folder that the bucket is a copy of, and the proxy before that."""

    def sheet(digits, number):
        count = 16 // len(digits)
        cells = real_digits.take(digits, count, start=count * number)[0].reshape(4, 4, 8, 8)
        return Image.fromarray(cells.transpose(1, 2, 0, 3).reshape(32, 32)).resize((128, 128))

    folder = tmp_path_factory.mktemp("archive")
    with s3_server() as (system, proxy):
        for write in (write_boxes, write_outlines, write_tiles, write_clips, write_shards):
            (own := folder / write.__name__.removeprefix("write_")).mkdir()
            write(own, sheet)
            system.put(str(own), f"{BUCKET}/{own.name}", recursive=True)
        yield folder, proxy


@pytest.fixture
def fetched_once(archive, monkeypatch):
    """Runs a command on Ray. Each image that it needs is fetched once, by a worker."""
    fetch = driver.fetch

    def only_labels(address, *span):
        assert not address.endswith(IMAGES), "the driver has opened an image"
        return fetch(address, *span)

    def run(command, *given, **keywords):
        archive[1].reset()
        with monkeypatch.context() as patch:
            patch.setattr(driver, "fetch", only_labels)
            result = command(*given, engine="ray", **keywords)
        asked = Counter(path for method, path in archive[1].requests if method == "GET")
        assert {count for path, count in asked.items() if path.endswith(IMAGES)} == {1}
        return result

    return run


def ledgers(model):
    tasks = handle_of(model).state.ledger.entries.values()
    return [{key: array.tolist() for key, array in vars(own).items()} for own in tasks]


def same_tables(ours, theirs):
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("data", "keywords", "images", "regions"),
    [
        ("boxes/coco.json", {}, "boxes/coco.json", 32),
        ("boxes/by-label.csv", {}, "boxes/table.csv", 32),
        ("outlines", {"tiles": 32}, "outlines", 96),
        ("tiles", {"tiles": 32}, "tiles", 192),
        ("clips", {"every": 1}, "clips", 18),
    ],
)
def test_a_file_is_fetched_once_for_all_its_regions(
    fetched_once, toy_model, data, keywords, images, regions
):
    data, images, ours, theirs = f"{BUCKET}/{data}", f"{BUCKET}/{images}", toy_model(), toy_model()
    summary = fetched_once(ours.learn, data, **keywords)
    assert summary.images == theirs.learn(data, **keywords).images == regions
    assert summary.held_out_accuracy is not None or "outlines" in data  # whose sheets look alike
    assert ledgers(ours) == ledgers(theirs)
    assert ours.info()["tasks"][0].get("tiles") == theirs.info()["tasks"][0].get("tiles")
    assert fetched_once(ours.learn, data, update=True, **keywords).known == regions
    for how in ({}, {"per_file": True}):
        same_tables(fetched_once(ours.predict, images, **how), theirs.predict(images, **how))
    labelled = images if "csv" in data else data
    figures = fetched_once(ours.evaluate, labelled), theirs.evaluate(labelled)
    same_tables(*map(pd.json_normalize, figures))
    if "coco" not in images:  # which has a box outside its image
        np.testing.assert_allclose(fetched_once(ours.embed, images), ours.embed(images), atol=1e-6)


@pytest.mark.parametrize("choices", [{"method": "anomaly"}, {"multi_label": True}])
def test_so_it_is_for_the_other_additive_methods(fetched_once, toy_model, choices):
    data, ours, theirs = f"{BUCKET}/tiles", toy_model(**choices), toy_model(**choices)
    fetched_once(ours.learn, data, tiles=32)
    theirs.learn(data, tiles=32)
    assert ledgers(ours) == ledgers(theirs)
    same_tables(fetched_once(ours.predict, data), theirs.predict(data))
    same_tables(*map(pd.json_normalize, (fetched_once(ours.evaluate, data), theirs.evaluate(data))))


def test_a_slide_of_more_tiles_than_one_sum_holds(fetched_once, toy_model):
    data, ours, theirs = f"{BUCKET}/outlines/0.png", toy_model(), toy_model()
    assert fetched_once(ours.learn, data, tiles=16, stride=2).images > 2048
    theirs.learn(data, tiles=16, stride=2)
    assert ledgers(ours) == ledgers(theirs)
    same_tables(fetched_once(ours.predict, data), theirs.predict(data))


def test_an_output_goes_on_within_a_file(archive, toy_model, tmp_path):
    model, data = toy_model(), f"{BUCKET}/tiles/digit-1"
    model.learn(archive[0] / "tiles", tiles=32)
    model.predict(data, output=tmp_path / "whole.csv")
    whole = pd.read_csv(tmp_path / "whole.csv")
    first = list(handle_of(model).state.sources(data))[:20]
    files = [f"{data}/{n}.png" for n in range(6)]
    for engine in ("local", "ray"):
        model.predict(iter(first), output=tmp_path / f"{engine}.csv", engine=engine)
        archive[1].reset()
        assert (
            len(model.predict(iter(files), output=tmp_path / f"{engine}.csv", engine="ray")) == 76
        )
        same_tables(pd.read_csv(tmp_path / f"{engine}.csv"), whole)
        assert sum(path.endswith("5.png") for _, path in archive[1].requests) == 1
        assert model.predict(iter(files), output=tmp_path / f"{engine}.csv").empty


def test_workers_list_the_shards(archive, toy_model, monkeypatch):
    ours, theirs = toy_model(), toy_model()
    theirs.learn(f"{BUCKET}/shards")
    expected = theirs.predict(f"{BUCKET}/shards")
    monkeypatch.setattr(driver, "fetch", lambda *_: pytest.fail("the driver has opened a shard"))
    assert ours.learn(f"{BUCKET}/shards", engine="ray").images == len(expected) == 12
    assert ledgers(ours) == ledgers(theirs)
    for given in ("shards", "shards/*.tar", "shards/{0..2}.tar"):
        same_tables(ours.predict(f"{BUCKET}/{given}", engine="ray"), expected)


def test_a_workers_errors_and_warnings_are_those_of_one_process(archive, toy_model):
    with pytest.warns(bayesgate.BayesGateWarning, match=r"every tile of .*glass\.png is empty"):
        toy_model().learn(f"{BUCKET}/tiles", tiles=32, engine="ray")
    with pytest.warns(bayesgate.BayesGateWarning, match="left out 1 region"):
        toy_model().learn(f"{BUCKET}/boxes/coco.json", engine="ray")
    with pytest.raises(bayesgate.DataError, match="holds no images"):
        toy_model().learn(f"{BUCKET}/outlines", tiles=100, engine="ray")
    with pytest.raises(bayesgate.DataError, match=r"cannot cut .*0\.png into tiles"):
        toy_model().learn(f"{BUCKET}/outlines", tiles=32, mpp=1, engine="ray")
