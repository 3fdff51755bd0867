"""Parquet files and WebDataset's tars."""

import io
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from bayesgate.data.labelled import read_labelled
from bayesgate.data.layouts import parquet_images
from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateWarning, DataError, ImageError

NAMES = ["cat", "dog", "owl"]
CLASSES = {"names": NAMES, "_type": "ClassLabel"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def png(seed):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (9, 9, 3), "uint8")).save(
        file, "PNG"
    )
    return file.getvalue()


def write_parquet(path, columns, features=None, **options):
    table = pa.table(columns)
    if features:
        about = json.dumps({"info": {"features": features}})
        table = table.replace_schema_metadata({"huggingface": about})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(table, path, row_group_size=2, **options)
    return path


def hub_shard(path, seeds, title="label", **options):
    images = [{"bytes": png(seed), "path": f"/cache/{seed}.png"} for seed in seeds]
    columns = {"path": ["another machine's"] * len(seeds), "image": images}
    columns[title] = [seed % 3 for seed in seeds]
    return write_parquet(path, columns, {"image": {"_type": "Image"}, title: CLASSES}, **options)


def write_tar(path, files):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz" if str(path).endswith("gz") else "w") as shard:
        for name, content in files.items():
            member, data = (
                tarfile.TarInfo(name),
                content.encode() if type(content) is str else content,
            )
            member.size = len(data)
            shard.addfile(member, io.BytesIO(data))
    return path


def web_shard(path, seeds, kind="cls", label=lambda seed: NAMES[seed % 3] + "\n"):
    files = {f"{seed:03d}.png": png(seed) for seed in seeds}
    return write_tar(path, files | {f"{seed:03d}.{kind}": label(seed) for seed in seeds})


def holds(data, seeds):
    found = [(s.content(), label) for s, label in zip(data.sources, data.labels, strict=True)]
    return found == [(png(seed), NAMES[seed % 3]) for seed in seeds]


def test_parquet_is_a_table_of_paths(write_images):
    write_images("a.png", "b.png")
    frame = pd.DataFrame({"file": ["a.png", "b.png"], "label": ["007", "NA"], "group": [1, 2]})
    frame.assign(
        day=pd.Timestamp("2020-01-01"), label=frame["label"].astype("category")
    ).to_parquet("t.parquet")
    data = read_labelled("t.parquet")
    assert (data.labels, data.groups, data.name) == (["007", "NA"], ["1", "2"], "t")
    assert [source.path for source in iter_images("t.parquet")] == ["a.png", "b.png"]
    write_parquet("old.parquet", {"path": [b"a.png"], "label": [b"x"], "md5": [bytes(range(16))]})
    assert read_labelled("old.parquet").sources[0].path == "a.png"
    frame.rename(columns={"file": "file_name"}).to_parquet("metadata.parquet")
    assert read_labelled(".").labels == ["007", "NA"]


def test_predicts_own_parquet_is_mended_and_learned(toy_model):
    model = toy_model()
    model.learn(hub_shard("set.parquet", range(18)))
    model.predict("set.parquet", output="answers.parquet")
    answers = pd.read_parquet("answers.parquet")
    answers.assign(predicted=answers["label"], label=["fox", *answers["label"][1:]]).to_parquet(
        "mended.parquet"
    )
    model.learn("mended.parquet", update=True)
    assert {"label": "fox", "images": 1} in model.info()["classes"]


@pytest.mark.parametrize("options", [{}, {"write_statistics": False}])
@pytest.mark.parametrize("title", ["label", "species"])
def test_images_and_class_names_as_hugging_face_stores_them(title, options):
    data = read_labelled(hub_shard("set.parquet", range(5), title, **options))
    assert holds(data, range(5))
    assert data.sources[3].path == "set.parquet/image/3-3.png"
    assert next(iter_images(data.sources[3].path)).content() == png(3)
    assert holds(read_labelled("set.parquet", exclude="*-1.png"), [0, 2, 3, 4])
    with pytest.raises(ImageError, match="no such file"):
        next(iter_images("set.parquet/image/5")).digest()


def test_bare_bytes_lists_of_labels_and_cells_without_an_image(write_images):
    columns = {"path": ["dbfs:/a", "dbfs:/b"], "content": [png(0), png(1)], "tags": [[0, 2], []]}
    write_parquet("spark.parquet", columns, {"tags": {"feature": CLASSES, "_type": "List"}})
    data = read_labelled("spark.parquet", multi_label=True)
    assert [sorted(label.present) for label in data.labels] == [["cat", "owl"], []]
    assert [(s.path, s.content()) for s in data.sources][1] == ("spark.parquet/content/1", png(1))
    write_images("a.png")
    cells = [{"bytes": png(0), "path": None}, {"bytes": None, "path": "a.png"}, None]
    write_parquet("t.parquet", {"image": cells, "label": [0, -1, 7]}, {"label": CLASSES})
    with pytest.raises(DataError, match="has 7 in 'label', but 3 class names"):
        read_labelled("t.parquet")
    inside, beside, lacking = iter_images(write_parquet("u.parquet", {"image": cells}))
    assert (inside.content(), beside.path) == (png(0), "a.png")
    with pytest.raises(ImageError, match="the row has no image"):
        lacking.digest()


def test_a_row_group_is_read_once_and_not_for_listing(monkeypatch):
    reads, chunks = [], parquet_images._RowGroup.chunks
    monkeypatch.setattr(parquet_images._RowGroup, "chunks", lambda s: reads.append(s) or chunks(s))
    sources = read_labelled(hub_shard("set.parquet", range(6))).sources
    assert not reads
    assert all(source.digest() and source.open() for source in sources[::-1] * 2)
    assert len(reads) == 3
    assert holds(read_labelled(hub_shard("set.parquet", range(6, 12))), range(6, 12))


@pytest.mark.parametrize(
    ("write", "kind"), [(hub_shard, "parquet"), (web_shard, "tar"), (web_shard, "tgz")]
)
def test_a_folder_a_glob_and_braces_of_shards(write, kind):
    for name, start in (("train-000", 0), ("train-001", 3), ("test-000", 6)):
        write(f"pets/data/{name}.{kind}", range(start, start + 3))
    Path("pets/README.md").write_text("Pets")
    pd.DataFrame({"path": ["a.png"], "label": ["cat"]}).to_parquet("pets/answers.parquet")
    for given in ("pets/data/train-*", f"pets/data/train-{{000..001}}.{kind}", "pets/**/train*"):
        assert holds(read_labelled(given, purpose="train"), range(6))
    with pytest.warns(BayesGateWarning, match="of the split 'train'"):
        data = read_labelled("pets", purpose="train")
    assert (holds(data, range(6)), data.name) == (True, "pets")
    for given in ("pets", shutil.make_archive("pets", "zip", "pets")):
        assert holds(read_labelled(given, split="test"), range(6, 9))
        assert [s.content() for s in iter_images(given)] == [*map(png, [6, 7, 8, *range(6)])]
    assert len(list(iter_images(f"pets/data/{{train,test}}-000.{kind}"))) == 6
    with pytest.raises(DataError, match=r"no such file or folder: 'pets/data/train-002"):
        read_labelled(f"pets/data/train-{{000..999999999}}.{kind}")


@pytest.mark.parametrize(
    ("kind", "label", "keywords"),
    [
        ("txt", lambda n: NAMES[n % 3], {}),
        ("json", lambda n: json.dumps(NAMES[n % 3]), {}),
        ("json", lambda n: json.dumps({"label": NAMES[n % 3], "width": 9, "path": "x"}), {}),
        ("json", lambda n: json.dumps({"species": NAMES[n % 3]}), {"label_column": "species"}),
    ],
)
def test_labels_beside_the_images_of_a_shard(kind, label, keywords):
    data = read_labelled(web_shard("s.tar", range(4), kind, label), **keywords)
    assert holds(data, range(4))
    assert (data.name, data.sources[1].path) == ("s", "s.tar/001.png")
    assert next(iter_images("s.tar/001.png")).content() == png(1)


def test_keys_with_dots_masks_and_missing_labels():
    files = {"./a.1.png": png(0), "a.1.cls": "cat", "a.2.png": png(1), "a.2.cls": "dog"}
    files |= {"b.input.png": png(2), "b.output.cls": "owl"}
    assert holds(read_labelled(write_tar("dots.tar", files)), range(3))
    write_tar("masks.tar", {"a.png": png(0), "a.seg.png": png(1), "a.cls": "cat"})
    with pytest.raises(DataError, match=r"fits both a.png and a.seg.png.*exclude='\*.seg.png'"):
        read_labelled("masks.tar")
    assert holds(read_labelled("masks.tar", exclude="*.seg.png"), [0])
    with pytest.raises(DataError, match=r"gap.tar, row 3: the label is missing"):
        read_labelled(write_tar("gap.tar", files | {"c.png": png(3)}))
    with pytest.raises(DataError, match=r"bare.tar has no labels"):
        read_labelled(write_tar("shards/bare.tar", {"a.png": png(0)}) and "shards")


def test_a_tar_of_class_folders_and_a_backup_beside_them():
    write_tar("pets.tar", {f"pets/{NAMES[seed]}/{seed}.png": png(seed) for seed in range(3)})
    assert holds(read_labelled("pets.tar"), range(3))
    shutil.unpack_archive("pets.tar", filter="data")
    shutil.move("pets.tar", "pets/backup.tar")
    assert holds(read_labelled("pets"), range(3))
    with pytest.warns(BayesGateWarning, match="left out 1 file"):
        assert len(list(iter_images("pets"))) == 3


@pytest.mark.parametrize(
    ("name", "kept"), [("s.tar", 1024), ("s.tar", 600), ("s.tgz", 300), ("s.parquet", 300)]
)
def test_a_shard_that_was_cut_short_is_refused(name, kept):
    (hub_shard if name.endswith("parquet") else web_shard)(name, range(4))
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    for read in (read_labelled, lambda path: list(iter_images(path))):
        with pytest.raises(DataError, match=rf"{name}.*(damaged|end of data)"):
            read(name)


def test_a_pattern_that_fits_nothing_is_a_missing_file(write_images):
    write_images("a[1].png", "a1.png")
    assert [source.path for source in iter_images("a[1]*")] == ["a[1].png"]
    (source,) = iter_images("b*.png")
    with pytest.raises(ImageError, match="no such file" if os.name == "posix" else "name"):
        source.digest()


def test_parquet_names_its_extra(monkeypatch):
    hub_shard("set.parquet", range(2))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DataError, match=r"bayesgate\[parquet\]"):
        read_labelled("set.parquet")
