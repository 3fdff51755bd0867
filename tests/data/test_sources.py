import hashlib
import io
import itertools
import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageSequence

from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateWarning, DataError, ImageError


def opened(inputs):
    return [np.asarray(source.open()) for source in iter_images(inputs)]


def test_mixed_inputs_keep_their_order(write_images, photo):
    root = write_images("z.png", "more/b.png", "more/a.png")
    file = root / "z.png"
    inputs = [file, photo, [str(root / "more")], file.read_bytes(), io.BytesIO(file.read_bytes())]
    paths = [source.path for source in iter_images(inputs)]
    more = [(root / "more" / name).as_posix() for name in ("a.png", "b.png")]
    assert paths == [file.as_posix(), None, *more, None, None]
    assert all((image == photo).all() for image in opened(inputs))


def test_columns_of_paths(write_images):
    paths = [(write_images(name) / name).as_posix() for name in ("b.png", "a.png")]
    for inputs in (pd.Series(paths, [7, 3]), np.array(paths), pd.DataFrame({"Path": paths})):
        assert [source.path for source in iter_images(inputs)] == paths


def test_a_file_and_its_bytes_share_a_digest(write_images):
    file = write_images("a.png") / "a.png"
    digests = {source.digest() for source in iter_images([file, file.read_bytes()])}
    assert digests == {hashlib.sha256(file.read_bytes()).hexdigest()}


def test_an_arrays_digest_covers_shape_type_and_pixels_but_not_memory_layout(photo):
    zeros = np.zeros((6, 8), np.uint8)
    different = [zeros, zeros.reshape(8, 6), zeros.astype(bool), zeros + 1]
    assert len({source.digest() for source in iter_images(different)}) == 4
    assert len({source.digest() for source in iter_images([photo, np.asfortranarray(photo)])}) == 1


@pytest.mark.posix("named pipes")
def test_a_bad_path_fails_only_when_read(tmp_path):
    (tmp_path / "empty.jpg").touch()
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    causes = {"gone": "no such file", "pipe.jpg": "regular file", "loop.jpg": "cannot read"}
    causes |= {"gone.csv": "no such file", "x" * 5000: "too long", "a\0b": "regular file"}
    for name, cause in causes.items():
        (source,) = iter_images(tmp_path / name)
        for read in (source.digest, source.open):
            with pytest.raises(ImageError, match=cause):
                read()
    with pytest.raises(ImageError, match="empty"):
        opened(tmp_path / "empty.jpg")


def test_an_empty_path_is_not_the_working_folder(write_images, monkeypatch):
    monkeypatch.chdir(write_images("a.png"))
    with pytest.raises(ImageError):
        opened("")


def test_endless_paths_stream_in_constant_memory():
    sources = iter_images(f"photo-{number}.jpg" for number in itertools.count())
    tracemalloc.start()
    count = sum(1 for _ in itertools.islice(sources, 20_000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 20_000
    assert peak < 100_000


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((6, 7), 1),
        ((6, 7, 1), 1),
        ((6, 7, 3), 1),
        ((6, 7, 4), 1),
        ((1, 6, 7), 1),
        ((5, 6, 7), 5),
        ((3, 6, 7, 1), 3),
        ((3, 6, 7, 3), 3),
        ((0, 6, 7, 3), 0),
    ],
)
def test_array_shapes(shape, count):
    assert [image.shape for image in opened(np.ones(shape))] == [(6, 7, 3)] * count


def test_array_types_agree(photo):
    for array in (photo.astype(np.int64), (photo / 255).astype(np.float16), photo[::-1][::-1]):
        np.testing.assert_array_equal(opened(array)[0], photo)
    np.testing.assert_array_equal(opened(photo > 99)[0], (photo > 99) * 255)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.full((6, 7, 3), 200.0), r"range 0\.\.1.* 200"),
        (np.full((6, 7, 3), -0.5), r"range 0\.\.1.* -0\.5"),
        (np.full((6, 7), np.nan), "NaN"),
        (np.full((6, 7), 300), r"int64 .* 0\.\.255"),
        (np.zeros((6, 7), complex), "not complex128"),
        (np.zeros((3, 6, 7)), "channels first"),
        (np.zeros((2, 3, 6, 7)), "channels first"),
        (np.zeros((2, 6, 7, 13)), r"\(2, 6, 7, 13\) is no image"),
        (np.zeros(784), "is no image"),
        (np.zeros((0, 7)), "empty"),
        ([[0, 1], [1, 0]], "the int 0 is no image"),
        ({"a.jpg": "cat"}, "the dict"),
        (None, "NoneType"),
        (io.StringIO("text"), "binary mode"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name(given, cause):
    with pytest.raises(DataError, match=cause):
        list(iter_images(given))


def test_a_generator_may_reuse_its_array_or_image():
    def camera():
        frame = np.empty((5, 5), np.uint8)
        for level in (10, 20):
            frame[:] = level
            yield frame

    pages = io.BytesIO()
    first, second = (Image.new("L", (5, 5), level) for level in (10, 20))
    first.save(pages, "TIFF", save_all=True, append_images=[second])
    for frames in (camera(), ImageSequence.Iterator(Image.open(pages))):
        assert [image.max() for image in opened(list(iter_images(frames)))] == [10, 20]


def test_a_damaged_pil_image_keeps_its_place(write_images, photo):
    content = (write_images("a.png") / "a.png").read_bytes()
    bad, good = iter_images([Image.open(io.BytesIO(content[:500])), photo])
    with pytest.raises(ImageError, match="truncated"):
        bad.open()
    assert good.open().size == (54, 36)


def test_an_arrays_fourth_band_is_remarked_on(photo, read):
    four = np.dstack([photo, photo[..., 0]])
    assert "band 4 was taken for transparency" in read(four).remarks[0]
    assert read(Image.fromarray(four)).remarks == read(four, channels="all").remarks == ()
    four[..., 3] = 255
    assert read(four).remarks == ()


def test_bands_that_pass_for_a_batch_are_warned_of():
    with pytest.warns(BayesGateWarning, match="13 bands.*`channels`"):
        assert len(list(iter_images(np.zeros((32, 32, 13), np.uint16)))) == 32
