import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from bayesgate.data.formats import photos
from bayesgate.data.labelled import read_labelled
from bayesgate.data.reading import DEFAULT
from bayesgate.data.regions import tiff_canvas
from bayesgate.data.regions.places import Rectangle
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.regions.tiles import is_empty
from bayesgate.data.sources import FileSource, iter_images
from bayesgate.errors import BayesGateWarning, DataError, ImageError

TISSUE = [(x, y) for y in (64, 128) for x in (64, 128)]
GRAVEL = [(x, y) for y in (128, 192, 256) for x in (320, 384)]
UTM = [  # 2 m a pixel, from 500,000 east and 4,000,000 north in EPSG:32633
    (33550, "d", 3, (2, 2, 0)),
    (33922, "d", 6, (0, 0, 0, 500_000, 4_000_000, 0)),
    (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
]


def corners(sources):
    return sorted((source.place["x"], source.place["y"]) for source in sources)


@pytest.fixture
def in_parts(monkeypatch):
    """Small files are read as large ones are."""
    monkeypatch.setattr(tiff_canvas, "_WHOLE_UP_TO", 0)
    monkeypatch.setattr(tiff_canvas, "_PIECE", 9000)


def outline(left, top, right, bottom, **properties):
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def drawn(name, *edges):
    return outline(*edges, objectType="annotation", classification={"name": name})


@pytest.mark.parametrize(
    "how",
    [
        {"tile": (48, 80), "compression": "zlib"},
        {"tile": (64, 64), "compression": "jpeg"},
        {"tile": (32, 32), "planarconfig": "separate"},
        {"rowsperstrip": 50, "compression": "lzw", "predictor": True},
        {"rowsperstrip": 384, "byteorder": ">", "bigtiff": True},
    ],
)
def test_tiles_are_the_files_own_pixels_without_the_glass(how, here, slide_pixels, in_parts):
    apart = "planarconfig" in how
    values = np.moveaxis(slide_pixels, 2, 0) if apart else slide_pixels
    tifffile.imwrite("s.tif", values, photometric="rgb", **how)
    whole = np.moveaxis(tifffile.imread("s.tif"), 0, 2 * apart)
    tiles = list(iter_images("s.tif", tiles=64))
    assert tiles[0].file.header(DEFAULT).in_parts and corners(tiles) == sorted(TISSUE + GRAVEL)
    for tile in tiles:
        x, y = tile.place["x"], tile.place["y"]
        assert np.array_equal(tile.open(), whole[y : y + 64, x : x + 64])
    with tiles[0].file.canvas(DEFAULT) as canvas:  # in several pieces
        assert np.array_equal(canvas.read(Rectangle(5, 9, 400, 300)).views[0], whole[9:309, 5:405])


def test_a_scale_reads_the_pyramid_and_places_stay_at_full_size(here, slide_pixels, write_pyramid):
    write_pyramid("s.tif", slide_pixels, mpp=0.25)
    tiles = list(iter_images("s.tif", tiles=32, mpp=0.5))
    assert tiles[0].place == {"x": 64, "y": 64, "width": 64, "height": 64, "tile": 32}
    assert np.array_equal(tiles[0].open(), tifffile.imread("s.tif", level=1)[32:64, 32:64])
    same = iter_images("s.tif", tiles=32, scale=0.5)
    assert [tile.digest() for tile in same] == [tile.digest() for tile in tiles]


def test_the_last_tiles_move_inwards(photo):
    expected = [(x, y) for x in (0, 100, 192) for y in (0, 72)]
    assert corners(iter_images(photo, tiles=128, stride=100)) == expected
    (only,) = iter_images(photo, tiles=640)
    assert (only.place["width"], only.place["height"]) == photo.size


@pytest.mark.parametrize("window", [None, "image"])
def test_one_window_holds_for_the_whole_file(window, here, textures, in_parts):
    texture = textures["gravel"][:64, :64, 0].astype("uint16")
    channels = np.stack([np.hstack([texture * 5, texture * 41])] * 2)
    tifffile.imwrite(
        "s.ome.tif", channels, tile=(32, 32), metadata={"axes": "CYX", "PhysicalSizeX": 0.65}
    )
    reading = DEFAULT.chosen(window=window)
    dim, bright = (np.asarray(t.open(reading), int) for t in iter_images("s.ome.tif", tiles=64))
    assert 4 * dim.mean() < bright.mean()
    whole = np.asarray(FileSource("s.ome.tif").open(reading))
    assert np.abs(np.hstack([dim, bright]) - whole).max() <= 4
    assert SharedFile(FileSource("s.ome.tif")).header(reading).mpp == 0.65


def test_an_aperio_slide_states_its_resolution(here, slide_pixels):
    with tifffile.TiffWriter("s.svs") as file:
        for step, tile in ((1, (48, 48)), (8, None), (4, (48, 48))):
            about = "Aperio Image Library v12\r\n512x384 JPEG/RGB Q=90|AppMag = 20|MPP = 0.4990"
            file.write(slide_pixels[::step, ::step], tile=tile, description=about, metadata=None)
    tile = next(iter_images("s.svs", tiles=16, mpp=1.996))
    assert tile.place["width"] == 64
    assert np.array_equal(tile.open(), slide_pixels[64:128:4, 64:128:4])


def test_on_the_ground_only_no_data_is_empty(here, in_parts):
    values = np.full((64, 192), -9999, "int16")
    values[:, 64:] = np.arange(128) // 64 * 3000 + np.random.default_rng(0).integers(
        100, 120, (64, 128)
    )
    tifffile.imwrite("g.tif", values, tile=(32, 32), extratags=[*UTM, (42113, "s", 0, "-9999")])
    assert corners(iter_images("g.tif", tiles=64)) == [(64, 0), (128, 0)]


def test_no_histology_tile_of_tissue_is_empty(shared_data):
    folder = shared_data / "domains" / "colorectal_histology" / "train"
    empty = {
        c.name: np.mean([is_empty(Image.open(f)) for f in c.iterdir()]) for c in folder.iterdir()
    }
    assert empty.pop("empty") > 0.6 and not any(empty.values())


def test_damage_gives_error_rows_for_its_tiles_alone(here, slide_pixels, in_parts):
    tifffile.imwrite("s.tif", slide_pixels, tile=(64, 64), compression="zlib")
    with tifffile.TiffFile("s.tif") as tiff, Path("s.tif").open("r+b") as file:
        file.seek(tiff.pages[0].dataoffsets[9])
        file.write(bytes(99))
    first, *others = iter_images("s.tif", tiles=64)
    with pytest.raises(ImageError, match="damaged"):
        first.open()
    assert corners([first, *others]) == sorted(TISSUE + GRAVEL) and all(t.open() for t in others)


def test_limits_are_met_from_the_header(here, photo):
    photo.save("a.png")
    tifffile.imwrite("strip.tif", np.zeros((8, 8), "uint8"), compression="zlib", metadata=None)
    with tifffile.TiffFile("strip.tif", mode="r+b") as tiff:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[name].overwrite(40_000)
    tifffile.imwrite("wide.tif", shape=(5000, 5000), dtype="uint8")
    for name, keywords, cause in [
        ("strip.tif", {}, "250 megapixels.*vips copy"),
        ("wide.tif", {"stride": 1}, "over the limit of 5,000,000"),
        ("a.png", {"mpp": 1}, "does not state its resolution"),
    ]:
        (source,) = iter_images(name, tiles=64, **keywords)
        with pytest.raises(ImageError, match=cause):
            source.open()


def test_tiles_inside_outlines_are_learned(here, slide_pixels, write_pyramid):
    write_pyramid("s.tif", slide_pixels)
    features = [
        drawn("stroma", 0, 0, 512, 384),
        drawn("gravel", 310, 120, 460, 290),
        drawn("Ignore*", 70, 70, 80, 80),
        drawn("speck", 5, 5, 20, 20),
        outline(0, 0, 99, 99, objectType="annotation"),
    ]
    with pytest.raises(DataError, match="beside it its outlines"):
        read_labelled("s.tif")
    Path("s.geojson").write_text(json.dumps(features))
    for given in (".", "s.tif", "s.geojson"):
        with pytest.warns(BayesGateWarning) as caught:
            data = read_labelled(given, tiles=64)
        assert "no class" in str(caught[0].message) and "'speck'" in str(caught[1].message)
        found = {corners([s])[0]: label for s, label in zip(data.sources, data.labels, strict=True)}
        assert found == dict.fromkeys(TISSUE[1:], "stroma") | dict.fromkeys(GRAVEL[:4], "gravel")


def test_outlines_from_qgis_are_in_the_files_coordinates(here, slide_pixels):
    tifffile.imwrite("g.tif", slide_pixels, extratags=UTM)
    features = [outline(500_128, 3_999_872, 500_384, 3_999_616, id=1, cover="marsh")]

    def save(system):
        crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:{system}"}}
        Path("g.geojson").write_text(json.dumps({"crs": crs, "features": features}))

    save("EPSG::32633")
    data = read_labelled("g.tif", tiles=64)
    assert corners(data.sources) == sorted(TISSUE) and set(data.labels) == {"marsh"}
    assert data.sources[0].tiling.mpp == 2e6
    save("OGC:1.3:CRS84")
    with pytest.raises(DataError, match=r"in EPSG:4326; export .*EPSG:32633"):
        read_labelled("g.tif", tiles=64)
    linked = {"type": "link", "properties": {"href": "layer.wkt"}}
    Path("g.geojson").write_text(json.dumps({"crs": linked, "features": features}))
    with pytest.raises(DataError, match="GeoJSON"):
        read_labelled("g.tif", tiles=64)


def test_a_jpeg_that_is_halved_whole_has_regions_at_full_size(here, photo, monkeypatch):
    monkeypatch.setattr(photos, "_HALVE_JPEG_ABOVE", 0)
    photo.save("a.jpg")
    whole = FileSource("a.jpg").read(DEFAULT)
    assert (whole.views[0].size, whole.bounds) == ((160, 100), (0, 0, 320, 200))
    *_, last = (tile.read(DEFAULT) for tile in iter_images("a.jpg", tiles=64))
    assert last.bounds == (256, 136, 64, 64)
    assert np.array_equal(last.views[0], np.asarray(Image.open("a.jpg"))[136:, 256:])


def test_slides_of_two_resolutions_are_learned_at_one(here, slide_pixels, write_pyramid):
    write_pyramid("fine.tif", slide_pixels.repeat(2, 0).repeat(2, 1), mpp=0.25)
    write_pyramid("plain.tif", slide_pixels, mpp=0.5)
    for names in (["fine.tif", "plain.tif"], ["plain.tif", "fine.tif"]):
        tiles = read_labelled(names, ["a", "b"], purpose="train", tiles=64).sources
        assert {(t.path, t.place["width"]) for t in tiles} == {("fine.tif", 128), ("plain.tif", 64)}


def test_a_map_is_not_cut_at_a_slides_resolution(here, slide_pixels):
    tifffile.imwrite("g.tif", slide_pixels, extratags=UTM)
    (source,) = iter_images("g.tif", tiles=64, mpp=0.5)
    with pytest.raises(ImageError, match="times as wide"):
        source.open()


@pytest.mark.parametrize("version", ["0.2", "0.3"])
def test_an_older_qupaths_cells_and_lines_are_no_outlines(version, here, slide_pixels):
    def feature(kind, name, *edges):
        about = {"object_type": kind} if version == "0.3" else {}
        own = outline(*edges, classification={"name": name}, **about)
        return own | {"id": f"Path{kind.title()}Object"}

    line = feature("annotation", "edge", 0, 0, 9, 9)
    line["geometry"] = {"type": "LineString", "coordinates": [[0, 0], [9, 9]]}
    features = [feature("annotation", "tumour", 64, 64, 192, 192), line]
    features.append(feature("cell", "positive", 90, 90, 99, 99))
    Path("s.geojson").write_text(json.dumps(features))
    tifffile.imwrite("s.tif", slide_pixels)
    with pytest.warns(BayesGateWarning, match="enclose nothing"):
        assert corners(read_labelled("s.tif", tiles=64).sources) == sorted(TISSUE)


def test_a_plots_name_is_not_taken_for_its_class(here, slide_pixels):
    tifffile.imwrite("s.tif", slide_pixels)
    Path("s.geojson").write_text(json.dumps([outline(0, 0, 200, 200, name="P1", cover="marsh")]))
    with pytest.raises(DataError, match="which field holds the class"):
        read_labelled("s.tif", tiles=64)
    assert set(read_labelled("s.tif", tiles=64, label_column="cover").labels) == {"marsh"}
