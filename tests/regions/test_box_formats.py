import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from bayesgate.data.labelled import read_labelled
from bayesgate.data.regions import table_rows
from bayesgate.data.regions.boxes import placing
from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateWarning, DataError, ImageError, OptionError
from experiments.benchmarks.regions.box_formats import in_each_format

BOXES = [("cup", 32, 20, 64, 40), ("spoon", 160, 100, 80, 50)]
CUP = {"x": 10, "y": 10, "width": 20, "height": 20, "rectanglelabels": ["cup"]}
SPOON = {"points": [[50, 50], [75, 60], [60, 75]], "polygonlabels": ["spoon"]}


def coco(boxes=BOXES, name="a.png", size=(320, 200), **fields):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": name, "width": size[0], "height": size[1]}],
            "categories": [{"id": label, "name": label} for label in ("cup", "spoon")],
            "annotations": [
                {"image_id": 7, "category_id": label, "bbox": box, **fields}
                for label, *box in boxes
            ],
        }
    )


def voc(boxes=BOXES):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{label}</name><part><bndbox>{edges.format(1, 1, 9, 9)}</bndbox></part>"
        f"<bndbox>{edges.format(x + 1, y + 1, x + w, y + h)}</bndbox></object>"
        for label, x, y, w, h in boxes
    )
    return f"<annotation><filename>before_renaming.png</filename>{objects}</annotation>"


def studio(*values):
    results = [{"original_width": 320, "original_height": 200, "value": each} for each in values]
    data = {"image": "/data/upload/3/0a1b2c3d-a.png"}
    return json.dumps([{"data": data, "annotations": [{"result": results}]}])


YOLO = "0 0.2 0.2 0.2 0.2\r\n\r\n1 0.5 0.5 0.75 0.6 0.6 0.75\r\n"
FORMS = {  # what is given, and the files
    "COCO": ("set/c.json", {"c.json": coco(), "a.png": None}),
    "COCO's folders": ("set", {"annotations/x_train2017.json": coco(), "train2017/a.png": None}),
    "COCO of a smaller copy": (
        "set",
        {
            "c.json": coco([(n, *(v / 2 for v in b)) for n, *b in BOXES], size=(160, 100)),
            "a.png": None,
        },
    ),
    "VOC": ("set", {"Annotations/a.xml": voc(), "JPEGImages/a.png": None}),
    "VOC's labels": ("set/Annotations", {"Annotations/a.xml": voc(), "JPEGImages/a.png": None}),
    "VOC's list": (
        "set/ImageSets/Main/train.txt",
        {"a.xml": voc(), "a.png": None, "b.xml": voc(), "ImageSets/Main/train.txt": "a\n"},
    ),
    "YOLO from Roboflow": (
        "set",
        {
            "data.yaml": "train: ../train/images\nnames: [cup, spoon]",
            "train/labels/a.txt": YOLO,
            "train/images/a.png": None,
            "train/images/nothing.png": None,
        },
    ),
    "YOLO with a list": (
        "set/data.yaml",
        {
            "data.yaml": "path: /gone\ntrain: list.txt\ntest:\nnames:\n  0: cup\n  1: spoon",
            "list.txt": "./images/a.png",
            "labels/a.txt": YOLO,
            "images/a.png": None,
        },
    ),
    "YOLO without settings": ("set", {"classes.txt": "cup\nspoon\n", "a.txt": YOLO, "a.png": None}),
    "YOLO from Label Studio": (
        "set",
        {
            "classes.txt": "cup\nspoon\n",
            "notes.json": json.dumps({"categories": [{"id": 0, "name": "cup"}], "info": {}}),
            "labels/a.txt": YOLO,
            "images/a.png": None,
        },
    ),
    "a table with the boxes' own sides beside their edges": (
        "set/t.csv",
        {
            "t.csv": "path,label,xmin,ymin,xmax,ymax,width,height\n"
            "a.png,cup,32,20,96,60,64,40\na.png,spoon,160,100,240,150,81,51",
            "a.png": None,
        },
    ),
    "a table of four corners": (
        "set/t.csv",
        {
            "t.csv": "path,label,x1,y1,x2,y2,x3,y3,x4,y4\n"
            "a.png,cup,32,30,80,20,96,50,40,60\na.png,spoon,160,100,240,100,240,150,160,150",
            "a.png": None,
        },
    ),
    "Label Studio": ("set/e.json", {"e.json": studio(CUP, SPOON), "a.png": None}),
    "Label Studio, short": (
        "set",
        {
            "e.json": json.dumps([{"image": "a.png", "annotation_id": 1, "label": [CUP, SPOON]}]),
            "a.png": None,
        },
    ),
    "table of edges": (
        "set/t.csv",
        {
            "t.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
            "a.png,320,200,cup,32,20,96,60\na.png,320,200,spoon,240,150,160,100",
            "a.png": None,
        },
    ),
    "table of relative centres": (
        "set/t.csv",
        {
            "t.csv": "path;label;cx;cy;w;h\na.png;cup;0,2;0,2;0,2;0,2\n"
            "a.png;spoon;.625;.625;.25;.25",
            "a.png": None,
        },
    ),
}


@pytest.fixture
def write(here, photo):
    def write(files):
        for name, text in files.items():
            (file := Path("set", name)).parent.mkdir(parents=True, exist_ok=True)
            photo.save(file) if text is None else file.write_bytes(text.encode())

    return write


def boxes_of(data):
    return [(label, *s.place.values()) for s, label in zip(data.sources, data.labels, strict=True)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_boxes(form, write, photo):
    given, files = FORMS[form]
    write(files)
    data = read_labelled(given, purpose="train")
    assert boxes_of(data) == BOXES
    assert len(set(data.groups)) == 1 and len({source.digest() for source in data.sources}) == 2
    expected = photo.crop((32, 20, 96, 60))
    assert data.sources[0].open().tobytes() == expected.tobytes()
    for images in ([], [str(next(Path("set").rglob("a.png")))]):
        found = [s for s in iter_images(images, boxes=given) if s.path.endswith("a.png")]
        assert [s.digest() for s in found] == [s.digest() for s in data.sources]


@pytest.mark.posix("symbolic links")
def test_the_blood_cells_are_the_same_regions_in_four_formats(shared_data, tmp_path):
    found = []
    for given in in_each_format(shared_data / "boxes" / "blood", tmp_path).values():
        with pytest.warns(BayesGateWarning, match="left out 2 region"):
            data = read_labelled(given, split="all")
        digests = (source.digest() for source in data.sources)
        found.append(sorted(zip(digests, data.labels, data.splits, data.groups, strict=True)))
    assert len(found[0]) == 4886 and all(each == found[0] for each in found)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_follow_exif_whether_the_tool_did_or_not(orientation, here):
    stored = Image.new("RGB", (120, 80))
    stored.paste("white", (10, 20, 40, 36))
    exif = Image.Exif()
    exif[274] = orientation
    stored.save("a.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open("a.png"))
    left, top, right, bottom = upright.getbbox()
    expected = [("cup", left, top, right - left, bottom - top)]
    drawn = [(expected, upright.size)] + [([("cup", 10, 20, 30, 16)], stored.size)] * (
        orientation > 4
    )
    for boxes, size in drawn:
        Path("c.json").write_text(coco(boxes, size=size))
        data = read_labelled("c.json")
        assert boxes_of(data) == expected
        assert np.count_nonzero(np.asarray(data.sources[0].open())[..., 0]) == 30 * 16


def test_a_turned_rectangle_is_taken_with_all_its_corners(write):
    write({"e.json": studio(CUP | {"x": 50, "rotation": 90}), "a.png": None})
    assert boxes_of(read_labelled("set/e.json")) == [("cup", 120, 20, 40, 64)]


def test_an_ellipse_is_taken_for_its_box(write):
    ellipse = {"x": 50, "y": 50, "radiusX": 10, "radiusY": 20, "ellipselabels": ["cup"]}
    write({"e.json": studio(ellipse), "a.png": None})
    assert boxes_of(read_labelled("set/e.json")) == [("cup", 128, 60, 64, 80)]


def test_boxes_are_cut_at_the_edge_and_empty_ones_and_crowds_are_left_out(write):
    document = json.loads(coco([*BOXES, ("cup", 300, -5, 50, 25), ("cup", 9, 9, 0, 7), BOXES[0]]))
    document["annotations"][-1]["iscrowd"] = 1
    write({"c.json": json.dumps(document), "a.png": None})
    with pytest.warns(BayesGateWarning) as caught:
        assert boxes_of(read_labelled("set")) == [*BOXES, ("cup", 300, 0, 20, 20)]
    assert "crowd" in str(caught[0].message) and "0x7 at 9,9" in str(caught[1].message)
    with pytest.raises(ImageError, match="empty"):
        list(iter_images("set/c.json"))[-1].open()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.json", coco()[:-9], "not valid JSON"),
        ("c.json", coco().replace("image_id", "picture"), "'image_id' is missing"),
        ("c.json", coco([("cup", 1, 2, 3)]), "not valid COCO"),
        ("c.json", coco(score=0.9), "guesses"),
        ("c.json", coco([]), "holds no boxes"),
        ("c.json", '{"a": 1}', "none of COCO"),
        ("a.xml", voc().replace("33", "left"), "not valid Pascal VOC.*left"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + voc(), "not valid Pascal VOC"),
        ("t.csv", "path,label,x,y,w,h\na.png,cup,1,,3,4", "row 2: 'y' holds ''"),
        ("t.csv", "path;label;x;y;w;h\na.png;cup;1,024;2;3;4", "thousands or decimals"),
        ("t.csv", "path,label,x,y,w,h\na.png,cup,4000,2000,224,224", "cut out already"),
        (
            "t.csv",
            "path,label,x,y,w,h\na.png,cup,1,2,9,9\na.png,pot,1,2,9,9",
            "9x9 at 1,2.* is 'cup'",
        ),
    ],
)
def test_bad_boxes_are_refused_with_the_cause(name, text, cause, write):
    write({name: text, "a.png": None})
    with pytest.raises(DataError, match=cause):
        read_labelled(f"set/{name}")


@pytest.mark.parametrize(
    ("line", "cause"), [("2 .5 .5 .2 .2", "class 2"), ("0 50 50 9 9", "no share")]
)
def test_a_bad_line_of_yolo_is_named(line, cause, write):
    write({"classes.txt": "cup\nspoon", "a.txt": YOLO + line, "a.png": None})
    with pytest.raises(DataError, match=f"a.txt, line 4.*{cause}"):
        read_labelled("set")


def test_boxes_of_another_shape_of_image_are_not_guessed(write):
    write({"c.json": coco(size=(200, 320)), "a.png": None})
    with pytest.raises(ImageError, match="drawn on 200 x 320"):
        read_labelled("set").sources[0].open()


def test_splits_are_kept_and_images_with_no_box_are_listed_for_tags(write):
    lists = {
        f"ImageSets/Main/{s}.txt": n for s, n in (("train", "a\nb"), ("val", "c"), ("test", "d"))
    }
    labels = {"a.xml": voc(), "b.xml": voc([]), "c.xml": voc(BOXES[:1]), "d.xml": voc(BOXES[1:])}
    write(lists | labels | {f"{stem}.png": None for stem in "abcd"})
    with pytest.warns(BayesGateWarning, match="took the"):
        assert read_labelled("set", purpose="test").labels == ["spoon"]
    assert read_labelled("set", split="trainval").labels == ["cup", "spoon", "cup"]
    Path("set/t.csv").write_text(
        "path,label,x,y,w,h\na.png,cup,1,2,9,9\na.png,spoon,5,5,9,9\nb.png,,,,,"
    )
    for tags in (
        read_labelled("set", split="train", multi_label=True),
        read_labelled("set/t.csv", multi_label=True),
    ):
        assert [source.name for source in tags.sources] == ["set/a.png", "set/b.png"]
        assert [set(each.present) for each in tags.labels] == [{"cup", "spoon"}, set()]
    with pytest.warns(BayesGateWarning, match="passed over 1 row"):
        assert read_labelled("set/t.csv").labels == ["cup", "spoon"]


def test_a_stray_annotation_does_not_stand_in_for_class_folders(write):
    write({"cups/a.xml": voc(), "cups/a.png": None, "cups/b.png": None, "pots/c.png": None})
    with pytest.raises(DataError, match=r"only 1 of the 3 images.*`class_level=1`"):
        read_labelled("set")
    assert read_labelled("set", class_level=1).labels == ["cups", "cups", "pots"]


def test_boxes_go_to_their_own_image_among_namesakes(write, photo):
    write({"c.json": coco(name="north/a.png"), "north/a.png": None, "south/a.png": None})
    photo.rotate(9).save("set/south/a.png")
    with pytest.warns(BayesGateWarning, match="passed over 1 image.*south"):
        assert {s.path for s in iter_images("set", boxes="set/c.json")} == {"set/north/a.png"}
    Path("far").mkdir()
    Path("far/c.json").write_text(coco())
    with pytest.raises(DataError, match="fits both"):
        list(iter_images("set", boxes="far/c.json"))
    with pytest.raises(DataError, match="names none"):
        list(iter_images("set/south", boxes="set/c.json"))


def test_coco_without_a_box_labels_the_whole_image(write):
    write({"c.json": coco(BOXES[:1]).replace("bbox", "note"), "a.png": None})
    assert boxes_of(read_labelled("set")) == [("cup",)]


def test_too_many_boxes_in_an_image_are_refused(write, monkeypatch):
    for module in (placing, table_rows):
        monkeypatch.setattr(module, "MAX_BOXES", 1)
    write({"c.json": coco(), **FORMS["table of edges"][1]})
    for name in ("c.json", "t.csv"):
        with pytest.raises(DataError, match="limit"):
            read_labelled(f"set/{name}")


def test_boxes_in_memory(write, photo):
    write({"a.png": None})
    frame = pd.DataFrame(BOXES, columns=["label", "x", "y", "width", "height"]).assign(
        path="set/a.png"
    )
    data = read_labelled(frame)
    assert boxes_of(data) == BOXES
    apart = read_labelled(frame.drop(columns="label"), data.labels, images=".")
    assert boxes_of(apart) == BOXES
    found = iter_images(photo, boxes=[box[1:] for box in BOXES])
    assert [s.open().tobytes() for s in found] == [s.open().tobytes() for s in data.sources]


@pytest.mark.parametrize(
    "keywords",
    [
        {"tiles": 0},
        {"tiles": 2.5},
        {"every": float("nan")},
        {"stride": 9},
        {"boxes": [(1, 2)]},
        {"tiles": 64, "scale": 1, "mpp": 1},
    ],
)
def test_choices_that_make_no_sense_are_refused(keywords):
    with pytest.raises(OptionError, match=list(keywords)[-1]):
        iter_images("a.png", **keywords)


def test_each_folder_of_yolo_has_its_own_order_of_classes(write):
    line, files = "0 0.2 0.2 0.2 0.2", {}
    for name, classes in (("a", "cup\nspoon"), ("b", "spoon\ncup")):
        own = {f"{name}.png": None, f"{name}.txt": line, "classes.txt": classes}
        files |= {f"train/{name}/{file}": text for file, text in own.items()}
    write(files)
    assert read_labelled("set").labels == ["cup", "spoon"]


def test_vocs_lists_mark_splits_however_they_are_spelled(write):
    write(
        {f"{name}.{end}": text for name in "abc" for end, text in (("png", None), ("xml", voc()))}
    )
    lists = {
        "Train": "a.png",
        "Validation": "JPEGImages/b",
        "train_test": "a  1\nb -1",
        "Test": "c",
    }
    write({f"ImageSets/Main/{name}.txt": text for name, text in lists.items()})
    assert read_labelled("set").splits[::2] == ["train", "validation", "test"]


def places_of(*arguments, **keywords):
    return [tuple(source.place.values()) for source in iter_images(*arguments, **keywords)]


def test_an_image_that_is_listed_twice_has_each_box_once(write):
    write({"a.png": None, "all.json": coco(BOXES[:1]), "more.json": coco(BOXES[1:])})
    write({"again.json": coco(BOXES[:1])})
    expected = [box[1:] for box in BOXES]
    assert places_of("set/a.png", boxes="set") == places_of([], boxes="set") == expected


def test_boxes_find_an_image_that_label_studio_names_by_a_url(write):
    text = studio(CUP).replace("upload/3/0a1b2c3d-a.png", "local-files/?d=my%20cup.png")
    write({"my cup.png": None, "e.json": text})
    assert places_of("set/my cup.png", boxes="set/e.json") == [BOXES[0][1:]]


def test_megadetector_6s_list_has_edges_in_pixels(write):
    found = [
        {"category": "animal", "confidence": sure, "bbox": [x, y, x + width, y + height]}
        for sure, (_, x, y, width, height) in zip((0.9, 0.1), BOXES, strict=True)
    ]
    write({"a.png": None, "md.json": json.dumps([{"file": "a.png", "detections": found}])})
    assert places_of("set", boxes="set/md.json") == [BOXES[0][1:]]


def test_a_whole_image_is_in_the_group_of_its_boxes(write):
    write({"a.png": None, "t.csv": "path,label,x,y,w,h\na.png,cup,1,1,9,9\na.png,table,,,,\n"})
    assert len(set(read_labelled("set/t.csv").groups)) == 1


def test_notes_that_mention_a_box_leave_class_folders_as_they_are(write):
    write({"cup/a.png": None, "spoon/b.png": None, "cup/a.json": '{"bbox": [8, 47, 9, 48]}'})
    assert read_labelled("set").labels == ["cup", "spoon"]
