import numpy as np
import pandas as pd
import pytest

from bayesgate.data.labelled import LabelledImages, read_labelled
from bayesgate.data.labels import MAX_CLASSES, clean_labels, look_alike_labels
from bayesgate.data.sources import iter_images
from bayesgate.errors import DataError

# Image n is grey level n throughout, so that pixels can be checked against labels.
LEVELS = np.arange(7)
GREYS = np.broadcast_to(LEVELS[:, None, None], (7, 6, 5)).astype(np.uint8)


def levels(sources):
    return [source.open().getpixel((0, 0))[0] for source in sources]


@pytest.fixture(scope="module")
def tf():
    import tensorflow

    return tensorflow


@pytest.mark.parametrize(
    "labels",
    [
        LEVELS.astype(np.uint8),
        list(LEVELS),
        LEVELS[:, None],
        LEVELS.astype(np.float32),
        range(7),
        pd.Series(LEVELS, index=LEVELS[::-1], dtype="Int64"),
        pd.Series(LEVELS, dtype="category"),
    ],
)
def test_integer_labels_become_python_integers(labels):
    data = read_labelled(GREYS, labels)
    assert data.labels == levels(data.sources) == list(range(7))
    assert {type(label) for label in data.labels} == {int}


def test_text_labels_become_plain_composed_text():
    cleaned = clean_labels([np.str_("007"), b"cat", "cafe\u0301", "nan"])
    assert cleaned == ["007", "cat", "café", "nan"]
    assert {type(label) for label in cleaned} == {str}


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, "a"], "mix text and integers"),
        ([0.5, 1], "label 0 is the float 0.5"),
        (np.array([True, False]), "booleans"),
        (np.eye(2), "one-hot"),
        (["a", None], "label 1 is missing"),
        (["a", " "], "label 1 is missing"),
        (pd.Series(["a", None]), "label 1 is missing"),
        (pd.Series([1, None], dtype="Int64"), "label 1 is missing"),
        ("ab", "one label an image"),
        ({"a", "b"}, "one label an image"),
        ([1, 2, 3], r"2 image\(s\) but 3 labels"),
    ],
)
def test_bad_labels_are_refused_by_name(labels, cause):
    with pytest.raises(DataError, match=cause):
        read_labelled(GREYS[:2], labels)


def test_the_class_limit():
    assert len(clean_labels(range(MAX_CLASSES))) == 10_000
    with pytest.raises(DataError, match="10,001 classes is over the limit of 10,000"):
        clean_labels(range(MAX_CLASSES + 1))


def test_the_number_of_labels_settles_three_axes():
    assert levels(read_labelled(GREYS[:3], [0, 1, 2]).sources) == [0, 1, 2]
    assert levels(read_labelled(GREYS[:, :, :4], LEVELS).sources) == list(range(7))
    with pytest.raises(DataError, match="channels first"):
        read_labelled(GREYS[:3], ["one image"])


def test_pairs_and_data_frames(write_images):
    assert read_labelled(zip(GREYS, "abcdefg", strict=True)).labels == list("abcdefg")
    paths = [write_images(name) / name for name in ("a.png", "b.png")]
    data = read_labelled(pd.DataFrame({"path": paths, "Label": [4, 2], "group": [1, 1]}))
    assert [source.path for source in data.sources] == [path.as_posix() for path in paths]
    assert (data.labels, data.groups) == ([4, 2], ["1", "1"])


@pytest.mark.parametrize("images", [GREYS, ["a.jpg", "b.jpg"], None])
def test_images_alone_are_not_labelled(images):
    with pytest.raises(DataError, match="no labels"):
        read_labelled(images)


def test_no_images():
    with pytest.raises(DataError, match="no images"):
        read_labelled([], [])


def test_a_subset_keeps_rows_together():
    data = LabelledImages(list(iter_images(GREYS)), list(range(7)), list("abcdefg"), "greys")
    part = read_labelled(data.subset(np.array([5, 1])))
    assert levels(part.sources) == part.labels == [5, 1]
    assert (part.groups, part.name) == (["f", "b"], "greys")


def test_look_alike_labels():
    names = ["Cat", "cat", "cat ", "dog", "sea lion", "Sea_Lion", "sealion", "-1", "1", "1-2", "12"]
    assert look_alike_labels([*names, "dog", 1]) == [
        ["Cat", "cat", "cat "],
        ["Sea_Lion", "sea lion", "sealion"],
    ]


def test_datasets_keep_images_and_labels_paired(tf):
    pairs = tf.data.Dataset.from_tensor_slices((GREYS, LEVELS))
    named = tf.data.Dataset.from_tensor_slices({"image": GREYS[..., None], "label": LEVELS})
    for dataset in (pairs, pairs.shuffle(7, seed=1).batch(4), named.batch(2)):
        data = read_labelled(dataset)
        assert data.labels == levels(data.sources)
        assert sorted(levels(iter_images(dataset))) == sorted(data.labels) == list(range(7))


def test_tensors_and_datasets_of_paths(tf, write_images):
    assert read_labelled(tf.constant(GREYS), tf.constant(LEVELS)).labels == list(range(7))
    path = (write_images("a.png") / "a.png").as_posix()
    paths = tf.data.Dataset.from_tensor_slices(([path], ["cat"]))
    for dataset in (paths, paths.batch(1)):
        data = read_labelled(dataset)
        assert (data.sources[0].path, data.labels) == (path, ["cat"])


def test_datasets_that_cannot_be_learned(tf):
    slices = tf.data.Dataset.from_tensor_slices
    for dataset, cause in (
        (slices((GREYS, LEVELS)).repeat(), "without end"),
        (slices(GREYS), "no labels"),
        (slices((GREYS, np.eye(7))), "one-hot"),
        (slices((GREYS, np.eye(7))).batch(2), "one-hot"),
        (slices((GREYS, LEVELS, LEVELS)), "pairs"),
        (slices({"pixels": GREYS}), "no 'image' key"),
    ):
        with pytest.raises(DataError, match=cause):
            read_labelled(dataset)
