import gzip
import hashlib
import io
import re
import shutil
import socket
import struct
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.io import savemat

from bayesgate.errors import BayesGateWarning, DataError
from experiments.datasets.layouts import LAYOUTS
from experiments.datasets.load import load_dataset, load_files, require
from experiments.datasets.manifest import Recipe, manifest_paths, read_manifest
from experiments.folders import CONFIGS, LAYER_SHARING_PROFILES, MANIFESTS


def picture(level):
    """Each image has a grey level of its own, which ties it to its label."""
    file = io.BytesIO()
    Image.new("L", (4, 4), level).save(file, "PNG")
    return file.getvalue()


def tar(files, mode="w:gz"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def mat(**arrays):
    file = io.BytesIO()
    savemat(file, arrays)
    return file.getvalue()


def idx(values):
    array = np.array(values, np.uint8)
    return gzip.compress(
        struct.pack(f">3BB{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()
    )


def cifar_record(fine, red):
    return bytes([9, fine]) + bytes([red]) * 1024 + bytes(2048)


def car_annotations(*classes):
    rows = [(7, label, f"{number:05}.jpg") for number, label in enumerate(classes, 1)]
    return mat(annotations=np.array(rows, [("bbox_x1", "O"), ("class", "O"), ("fname", "O")]))


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


CIFAR = {
    "fine_label_names.txt": b"apple\nbear\n\n",
    "train.bin": cifar_record(1, 2) + cifar_record(0, 1),
    "test.bin": cifar_record(1, 3),
}
CLASS_FOLDERS = {"a/x.jpg": picture(1), "b/y.jpg": picture(2), "b/z.jpg": picture(3)}
CUB = {
    "images.txt": b"1 a/x.jpg\n2 b/y.jpg\n3 b/z.jpg\n",
    "train_test_split.txt": b"1 1\n2 1\n3 0\n",
    **under("images", CLASS_FOLDERS),
}
AIRCRAFT = {
    "images_variant_trainval.txt": b"01 Cessna 172\n02 F/A-18\n",
    "images_variant_test.txt": b"03 F/A-18\n",
    **{f"images/0{number}.jpg": picture(number) for number in (1, 2, 3)},
}
DEVKIT = {
    "cars_meta.mat": mat(class_names=np.array(["Audi A5", "Ram C/V"], object)),
    "cars_train_annos.mat": car_annotations(1, 2),
}
CARS = {
    **under("devkit", DEVKIT),
    "cars_test_annos_withlabels.mat": car_annotations(2, 2),
    **{f"cars_train/0000{number}.jpg": picture(number) for number in (1, 2)},
    **{f"cars_test/0000{number}.jpg": picture(3) for number in (1, 2)},
}
KATHER = "Kather_texture_2016_image_tiles_5000"
# For each data set: its downloads, in the manifest's order, and the two classes that they hold.
OFFICIAL = {
    "cifar100": ([tar(under("cifar-100-binary", CIFAR))], ["apple", "bear"]),
    "mnist": ([idx([[[1] * 5], [[2] * 5]]), idx([4, 7]), idx([[[3] * 5]]), idx([7])], ["4", "7"]),
    "indoor67": (
        [tar(under("Images", CLASS_FOLDERS), "w"), b"b/y.jpg\r\na/x.jpg", b"b/z.jpg\n"],
        ["a", "b"],
    ),
    "cub200": ([tar({**under("CUB_200_2011", CUB), "attributes.txt": b""})], ["a", "b"]),
    "flowers102": (
        [
            tar({f"jpg/image_0000{number}.jpg": picture(number) for number in (1, 2, 3)}),
            mat(labels=np.array([[7, 102, 102]], np.uint8)),
            mat(trnid=[[2]], valid=[[1]], tstid=[[3]]),
        ],
        ["flower_007", "flower_102"],
    ),
    "cars196": (
        [tar(under("StanfordCars-Dataset-main/stanford_cars", CARS))],
        ["Audi A5", "Ram C/V"],
    ),
    "aircraft": ([tar(under("fgvc-aircraft-2013b/data", AIRCRAFT))], ["Cessna 172", "F/A-18"]),
}


def class_folders(top, classes, count=4):
    return {f"{top}/{c}/{c}{n}.jpg": picture(n) for c in classes for n in range(count)}


def recipe(name):
    return yaml.safe_load((MANIFESTS / f"{name}.yaml").read_bytes())


def flowers():
    numbers = np.arange(1, 22 * 4 + 1)
    return [
        tar({f"jpg/image_{number:05}.jpg": picture(int(number)) for number in numbers}),
        mat(labels=[numbers % 22 + 1]),
        mat(trnid=[numbers[:22]], valid=[numbers[22:44]], tstid=[numbers[44:]]),
    ]


def birds():
    files = class_folders("images", [f"{number:03}.Bird" for number in range(21)])
    paths = "".join(f"{n} {path.removeprefix('images/')}\n" for n, path in enumerate(files))
    split = "".join(f"{n} {n % 2}\n" for n in range(len(files)))
    lists = {"images.txt": paths.encode(), "train_test_split.txt": split.encode()}
    return [tar(under("CUB_200_2011", files | lists))]


def caltech():
    classes = [*recipe("domains/caltech101_objects")["classes"], "Faces"]
    inner = tar(class_folders("101_ObjectCategories", classes))
    return [zipped({"caltech-101/101_ObjectCategories.tar.gz": inner, "__MACOSX/._x": b""})]


def coffee():
    """Leaves 0 to 3 are healthy, 4 to 7 have rust, and 8 has two stresses."""
    rows = [f"{n},0,{n // 8},{min(n // 4, 1)},0,0,1" for n in range(9)]
    table = "\n".join(["id,predominant_stress,miner,rust,phoma,cercospora,severity", *rows])
    files = {"dataset.csv": table.encode(), **{f"leaf/{n}.jpg": picture(n) for n in range(9)}}
    for part in ("train", "val", "test"):
        files |= class_folders(f"symptom/{part}", recipe("field/coffee_symptoms")["classes"])
    files = under("classification/dataset", files)
    for n in range(8):
        mask, file = Image.new("RGB", (4, 4), (0, 176, 0)), io.BytesIO()
        mask.paste((255, 0, 0), (0, 0, n // 4, 2))
        mask.save(file, "PNG")
        files[f"segmentation/dataset/annotations/val/{n}_mask.png"] = file.getvalue()
        files[f"segmentation/dataset/images/val/{n}.jpg"] = picture(n)
    return [tar(under("lara2018-a6c38b69ff", files))]


def folders_in(pack, top, classes):
    return lambda: [pack(class_folders(top, classes))]


LAND = [*recipe("domains/ucmerced_aerial")["classes"], "forest"]
TISSUES = recipe("domains/colorectal_histology")["classes"]
# For each recipe: its source, and what makes that source's downloads.
SOURCES = {
    "domains/flowers102": ("flowers102", flowers),
    "domains/cub200_birds": ("cub200", birds),
    "domains/caltech101_objects": ("caltech101", caltech),
    "domains/scenes15": ("scenes15", folders_in(tar, "spatial-7eca/data/test", ["Coast", "Store"])),
    "domains/ucmerced_aerial": ("ucmerced", folders_in(zipped, "UCMerced_LandUse/Images", LAND)),
    "domains/colorectal_histology": ("kather2016", folders_in(zipped, KATHER, TISSUES)),
    "field/waste": ("trashnet", folders_in(zipped, "dataset-resized", ["glass", "metal"])),
    "field/coffee_symptoms": ("bracol_symptoms", coffee),
    "field/coffee_leaves": ("bracol_leaves", coffee),
}


class Mirror(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESGATE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "data"


@pytest.fixture
def served(tmp_path):
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


@pytest.fixture
def publish(tmp_path, data, served):
    """Serve files on loopback, and return a loader whose manifest is the real one pointed there."""
    server = HTTPServer(("127.0.0.1", 0), partial(Mirror, directory=served))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def publish(name, contents, port=server.server_port):
        manifest = yaml.safe_load((MANIFESTS / f"{name}.yaml").read_bytes())
        for download, content in zip(manifest["downloads"], contents, strict=True):
            file = download["url"].split("/")[-1]
            (served / file).write_bytes(content)
            download["url"] = f"http://127.0.0.1:{port}/{file}"
            if download["checksum"]:
                algorithm = download["checksum"].split(":")[0]
                download["checksum"] = f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(manifest))
        return partial(load_dataset, name, manifests=tmp_path)

    yield publish
    server.shutdown()
    server.server_close()


def contents(images):
    levels = [source.open().getpixel((0, 0))[0] for source in images.sources]
    return list(zip(levels, images.labels, strict=True))


def test_every_manifest_is_complete():
    manifests = {name: read_manifest(path) for name, path in manifest_paths(MANIFESTS).items()}
    recipes = {name for name, each in manifests.items() if isinstance(each, Recipe)}
    assert recipes == set(SOURCES)
    manifests = {name: each for name, each in manifests.items() if name not in recipes}
    assert set(manifests) == {
        *OFFICIAL,
        "mnist10k",
        "imagenette",
        *(name for name, _ in SOURCES.values()),
    }
    assert {manifest.layout for manifest in manifests.values()} == set(LAYOUTS)
    for manifest in manifests.values():
        for download in manifest.downloads:
            if download.checksum is None:
                assert any("No checksum" in doubt for doubt in manifest.unverified)
            else:
                algorithm, digest = download.checksum.split(":")
                assert len(bytes.fromhex(digest)) == hashlib.new(algorithm).digest_size


@pytest.mark.filterwarnings("ignore:no checksum")
@pytest.mark.parametrize("name", OFFICIAL)
def test_each_official_layout_is_downloaded_once(name, publish, served):
    files, (first, second) = OFFICIAL[name]
    load = publish(name, files)
    load()
    for file in served.iterdir():
        file.unlink()
    dataset = load()
    assert contents(dataset.train) == [(1, first), (2, second)]
    assert set(contents(dataset.test)) == {(3, second)}
    assert dataset.train.name == name


def test_the_histology_tiles_get_a_fixed_quarter_for_testing(publish):
    tiles = {f"{KATHER}/0{level % 2}_X/{level}.tif": picture(level) for level in range(16)}
    load = publish("kather2016", [zipped(tiles)])
    train, test = contents(load().train), contents(load().test)
    assert sorted(train + test) == [(level, f"0{level % 2}_X") for level in range(16)]
    assert [label for _, label in test] == ["00_X", "00_X", "01_X", "01_X"]


@pytest.fixture
def cooked(publish, tmp_path):
    """The real recipe on a small source, cut down to 2 + 1 images of 2 pixels a class."""

    def cook(name):
        source, files = SOURCES[name]
        publish(source, files())
        small = recipe(name) | {"train_per_class": 2, "test_per_class": 1, "shorter_side": 2}
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(small))
        return load_dataset(name, manifests=tmp_path)

    return cook


@pytest.mark.filterwarnings("ignore:no checksum")
@pytest.mark.parametrize("name", SOURCES)
def test_each_recipe_makes_the_same_class_folders_every_time(name, cooked, data):
    made, classes = cooked(name), recipe(name).get("classes", 2)
    count = classes if isinstance(classes, int) else len(classes)
    assert (len(made.train), len(made.test)) == (2 * count, count)
    assert len(set(made.train.labels)) == count
    assert set(made.train.labels) == set(made.test.labels)
    assert made.train.sources[0].open().size == (2, 2)
    paths = [[each.path for each in part.sources] for part in (made.train, made.test)]
    if not recipe(name).get("keep_split"):
        assert len({path.split("/")[-1] for part in paths for path in part}) == 3 * count
    shutil.rmtree(data / name)
    assert [each.path for each in cooked(name).train.sources] == paths[0]


@pytest.mark.filterwarnings("ignore:no checksum")
def test_diseased_test_leaves_get_their_masks(cooked, data):
    leaves = cooked("field/coffee_leaves")
    assert leaves.test.labels == ["healthy", "rust"]
    (mask,) = (data / "field/coffee_leaves/lesions/masks").glob("*/*")
    assert leaves.test.sources[1].path.endswith(f"rust/{mask.stem}.jpg")
    assert Image.open(mask).getbbox() == (0, 0, 1, 2)


def test_mnist10k_is_a_fixed_split_of_the_official_test_set(publish, tmp_path):
    load = publish("mnist10k", [idx([[[n] * 5] for n in range(10)]), idx(range(10))])
    order = [(n, str(n)) for n in np.random.default_rng(0).permutation(10)]
    assert (contents(load().train), contents(load().test)) == (order[:8], order[8:])
    files = load_files("mnist10k", tmp_path).train
    assert contents(files) == sorted(order[:8])
    assert all(source.path.endswith(".png") for source in files.sources)


def test_imagenette_is_read_from_its_training_folder(publish):
    files = class_folders("imagenette2-320/train", ["n01", "n02"])
    data = publish("imagenette", [tar(files | class_folders("imagenette2-320/val", ["n03"]))])()
    assert data.train.labels == ["n01"] * 3 + ["n02"] * 3


def test_stanfords_own_files_are_used_where_they_lie(publish, data, served):
    load = publish("cars196", [b""])
    for name, content in CARS.items():
        (data / "cars196" / name).parent.mkdir(parents=True, exist_ok=True)
        (data / "cars196" / name).write_bytes(content)
    assert load().train.labels == ["Audi A5", "Ram C/V"]


def test_all_missing_data_is_named_at_once(publish, served, tmp_path):
    for name in ("cifar100", "aircraft", "mnist"):
        publish(name, OFFICIAL[name][0])
    for archive in served.glob("*.tar.gz"):
        archive.unlink()
    with pytest.raises(DataError) as caught:
        require(["cifar100", "mnist", "aircraft"], tmp_path)
    assert re.findall(r"(\w+): cannot", str(caught.value)) == ["cifar100", "aircraft"]


def test_no_experiment_needs_data_without_a_manifest():
    def named(node):
        for key, value in node.items() if isinstance(node, dict) else ():
            if key in ("data", "base_data", "new_data", "gate_statistics_from"):
                yield from value if isinstance(value, list) else [value]
            else:
                for each in value if isinstance(value, list) else [value]:
                    yield from named(each)

    files = [*CONFIGS.glob("*.yaml"), LAYER_SHARING_PROFILES]
    needed = {name for file in files for name in named(yaml.safe_load(file.read_bytes()))}
    assert {"mnist10k", "domains/scenes15"} < needed <= set(manifest_paths(MANIFESTS))


def test_a_download_without_a_checksum_warns(publish):
    with pytest.warns(BayesGateWarning, match="unverified"):
        publish("indoor67", OFFICIAL["indoor67"][0])()


def test_a_dead_link_says_which_file_to_put_where_and_that_works(publish, served, data):
    load = publish("flowers102", OFFICIAL["flowers102"][0])
    archive = (served / "102flowers.tgz").rename(data.parent / "102flowers.tgz")
    with pytest.raises(DataError, match=r"HTTP 404.* 102flowers\.tgz, imagelabels\.mat") as caught:
        load()
    assert str(caught.value).endswith(str(data / "flowers102"))
    archive.rename(data / "flowers102" / archive.name)
    assert len(load().train) == 2


def test_no_network(publish):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        load = publish("cifar100", OFFICIAL["cifar100"][0], port=closed.getsockname()[1])
        with pytest.raises(DataError, match=r"ConnectionError.* cifar-100-binary\.tar\.gz"):
            load()


def test_a_wrong_checksum_is_refused(publish, served, data):
    load = publish("cifar100", OFFICIAL["cifar100"][0])
    (served / "cifar-100-binary.tar.gz").write_bytes(b"<html>")
    with pytest.raises(DataError, match="wrong checksum"):
        load()
    assert not list(data.glob("cifar100/cifar*"))
    own = data / "cifar100/cifar-100-binary.tar.gz"
    own.write_bytes(b"mine")
    with pytest.raises(DataError, match="does not have the checksum"):
        load()
    assert own.read_bytes() == b"mine"


@pytest.mark.parametrize(
    "members",
    [{"../../escaped": b"x"}, {"link": "../..", "link/escaped": b"x"}],
    ids=["path", "link"],
)
def test_a_tar_cannot_write_outside_its_folder(members, publish, data):
    load = publish("cifar100", [tar(under("cifar-100-binary", CIFAR) | members)])
    with pytest.raises(DataError, match="unsafe"):
        load()
    assert not list(data.parent.rglob("escaped"))
    assert not (data / "cifar100/cifar-100-binary").exists()


def test_a_zip_cannot_write_outside_its_folder(publish, data):
    members = {"../../escaped": b"x", str(data / "escaped"): b"x"}
    members |= under(KATHER, {f"a/{level}.tif": picture(level) for level in range(4)})
    assert len(publish("kather2016", [zipped(members)])().test) == 1
    assert not list(data.parent.rglob("escaped"))


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (b"<html>", "damaged or unsafe"),
        (tar({"other/x": b""}), "does not hold the folder cifar-100-binary/"),
        (tar(under("cifar-100-binary", CIFAR | {"test.bin": b"cut"})), "incomplete or damaged"),
    ],
    ids=["no archive", "other layout", "short file"],
)
def test_unexpected_content_is_named(archive, message, publish):
    with pytest.raises(DataError, match=message):
        publish("cifar100", [archive])()


def test_data_is_used_as_it_lies(data, tmp_path):
    for folder in ("data/cifar100", "data/domains/birds", "own"):
        for part, level in (("train", 1), ("test", 2)):
            (tmp_path / folder / part / "owl").mkdir(parents=True)
            (tmp_path / folder / part / "owl/a.png").write_bytes(picture(level))
    for name in ("cifar100", "domains/birds", tmp_path / "own"):
        dataset = load_dataset(name, manifests=tmp_path)
        assert (contents(dataset.train), contents(dataset.test)) == ([(1, "owl")], [(2, "owl")])
    pixels = np.full((1, 5, 5), 9, np.uint8)
    np.savez(data / "digits.npz", x_train=pixels, y_train=[3], x_test=pixels + 1, y_test=[4])
    assert contents(load_dataset("digits").test) == [(10, "4")]


def test_an_unknown_name_lists_the_known_ones(data):
    with pytest.raises(DataError, match=r"no data set 'cifar'.*cifar/train.*cifar100"):
        load_dataset("cifar")


def test_the_shared_copies(shared_data, monkeypatch, tmp_path):
    monkeypatch.setenv("BAYESGATE_DATA", str(shared_data))
    for name, sizes in {"mnist10k": (8000, 2000), "domains/flowers102": (600, 200)}.items():
        dataset = load_dataset(name, manifests=tmp_path)
        assert (len(dataset.train), len(dataset.test)) == sizes
