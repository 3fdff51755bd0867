"""Archives, groups, exclusions, and other libraries' data sets."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import fsspec
import numpy as np
import pytest
from PIL import Image

from bayesgate.data.labelled import read_labelled
from bayesgate.data.layouts import archives
from bayesgate.data.layouts.entries import entry_at
from bayesgate.data.layouts.folders import images_in
from bayesgate.data.sources import iter_images
from bayesgate.errors import DataError, ImageError, OptionError

pytestmark = pytest.mark.filterwarnings("error::bayesgate.errors.BayesGateWarning")


@pytest.fixture
def archive(write_images, tmp_path):
    content = (write_images("one.png") / "one.png").read_bytes()

    def write(*names, file="pets.zip"):
        with zipfile.ZipFile(tmp_path / file, "w", zipfile.ZIP_DEFLATED) as packed:
            for name in names:
                packed.writestr(name, content)
        return tmp_path / file

    return write


@pytest.mark.parametrize("top", ["", "pets/", "./v2/train/", "pets\\"])
def test_a_zip_is_read_in_place(top, archive, tmp_path):
    litter = [f"__MACOSX/{top}cat/._a.png", ".DS_Store"]
    path = archive(f"{top}dog/b", f"{top}café/2019/a.png", *litter, f"{top}dog/._b")
    data = read_labelled(path)
    assert (data.labels, data.name) == (["café", "dog"], "pets")
    assert [source.path for source in iter_images(path)] == [s.path for s in data.sources]
    (alone,) = iter_images(tmp_path / "one.png")
    for source in (*data.sources, *iter_images(data.sources[0].path)):
        assert (source.digest(), source.open()) == (alone.digest(), alone.open())


def test_folders_and_archives_on_another_file_system(archive, tmp_path):
    system, content = fsspec.filesystem("memory"), (tmp_path / "one.png").read_bytes()
    system.pipe({"/set/cat/a.png": content, "/set/.hidden.png": content})
    system.pipe("/set.zip", archive("cat/a.png").read_bytes())
    for path in ("memory://set", "memory://set.zip"):
        (source,) = images_in(entry_at(path))
        assert (source.path, source.content()) == (f"{path}/cat/a.png", content)


def test_threads_read_one_archive_and_a_new_one_is_noticed(archive, tmp_path):
    with zipfile.ZipFile(path := archive("cat/a.png"), "a", zipfile.ZIP_DEFLATED) as packed:
        contents = [np.random.default_rng(n).bytes(50_000) for n in range(100)]
        for number, content in enumerate(contents):
            packed.writestr(f"dog/{number:03d}.png", content)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda s: s.content(), iter_images(path / "dog"))) == contents
    assert read_labelled(archive("owl/a.png")).labels == ["owl"]


def test_a_split_or_a_tables_images_may_lie_in_a_zip(archive, tmp_path):
    path = archive("set/train/cat/1.png", "set/train/dog/2.png", "set/test/cat/3.png")
    with pytest.raises(DataError, match=r"such as .*pets.zip/set/train$"):
        read_labelled(path)
    assert read_labelled(path / "set/train").labels == ["cat", "dog"]
    (tmp_path / "t.csv").write_text("id,label\n3,x\n")
    assert read_labelled(tmp_path / "t.csv", images=path).sources[0].open().size == (54, 36)


def test_names_that_macos_leaves_unmarked_are_utf_8(archive):
    path = archive("cafXX/a.png", "dog/b.png")
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert read_labelled(path).labels == ["café", "dog"]
    path = archive("cafX/a.png", file="dos.zip")
    path.write_bytes(path.read_bytes().replace(b"cafX", "café".encode("cp850")))
    with pytest.raises(DataError, match="`encoding"):
        read_labelled(path)
    assert read_labelled(path, encoding="cp850").labels == ["café"]


@pytest.mark.parametrize("limit", ["MAX_MEMBER_BYTES", "MAX_ARCHIVE_BYTES"])
def test_sizes_past_the_limit_are_refused_before_unpacking(limit, archive, monkeypatch):
    path = archive("cat/a.png")
    monkeypatch.setattr(archives, limit, 100)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(DataError, match="over the limit"):
        read_labelled(path)


def test_damage_in_a_zip_is_that_of_one_image(archive):
    path = archive("cat/a.png", "cat/b.png")
    content = bytearray(path.read_bytes())
    content[200] ^= 255
    path.write_bytes(content)
    bad, good = read_labelled(path).sources
    assert good.open().size == (54, 36)
    with pytest.raises(ImageError, match="damaged"):
        bad.open()
    path.write_bytes(content[:-99])
    with pytest.raises(DataError, match="cannot read the archive"):
        read_labelled(path)


@pytest.mark.parametrize("pattern", [r"HE-\d+", r"(HE-\d+)_", r"^(?P<slide>HE-\d+)_(t|u)"])
def test_groups_come_from_the_path(pattern, write_images):
    root = write_images("HE-99/a/HE-01_t1.png", "HE-99/a/HE-02_t2.png", "HE-99/b/HE-01_u3.png")
    assert read_labelled(root / "HE-99", group_by=pattern).groups == ["HE-01", "HE-02", "HE-01"]
    write_images("HE-99/b/other.png")
    with pytest.raises(DataError, match=r"no group in 1 of 4 paths: .*other.png"):
        read_labelled(root / "HE-99", group_by=pattern)
    with pytest.raises(OptionError, match="no regular expression"):
        read_labelled(root, group_by="(")


@pytest.mark.parametrize(
    "exclude", ["*mask*", ["masks", "*_MASK.png"], ["**/masks/*", "*/1_mask.*"]]
)
def test_files_and_folders_are_left_out(exclude, write_images):
    names = ["a/1.png", "a/1_mask.png", "a/masks/2.png", "masks/3.png", "b/4.png"]
    root = write_images(*(f"unmasked/{name}" for name in names)) / "unmasked"
    kept = [(root / name).as_posix() for name in ("a/1.png", "b/4.png")]
    given = read_labelled([root / name for name in names], list("aaamb"), exclude=exclude)
    for data in (read_labelled(root, exclude=exclude), given):
        assert ([source.path for source in data.sources], data.labels) == (kept, ["a", "b"])
    assert [source.path for source in iter_images(root, exclude=exclude)] == kept


def test_one_odd_path_does_not_end_a_stream(write_images):
    root = write_images("a.png", "bad.zip", "bad.csv", "bad.xls")
    (root / "empty").mkdir()
    odd = [
        root / name for name in ("empty", "bad.zip", "bad.csv", "bad.xls", "a\0.zip/b", "\ud800")
    ]
    *failed, last = iter_images(iter([*odd, root / "a.png"]))
    assert [source.path for source in failed] == [path.as_posix() for path in odd]
    for source in failed:
        with pytest.raises(ImageError):
            source.open()
    assert last.open().size == (54, 36)


def levels(sources):
    return [source.open().getpixel((0, 0))[0] for source in sources]


def test_rows_as_dictionaries():
    rows = [
        {"path": "elsewhere.png", "image": Image.new("L", (5, 5), n), "label": n % 2, "site": "A"}
        for n in range(3)
    ]
    for given in (rows, iter(rows)):
        data = read_labelled(given, group_column="site")
        assert (levels(data.sources), data.labels, data.groups) == ([0, 1, 2], [0, 1, 0], ["A"] * 3)
    assert levels(iter_images(rows)) == [0, 1, 2]


class HubSet:
    """Behaves as `datasets.Dataset`, and counts the images that it decodes."""

    features = {"img": object(), "species": SimpleNamespace(names=["cat", "dog"])}  # noqa: RUF012
    decoded = 0

    def __len__(self):
        return 4

    def __iter__(self):
        return map(self.__getitem__, range(4))

    def __getitem__(self, key):
        if key == "species":
            return [1, 0, 1, 1]
        self.decoded += 1
        return {"img": Image.new("L", (5, 5), key), "species": self["species"][key]}


class TorchSet:
    """Gives floats with channels first, as torchvision's ToTensor does."""

    classes = ("cat", "dog")
    decoded = 0

    def __len__(self):
        return 4

    def __getitem__(self, index):
        self.decoded += 1
        return np.full((3, 5, 6), index / 255, np.float32), np.array([1, 0, 1, 1][index])


@pytest.mark.parametrize("kind", [HubSet, TorchSet])
def test_data_sets_are_read_lazily_with_their_class_names(kind):
    dataset = kind()
    unlabelled = list(iter_images(dataset))
    assert dataset.decoded == 0
    data = read_labelled(dataset)
    assert data.labels == ["dog", "cat", "dog", "dog"]
    assert dataset.decoded == (0 if kind is HubSet else 4)
    assert levels(data.sources) == levels(unlabelled) == [0, 1, 2, 3]
    with pytest.raises(DataError, match="splits 'train', 'test'"):
        read_labelled({"train": dataset, "test": dataset})


class StoredHubSet(HubSet):
    """Holds files, and hands them over only when its column of images says not to decode."""

    def __init__(self, files, image=None):
        self.files, image = files, image or type("Image", (), {"decode": True})()
        self.features = {**HubSet.features, "img": image}

    def with_format(self, kind):
        return self

    def cast_column(self, name, image):
        return StoredHubSet(self.files, image)

    def __getitem__(self, key):
        row = super().__getitem__(key)
        return (
            row
            if key == "species" or self.features["img"].decode
            else row | {"img": self.files[key]}
        )


def test_a_hugging_face_sets_files_are_decoded_here(tmp_path, photo):
    Image.fromarray(photo[..., 0].astype(np.uint16) * 16).save(path := tmp_path / "12-bit.png")
    stored = [(path.read_bytes(), None), (None, str(path)), (path.read_bytes()[:200], "x.png")]
    dataset = StoredHubSet([*({"bytes": b, "path": p} for b, p in stored), None])
    (alone,) = iter_images(path)
    for sources in (read_labelled(dataset).sources, list(iter_images(dataset))):
        assert [(s.digest(), s.open()) for s in sources[:2]] == [(alone.digest(), alone.open())] * 2
        for source in sources[2:]:
            with pytest.raises(ImageError):
                source.open()
    assert dataset.features["img"].decode
