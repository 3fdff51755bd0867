"""Folders that are not classes, and labels that lie beside them."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from bayesgate.data.labelled import read_labelled
from bayesgate.data.layouts.folders import split_folders
from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateWarning, DataError, ImageError, OptionError

pytestmark = pytest.mark.filterwarnings("error::bayesgate.errors.BayesGateWarning")
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.fixture
def tree(write_images):
    """One image in each of the folders, which spaces separate, and the given text files."""

    def tree(folders, files=None):
        root = write_images(*(f"set/{f}/{n}.png" for n, f in enumerate(folders.split()))) / "set"
        for name, text in (files or {}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    return tree


def classes(data, **keywords):
    return " ".join(read_labelled(data, **keywords).labels)


@pytest.mark.parametrize(
    ("folders", "level", "expected"),
    [
        ("north/cat north/dog south/cat south/dog", 2, "cat dog cat dog"),
        ("north/cat north/dog south/cat south/owl", 2, "cat dog cat owl"),
        ("p1/benign p2/benign p3/tumour", 2, "benign benign tumour"),
        ("photos/cat photos/dog", 2, "cat dog"),
        ("v2/photos/cat v2/photos/dog", 3, "cat dog"),
        ("a/abbey a/arch b/barn", 2, "abbey arch barn"),
        ("east/images/0 east/images/1 west/images/0 west/images/1", 3, "0 1 0 1"),
        ("pets/train/cat pets/train/dog birds/train/owl", 3, "owl cat dog"),
    ],
)
def test_classes_that_lie_deeper(folders, level, expected, tree):
    root = tree(folders)
    with pytest.raises(DataError, match=rf"lie deeper .* with `class_level={level}`, or"):
        read_labelled(root)
    assert classes(root, class_level=level) == expected
    upper = {folder.split("/")[0] for folder in folders.split()}
    assert set(read_labelled(root, class_level=1).labels) == upper
    assert set(read_labelled(root, known=upper).labels) == upper


@pytest.mark.parametrize(
    "folders",
    [
        "cat/2019 cat/2020 dog/2020 dog/2021",
        "n01/images n02/images",
        "tumour/p1 tumour/p2 stroma/p2 stroma/p3",
        "cat cat cat/old cat/new dog dog dog/old dog/new",
        "bullet_train test_tube train_station valid",
        "a b photos",
    ],
)
def test_classes_with_sub_folders_or_odd_names_are_classes(folders, tree):
    expected = Counter(folder.split("/")[0] for folder in folders.split())
    assert Counter(read_labelled(tree(folders), purpose="train").labels) == expected


def test_the_models_classes_show_the_level(tree):
    with pytest.raises(DataError, match="`class_level=2`"):
        read_labelled(tree("pets/cat pets/dog wild/owl"), known=["cat", "dog", "owl"])


def test_a_level_that_is_not_there(tree):
    with pytest.raises(DataError, match="no class folders at level 2"):
        read_labelled(tree("cat dog"), class_level=2)
    with pytest.raises(OptionError, match="from 1"):
        read_labelled(tree("cat dog"), class_level=0)


@pytest.mark.parametrize(
    ("train", "test"),
    [("seg_train", "seg_test"), ("train2017", "val2017"), ("TrainSet", "Testing")],
)
def test_splits_of_any_name_are_never_learned_together(train, test, tree):
    root = tree(f"{train}/{train}/cat {train}/{train}/dog {test}/{test}/owl")
    with pytest.raises(DataError, match=f"holds the splits .* such as .*/{train}/{train}$"):
        read_labelled(root)
    with pytest.raises(DataError, match="`class_level=2`"):
        read_labelled(root, class_level=1)
    with pytest.warns(BayesGateWarning, match=f"took the 2 .*'{train}'.* left out the 1"):
        assert classes(root, class_level=3, purpose="train") == "cat dog"
    assert classes(root, class_level=3, purpose="train", split=test) == "owl"
    root = root.as_posix()
    assert split_folders(root) == [f"{root}/{train}/{train}", f"{root}/{test}/{test}"]


def test_split_chooses_a_folder(tree):
    root = tree("train/cat train/dog val/cat test")
    assert classes(root, split="train") == classes(root / "train", split="train") == "cat dog"
    assert classes(root, split="train,validation") == "cat dog cat"
    with pytest.raises(DataError, match="no split 'test'"):
        read_labelled(root / "train", split="test")


def test_splits_inside_the_classes(tree):
    root = tree("cat/train cat/train cat/test dog/train dog/test")
    with pytest.warns(BayesGateWarning, match="left out the 2 of 'test'"):
        assert classes(root, purpose="train") == "cat cat dog"
    assert read_labelled(root).by_split()["test"].labels == ["cat", "dog"]


@pytest.mark.parametrize(
    "extra", ["no_label", "Unlabeled", "_review", "output/cat", "backup/cat backup/dog"]
)
def test_a_tools_folder_is_no_class(extra, tree):
    root, name = tree(f"cat dog {extra}"), extra.split("/")[0]
    with pytest.raises(DataError, match=f"`exclude='{name}'`, or give `class_level=1`"):
        read_labelled(root)
    assert classes(root, exclude=name) == "cat dog"
    assert name in classes(root, class_level=1)


def test_images_and_masks_are_no_classes(tree):
    with pytest.raises(DataError, match="names no class"):
        read_labelled(tree("images masks"))


ROWS = [("one/0.png", "cat"), ("one/1.png", "dog"), ("two/2.png", "cat")]
CSV = "file_name,label\n" + "".join(f"{file},{label}\n" for file, label in ROWS)
LINES = "".join(json.dumps({"file_name": file, "label": label}) + "\n" for file, label in ROWS)


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": CSV},
        {"metadata.jsonl": LINES},
        {
            "one/metadata.csv": "file_name,label\n0.png,cat\n1.png,dog\n",
            "two/metadata.csv": "label,file_name\ncat,2.png\n",
        },
    ],
)
def test_metadata_gives_the_labels(files, tree, tmp_path, monkeypatch):
    root = tree("one one two", files)
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    monkeypatch.chdir(root)
    for given in (root, archive, ".", "../set/"):
        data = read_labelled(given)
        assert [Path(s.path).name for s in data.sources] == ["0.png", "1.png", "2.png"]
        assert (data.labels, data.name) == (["cat", "dog", "cat"], "set")
    assert classes(root, class_level=1) == "one one two"


def test_metadata_that_leaves_something_open(tree):
    root = tree("one one two two", {"metadata.csv": CSV.replace("label", "animal")})
    with pytest.raises(DataError, match=r"`label_column.*`class_level=1`"):
        read_labelled(root)
    with pytest.warns(BayesGateWarning, match=r"left out 1 image.*3\.png"):
        assert classes(root, label_column="animal") == "cat dog cat"
    (root / "metadata.csv").write_text("camera,lens\nA,50\n")
    assert classes(root) == "one one two two"


def test_metadata_above_splits(tree):
    root = tree(
        "train train test", {"metadata.csv": CSV.replace("one", "train").replace("two", "test")}
    )
    with pytest.warns(BayesGateWarning, match="took the 1 row"):
        assert classes(root, purpose="test") == "cat"
    assert split_folders(str(root)) == []


@pytest.mark.parametrize("header", ["file_name,label", "File,Species"])
def test_another_table_that_labels_the_folders_images(header, tree):
    root = tree("one one two", {"labels.csv": CSV.replace("file_name,label", header)})
    with pytest.raises(DataError, match=r"seem to be in .*labels\.csv.* pass that table"):
        read_labelled(root)


@pytest.mark.parametrize(
    "table",
    [
        "path,label\ncat/0.png,0\ncat/1.png,0\ndog/2.png,1\n",
        "path,label\ncat/0.png,cat\ncat/1.png,dog\n",
        "path,label,confidence,error\ncat/0.png,x,1,\ncat/1.png,y,1,\n",
        "file,width\n0.png,3\n1.png,4\n",
        '"unclosed',
    ],
)
def test_tables_that_leave_the_folders_their_classes(table, tree):
    notes = {"t.csv": table, "cat/0.txt": "3 cats", "cat/1.json": '{"iso": 100}'}
    assert classes(tree("cat cat dog", notes)) == "cat cat dog"


@pytest.mark.parametrize(
    ("kind", "folder", "file", "text"),
    [
        ("CVAT", "images", "annotations.xml", '<image><box label="cat" xtl="1"/></image>'),
        ("LabelMe", "batch1 batch2", "batch1/0.json", '{"shapes": [{"shape_type": "circle"}]}'),
    ],
)
def test_boxes_in_a_format_that_is_not_read_are_refused_as_boxes(kind, folder, file, text, tree):
    with pytest.raises(DataError, match=f"boxes in the {kind} format, such as in .*{file}"):
        read_labelled(tree(folder, {file: text}))


@pytest.mark.parametrize("link", ["owl", "cat/visit 2.1"])
@pytest.mark.posix("symbolic links")
def test_a_link_to_a_missing_disk(link, tree):
    root = tree("cat dog")
    (root / link).symlink_to("../../usb/photos")
    for given in (root, root / link):
        with pytest.raises(DataError, match=f"{link} is a link whose target '.*usb/photos' is mis"):
            read_labelled(given)
    assert classes(root, exclude=link) == "cat dog"
    (source,) = (each for each in iter_images(root) if each.path.endswith(link))
    with pytest.raises(ImageError, match="is missing"):
        source.open()


def test_a_class_of_unread_files_is_not_called_empty(tree):
    with pytest.raises(DataError, match=r"'dog', such as 'a\.exr', are not JPEG.*convert"):
        read_labelled(tree("cat", {"dog/a.exr": "v/1"}))


def test_git_lfs_pointers_are_named(tree):
    root = tree("cat", dict.fromkeys(["dog/a.dcm", "dog/b", "../t.csv", "../s.zip"], POINTER))
    data = read_labelled(root)
    assert data.labels == ["cat", "dog", "dog"]
    for source in data.sources[1:]:
        with pytest.raises(ImageError, match="git lfs pull"):
            source.open()
    for name in ("t.csv", "s.zip"):
        with pytest.raises(DataError, match="git lfs pull"):
            read_labelled(root.parent / name)
