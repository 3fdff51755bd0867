import os
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from bayesgate.data import labels
from bayesgate.data.labelled import read_labelled
from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateWarning, DataError, ImageError

pytestmark = pytest.mark.filterwarnings("error::bayesgate.errors.BayesGateWarning")


def listed(root):
    data = read_labelled(root)
    paths = [Path(source.path).relative_to(root).as_posix() for source in data.sources]
    return list(zip(paths, data.labels, strict=True))


def test_junk_at_any_depth_is_not_data(write_images):
    junk = [".DS_Store", "._x.jpg", "Thumbs.db", "__MACOSX/x.jpg", ".ipynb_checkpoints/x.jpg"]
    junk += ["@eaDir/x.jpg/thumb.jpg", "desktop.ini"]
    places = ("", "cat/", "cat/2019/")
    root = write_images("cat/a.jpg", "cat/2019/b.jpg", *(p + name for p in places for name in junk))
    (root / "cat/notes.txt").write_text("BMW in the background")
    assert listed(root) == [("cat/2019/b.jpg", "cat"), ("cat/a.jpg", "cat")]
    assert len(list(iter_images(root))) == 2


def test_names_stay_text_in_a_fixed_order(write_images):
    root = write_images("2/b.PNG", "2/a", "10/x y.dat", "1/a.jpg", "a b/c.Jpeg")
    assert listed(root) == [
        ("1/a.jpg", "1"),
        ("10/x y.dat", "10"),
        ("2/a", "2"),
        ("2/b.PNG", "2"),
        ("a b/c.Jpeg", "a b"),
    ]


def test_both_unicode_forms_are_one_class(write_images):
    root = write_images("café/a.jpg", unicodedata.normalize("NFD", "café/b.jpg"))
    assert read_labelled(root).labels == ["café", "café"]


@pytest.mark.posix("file names")
def test_a_class_name_that_is_not_text_is_refused(write_images):
    with pytest.raises(DataError, match="not UTF-8"):
        read_labelled(write_images(os.fsdecode(b"caf\xe9/a.jpg")))


@pytest.mark.posix("symbolic links")
def test_links_are_followed_but_loops_are_not(write_images):
    root = write_images("set/cat/a.jpg", "store/dog/b.jpg", "store/c.jpg") / "set"
    links = {"dog": "../store/dog", "cat/c.jpg": "../../store/c.jpg", "again": "."}
    links |= {"cat/self": ".", "cat/up": "..", "cat/top": "../..", "cat/other": "../dog"}
    for link, target in links.items():
        (root / link).symlink_to(target)
    assert listed(root) == [("cat/a.jpg", "cat"), ("cat/c.jpg", "cat"), ("dog/b.jpg", "dog")]
    assert len(list(iter_images(root))) == 3


@pytest.mark.posix("symbolic links")
def test_a_damaged_image_or_dangling_link_is_listed_so_that_it_is_reported(write_images):
    root = write_images("cat/a.jpg")
    (root / "cat/b.jpg").write_text("<html>")
    (root / "cat/c.jpg").symlink_to("gone")
    assert len(read_labelled(root)) == 3


def test_files_that_are_left_out_get_a_warning(write_images):
    root = write_images("cat/a.jpg", "cat/a.NEF", "stray.jpg")
    (root / "cat/scan.dcm").write_bytes(bytes(128) + b"DICM")
    with pytest.warns(BayesGateWarning) as caught:
        assert listed(root) == [("cat/a.jpg", "cat")]
    loose, foreign = (str(warning.message) for warning in caught)
    assert "beside the class folders" in loose and "stray.jpg" in loose
    assert "a.NEF" in foreign and "scan.dcm" in foreign


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cat/a.jpg", "dog/.DS_Store"], "empty class .* 'dog'; add images or remove"),
        (["a.jpg"], "images but no class folders; put each"),
        ([], "no class folders and no images"),
        (["train/cat/a.jpg", "test/cat/b.jpg"], "splits test/, train/ .* such as .*/train$"),
        (["Train/cat/a.jpg", "val/cat/b.jpg", "extra/c.jpg"], "such as .*/Train$"),
        (["train/cat/a.jpg"], "splits train/"),
    ],
)
def test_a_wrong_layout_gets_its_cause_and_fix(names, message, write_images):
    with pytest.raises(DataError, match=message):
        read_labelled(write_images(*names))


def test_train_can_be_a_class(write_images):
    assert read_labelled(write_images("bus/a.jpg", "train/old/b.jpg")).labels == ["bus", "train"]


def test_nothing_to_read(write_images, tmp_path):
    with pytest.raises(DataError, match="holds no images"):
        list(iter_images(tmp_path))
    with pytest.raises(DataError, match="no such file or folder"):
        read_labelled(tmp_path / "gone")
    with pytest.raises(DataError, match="neither a folder"):
        read_labelled(write_images("a.jpg") / "a.jpg")


def test_the_default_task_name(write_images, monkeypatch):
    root = write_images("pets/train/cat/a.jpg", "birds/owl/a.jpg")
    monkeypatch.chdir(root / "pets/train")
    names = [read_labelled(path).name for path in (".", "../train/", root / "birds")]
    assert names == ["pets", "pets", "birds"]


def test_the_class_limit_holds_for_folders(write_images, monkeypatch):
    monkeypatch.setattr(labels, "MAX_CLASSES", 2)
    with pytest.raises(DataError, match="3 classes is over the limit"):
        read_labelled(write_images("a/x.jpg", "b/x.jpg", "c/x.jpg"))


def test_stray_arrays_among_photos_are_left_out(write_images, photo):
    root = write_images("b/z.png")
    (root / "a").mkdir()
    strays = {"points": np.ones((17, 2)), "features": np.ones((9, 384)), "notes": {"a": 1}}
    for name, values in (strays | {"scan": photo}).items():
        np.save(root / "a" / name, values)
    with pytest.warns(BayesGateWarning, match="left out 3 file"):
        assert listed(root) == [("a/scan.npy", "a"), ("b/z.png", "b")]
    assert len(list(iter_images(root / "a"))) == 4


def test_an_empty_dicom_file_and_a_cut_array_are_damaged_images(write_images):
    root = write_images("a.png")
    (root / "x.dcm").write_bytes(b"")
    (root / "y.npy").write_bytes(b"\x93NUMPY\x01")
    _, dicom, array = iter_images(root)
    for source in (dicom, array):
        with pytest.raises(ImageError):
            source.open()
