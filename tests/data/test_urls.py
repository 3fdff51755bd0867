"""URLs on fsspec's file system in memory. `checks_on_s3.py` has what needs a real server."""

import functools
import json
import pickle
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import av
import fsspec
import numpy as np
import pandas as pd
import pytest
import tifffile
from click.testing import CliRunner
from fsspec.implementations.memory import MemoryFileSystem
from PIL import Image
from pydicom import examples

import bayesgate
from bayesgate.cli.main import main
from bayesgate.data.labelled import read_labelled
from bayesgate.data.sources import iter_images
from bayesgate.data.stores import copies, fetched
from bayesgate.data.stores.addresses import entered, with_secrets
from bayesgate.data.stores.driver import StoreError
from bayesgate.errors import BayesGateError, DataError, ModelError
from bayesgate.model.classifier import handle_of
from bayesgate.web.review.session import Session
from bayesgate.web.service.watching import WatchedModel

pytestmark = pytest.mark.filterwarnings("ignore::bayesgate.BayesGateWarning")


@pytest.fixture(autouse=True)
def no_socket(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, lambda *_: pytest.fail("a socket was opened"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a host was sought"))


@pytest.fixture
def upload():
    """Puts a file or folder into a bucket of its own test's, and gives its URL."""
    system, bucket = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}"

    def upload(local):
        system.put(str(local), f"{bucket}/{Path(local).name}", recursive=True)
        return f"{bucket}/{Path(local).name}"

    return upload


@pytest.fixture
def digits(real_digits, tmp_path):
    return real_digits.write(tmp_path / "digits", [0, 1], 6)


@pytest.fixture
def model(toy_model, digits):
    model = toy_model()
    model.learn(digits)
    model.save("model")
    return model


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def contents(data):
    pairs = zip(data.sources, data.labels, strict=True)
    return [(source.digest(), source.place, label) for source, label in pairs]


def test_each_spelling_of_a_place(digits, upload):
    url, archive = upload(digits), upload(shutil.make_archive("set", "zip", ".", "digits"))
    spellings = [url, f"{url}/", digits.as_uri(), archive, f"zip://digits::{archive}"]
    for given in [*spellings, "zip://::set.zip", f"simplecache::{url}"]:
        assert contents(read_labelled(given)) == contents(read_labelled(digits)), given
    assert next(iter_images(f"zip://*/*/000.png::{archive}")).path == (
        f"{archive}/digits/digit-0/000.png"
    )


@pytest.mark.parametrize("kind", ["voc", "yolo", "coco", "metadata", "table above", "ids"])
def test_labels_in_files_are_found_as_on_disk(kind, write_images, upload, tmp_path):
    root = write_images("set/images/a.png", "set/images/b.png") / "set"
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    voc = f"<annotation><object><name>cat</name>{box}</object></annotation>"
    coco = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 20, 20]}],
    }
    start, files = {
        "voc": ("", {"Annotations/a.xml": voc}),
        "yolo": (
            "/data.yaml",
            {"data.yaml": "train: images\nnames: [cat]", "labels/b.txt": "0 .5 .5 .4 .4"},
        ),
        "coco": ("/annotations/all.json", {"annotations/all.json": json.dumps(coco)}),
        "metadata": ("", {"metadata.csv": "file_name,label\nimages/a.png,x\nimages/b.png,y"}),
        "table above": (
            "/lists/t.csv",
            {"lists/t.csv": "path,label\nimages\\b.png,x\nimages/a.png,y"},
        ),
        "ids": ("/t.csv", {"t.csv": "id,label\nb,x\na,y"}),
    }[kind]
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    local, url = read_labelled(f"{root}{start}"), upload(root)
    expected = contents(local), [s.path.replace(root.as_posix(), url) for s in local.sources]
    shutil.rmtree(root)
    remote = read_labelled(url + start)
    assert (contents(remote), [source.path for source in remote.sources]) == expected


def test_commands_read_urls_and_know_a_source_from_any_folder(
    digits, upload, model, toy_backbone, monkeypatch
):
    url, saved = upload(digits), Path("model").absolute()
    Path("fixes.csv").write_text(f"path,label\n{url}/digit-0/000.png,digit-1")
    run("learn", saved, "fixes.csv", "--update")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    run("forget", saved, "--images", f"{url}/digit-0/001.png")
    assert [each["images"] for each in bayesgate.load(saved).info()["classes"]] == [4, 7]
    assert json.loads(run("evaluate", saved, url, "--format", "json").stdout)["images"] == 12
    checking = functools.partial(bayesgate.check, backbone=toy_backbone, image_size=16)
    assert len(checking([url, upload(shutil.copytree(digits, "test"))])) > len(checking(url))
    run("embed", saved, url, "features.npz")
    assert np.load("features.npz")["paths"][0] == f"{url}/digit-0/000.png"
    run("predict", saved, url, "--sort-into", "sorted")
    assert len(list(Path("sorted").rglob("*.png"))) == 12


def test_a_review_of_urls_keeps_them_in_its_table(digits, upload, model):
    url = upload(digits)
    row = f"{url}/digit-0/000.png,digit-1,digit-0,changed,digit-0,2099-01-01T00:00:00Z"
    Path("model-review.csv").write_text(f"path,label,guess,action,learned,time\n{row}\n")
    session = Session("model", url, {})
    list(session.collection.reading(handle_of(model).state, cache=False))
    assert session.collection.items[0].keys == list(session.table.rows) == [row.split(",")[0]]
    assert session.table.path_for(f"{url}/a.png") == f"{url}/a.png"


@pytest.mark.parametrize(
    "cell",
    [
        "https://images.invalid/a.png?token=SECRET",
        "ftp://me:SECRET@images.invalid/a.png",
        "simplecache::http://images.invalid/a.png",
        "zip://a.png::http://images.invalid/a.zip",
        "/data/local-files/?d=http://images.invalid/a.png",
    ],
)
def test_a_table_chooses_no_host(cell, model, upload):
    Path("t.csv").write_text(f"path,label\n{cell},cat\n")
    for table in ("t.csv", upload("t.csv"), pd.read_csv("t.csv")):
        (row,) = model.predict(table).to_dict("records")
        assert row["error"]
        assert "SECRET" not in str(row)
        with pytest.raises(DataError) as raised:
            model.learn(table, task="more")
        assert "SECRET" not in str(raised.value)


def test_with_a_folder_of_copies_a_tables_urls_are_not_fetched(digits):
    Path("t.csv").write_text("path,label\ns3://bucket/digit-0/000.png,cat\n")
    (source,) = read_labelled("t.csv", images=digits).sources
    assert source.path == (digits / "digit-0/000.png").as_posix()


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("sftp://me:SECRET@host:22/a.png", "sftp://host:22/a.png"),
        ("s3://KEY:SEC/RET@bucket/a.png", "s3://bucket/a.png"),
        ("https://SECRET@one/a.png", "https://one/a.png"),
        ("https://two/set.zip?sig=SECRET", "https://two/set.zip"),
        ("http://three:8000/a@2x.png", "http://three:8000/a@2x.png"),
        ("abfs://box@account.dfs.core.windows.net/a", "abfs://box@account.dfs.core.windows.net/a"),
        ("github://org:repo@main/a.png", "github://org:repo@main/a.png"),
    ],
)
def test_secrets_are_kept_for_the_request_alone(given, shown):
    assert (entered(given), entered(shown), with_secrets(shown)) == (shown, shown, given)


def test_the_images_of_one_script_stay_apart():
    urls = [f"https://host/get.php?id={number}" for number in (1, 2)]
    assert list(map(with_secrets, list(map(entered, urls)))) == urls


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.setattr(sys.modules["fsspec.registry"], "registry", {})
    with pytest.raises(StoreError, match=r"pip install 'bayesgate\[s3\]'"):
        list(iter_images(iter(["s3://bucket/photos"])))
    with pytest.raises(StoreError, match="not known: nonsense"):
        list(iter_images("nonsense://bucket/photos"))


@pytest.mark.parametrize(
    "line",
    [
        "predict model digits --output URL/a.csv",
        "predict model digits --report URL/a.html",
        "predict model digits --sort-into URL",
        "predict model digits --tiles 8 --maps URL",
        "predict model digits --tiles 8 --coco URL/a.json",
        "evaluate model digits --report URL/a.html",
        "embed model digits URL/a.npz",
        "export model URL/a.onnx --format onnx",
        "review model digits --decisions URL/a.csv",
        "merge URL model model",
        "learn URL digits",
        "review URL digits",
        "undo URL",
        "history URL --keep 1",
        "forget URL --task digits",
        "calibrate URL digits",
    ],
)
def test_nothing_is_written_to_a_url(line, model, monkeypatch):
    monkeypatch.setattr("bayesgate.cli.curate.review.log_instead_of_progress_bars", lambda: None)
    before = set(Path().iterdir())
    result = CliRunner().invoke(main, line.replace("URL", "s3://me:SECRET@bucket/out").split())
    assert "s3://bucket/out" in result.stderr
    assert "only read" in result.stderr or "read-only" in result.stderr
    assert (result.exit_code > 0, set(Path().iterdir())) == (True, before)


def test_a_model_at_a_url_is_read_as_on_disk(model, toy_model, real_digits, digits, upload):
    model.learn(real_digits.write(Path("more"), [2], 6))
    model.save("model")
    url = upload("model")
    pd.testing.assert_frame_equal(bayesgate.predict(url, digits), model.predict(digits))
    assert run("info", url, "--verify").stdout == run("info", "model", "--verify").stdout
    assert bayesgate.history(url) == bayesgate.history("model")
    assert bayesgate.load(url, version=1).classes_.tolist() == ["digit-0", "digit-1"]
    assert "version 1" in run("evaluate", url, digits, "--against", "1").stdout
    assert WatchedModel(url, {}).served.revision == WatchedModel("model", {}).served.revision
    other = toy_model()
    other.learn(real_digits.write(Path("other"), [3], 6))
    other.save("second")
    run("merge", "second", url, "second")
    assert len(bayesgate.load("second").classes_) == 4
    loaded = bayesgate.load(url)
    with pytest.raises(ModelError, match="read-only"):
        loaded.save(url)
    loaded.save("copy")
    pd.testing.assert_frame_equal(bayesgate.predict("copy", digits), model.predict(digits))


def test_a_damaged_or_absent_model_at_a_url_is_refused(model, upload):
    url, system = upload("model"), fsspec.filesystem("memory")
    file = system.ls(f"{url}/files", detail=False)[0]
    system.pipe_file(file, system.cat_file(file)[:-1] + b"?")
    with pytest.raises(ModelError, match=f"{url}/files/.* is damaged"):
        bayesgate.load(url)
    system.rm(file)
    with pytest.raises(ModelError, match=f"{url}/files/.* is missing"):
        bayesgate.load(url)
    with pytest.raises(ModelError, match=f"no model at {url}2"):
        bayesgate.load(f"{url}2")


def test_copies_stay_within_their_room_and_a_pinned_one_outlives_it(digits, upload, monkeypatch):
    monkeypatch.setattr(copies, "KEPT_BYTES", 100)
    monkeypatch.setattr(copies, "_SHARED_BYTES", 10)
    fetches, fetch = [], MemoryFileSystem.cat_file
    monkeypatch.setattr(
        MemoryFileSystem, "cat_file", lambda *a, **k: fetches.append(a[1]) or fetch(*a, **k)
    )
    first, *others = iter_images(upload(digits))
    pinned = first.pinned()
    assert (first.is_remote, pinned.is_remote, pinned.name) == (True, False, first.name)
    assert all(source.digest() and source.open() for source in others)
    assert pinned.content() == (digits / "digit-0/000.png").read_bytes()
    assert len(fetches) == 12
    assert (first.digest(), len(fetches)) == (pinned.digest(), 13)


def test_a_full_temporary_folder_is_no_bad_image(digits, upload, model, monkeypatch):
    def full():
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(copies, "_SHARED_BYTES", 0)
    monkeypatch.setattr(copies.tempfile, "TemporaryFile", full)
    with pytest.raises(BayesGateError, match=r"No space left.*TMPDIR"):
        model.predict(upload(digits))


def test_sources_are_small_and_work_in_a_process_with_another_folder(digits, real_digits):
    many = real_digits.write(Path("many"), range(4), 50)
    cells = [file.read_bytes() for file in sorted(many.rglob("*.png"))]
    pd.DataFrame({"image": cells}).to_parquet("set.parquet", row_group_size=10)
    archives = [Path(shutil.make_archive("set", k, many)).name for k in ("zip", "tar", "gztar")]
    sources = []
    for given in ("many", "set.parquet", *archives):
        *_, last = iter_images(given)
        *_, first, second = iter_images(given, boxes=[(0, 0, 4, 4), (1, 1, 5, 5)])
        assert max(len(pickle.dumps(each)) for each in (last, first)) < 1000
        sources += [last, first, second]
    script = (
        "import pickle, sys; sources = pickle.load(sys.stdin.buffer)\n"
        "assert all(a.whole is b.whole for a, b in zip(sources[1::3], sources[2::3]))\n"
        "for s in sources: print(s.name, s.digest(), s.open().size)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps(sources), cwd=digits
    )
    assert printed.decode().splitlines() == [
        f"{s.name} {s.digest()} {s.open().size}" for s in sources
    ]


def test_large_files_are_read_from_their_copies_as_from_disk(photo, upload, monkeypatch):
    for name in ("LARGE_FILE", "_SMALL_FILE", "CHUNK_BYTES"):
        monkeypatch.setattr(fetched, name, 999)
    monkeypatch.setattr(copies, "_SHARED_BYTES", 999)
    (folder := Path("large")).mkdir()
    examples.ct.save_as(folder / "scan")
    np.save(folder / "array.npy", photo)
    for kind in ("jpg", "png", "webp", "avif"):
        Image.fromarray(photo).save(folder / f"photo.{kind}", quality=100)
    tifffile.imwrite(folder / "plain.tif", photo)
    tifffile.imwrite(folder / "tiled.tif", photo, tile=(16, 16), compression="zlib")
    with av.open(str(folder / "clip.mp4"), "w") as clip:
        video = clip.add_stream("mpeg4", 1, width=54, height=36)
        for frame in (photo, photo[::-1].copy(), None):
            clip.mux(video.encode(None if frame is None else av.VideoFrame.from_ndarray(frame)))

    def seen(place, **keywords):
        found = iter_images(place, **keywords)
        return [(s.place, s.digest(), s.patient(), s.pinned().open()) for s in found]

    url = upload(folder)
    for keywords, least in (({"every": 1}, 10), ({"tiles": 32}, 32)):
        assert len(expected := seen(folder, **keywords)) >= least
        assert seen(url, **keywords) == expected


@pytest.mark.parametrize("kind", ["parquet", "zip"])
def test_a_store_that_fails_within_a_file_is_no_bad_image(kind, digits, upload, monkeypatch):
    monkeypatch.setattr(fetched, "_SMALL_FILE", 0)
    cells = [{"bytes": file.read_bytes(), "path": None} for file in digits.rglob("*.png")]
    pd.DataFrame({"image": cells}).to_parquet("set.parquet")
    shutil.make_archive("set", "zip", digits)
    source = next(iter_images(upload(f"set.{kind}")))

    def fail(*_, **__):
        raise TimeoutError

    monkeypatch.setattr(MemoryFileSystem, "cat_file", fail)
    with pytest.raises(StoreError, match="the store fails"):
        source.digest()
