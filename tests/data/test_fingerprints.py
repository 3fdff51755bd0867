import io

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bayesgate.data.fingerprints import fingerprint, is_flat, linked, near_pairs


def prints(pictures):
    return np.array([list(fingerprint(picture)) for picture in pictures], "uint8")


def as_jpeg(picture, quality):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return Image.open(file)


def random_prints(count, seed=0):
    rows = np.random.default_rng(seed).integers(0, 256, (count, 32), "uint8")
    rows[:, :4] = 160
    return rows


def disturbed(rows, share):
    flips = np.random.default_rng(1).random((len(rows), 256)) < share
    flips[:, :32] = False
    return rows ^ np.packbits(flips, axis=1)


def test_a_fingerprint_never_changes():
    y, x = np.indices((201, 333))
    pixels = np.dstack([x * y // 97, x * 3 + y, (x // 40 ^ y // 30) * 37]).astype("uint8")
    assert (
        fingerprint(Image.fromarray(pixels)).hex()
        == "5f8062a628c328dd6b8d35847f2a97ad0fbcab9817c87c2c9a6fc75f02483f85"
    )


@pytest.mark.parametrize("name", ["field/coffee_leaves", "domains/colorectal_histology"])
def test_copies_are_found_and_other_images_of_the_kind_are_not(shared_data, name):
    pictures = [Image.open(path) for path in sorted((shared_data / name).glob("test/*/*"))[::7]]
    originals = prints(pictures)
    assert len(near_pairs(originals)) == 0
    for change in (
        lambda picture: as_jpeg(picture, 70),
        lambda picture: as_jpeg(picture.reduce(2), 85),
        lambda picture: picture.resize((500, 500)),
    ):
        pairs = near_pairs(prints(map(change, pictures)), originals)
        assert (pairs[:, 0] == pairs[:, 1]).all()
        assert len(pairs) >= 0.95 * len(pictures)


def test_one_shape_in_two_colours_is_no_copy():
    shape = np.zeros((64, 64, 1), "uint8")
    shape[10:40, 20:50] = 200
    colours = np.array([(1, 0, 0), (0, 0, 1), (1, 0, 0)], "uint8")
    assert near_pairs(prints(Image.fromarray(shape * c) for c in colours)).tolist() == [[0, 2]]


def test_flat_frames_are_known_and_in_no_pair():
    noise = np.random.default_rng(0).integers(0, 7, (120, 160, 3), "uint8")
    spot = noise.copy()
    spot[50:52, 70:72] = 90
    flat = [Image.new("RGB", (1, 1), "red"), Image.fromarray(noise), Image.fromarray(noise)]
    assert is_flat(prints(flat)).all()
    assert not is_flat(fingerprint(Image.fromarray(spot)))
    assert near_pairs(prints(flat)).shape == near_pairs(prints(flat), prints(flat)).shape == (0, 2)


def test_the_search_finds_copies_among_many():
    rows = random_prints(5000)
    copies = disturbed(rows[:200], 0.02)
    assert near_pairs(np.vstack([rows, copies])).tolist() == [[i, 5000 + i] for i in range(200)]
    assert near_pairs(copies, rows).tolist() == [[i, i] for i in range(200)]


@pytest.mark.parametrize("share", [0, 0.01])
def test_thousands_of_copies_are_linked_by_few_pairs(share):
    rows = disturbed(np.tile(random_prints(2), (1500, 1)), share)
    pairs = near_pairs(rows)
    assert len(pairs) < 10 * len(rows)
    assert linked(len(rows), pairs).tolist() == [0, 1] * 1500
    across = near_pairs(rows, rows[:1000])
    assert len(across) < 12 * len(rows) and len(set(across[:, 0])) == len(rows)


def test_linking_equals_connected_components():
    pairs = np.random.default_rng(0).integers(0, 300, (200, 2))
    _, components = connected_components(coo_array((np.ones(200), pairs.T), (300, 300)), False)
    assert (linked(300, pairs) == np.unique(components, return_index=True)[1][components]).all()
