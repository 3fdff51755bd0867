import unicodedata

import pytest

from bayesgate.data.labelled import read_labelled
from bayesgate.data.sources import iter_images
from bayesgate.errors import DataError, ImageError

FILES = ["img/a.jpg", "img/b c.jpg", "img/é.jpg"]
PLAIN = "path,label\nimg/a.jpg,007\nimg/b c.jpg,NA\nimg/é.jpg,None\n"
SPELLINGS = {
    "plain": PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "blank rows": PLAIN.replace("\n", "\n\n,\n"),
    "title": "Images, by path and label\n\n" + PLAIN.replace(",", ";"),
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "other case": PLAIN.replace("path,label", '"Path","LABEL"'),
    "other names": PLAIN.replace("path,label", "File name,Class"),
    "backslashes": PLAIN.replace("/", "\\"),
    "padding": PLAIN.replace(",", " , "),
    "decomposed accents": unicodedata.normalize("NFD", PLAIN),
    "more columns": "".join(f"x,{line},\n" for line in PLAIN.splitlines()),
    "repeated header": PLAIN.replace("img/é", "path,label\nimg/é"),
}


@pytest.fixture
def table(write_images):
    def write(text, encoding="utf-8"):
        path = write_images(*FILES) / "pets.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_the_same(spelling, table, tmp_path):
    path = table(SPELLINGS[spelling])
    data = read_labelled(path)
    expected = [(tmp_path / name).as_posix() for name in FILES]
    assert [source.path for source in data.sources] == expected
    assert (data.labels, data.groups, data.name) == (["007", "NA", "None"], None, "pets")
    assert [source.path for source in iter_images(path)] == expected


def test_labels_keep_their_text(table, tmp_path):
    text = f'label,path\n"a, ""b""",{tmp_path}/img/a.jpg\n=1+1,img/b c.jpg\nx\xa0y\0,img/é.jpg'
    assert read_labelled(table(text)).labels == ['a, "b"', "=1+1", "x y"]


def test_an_image_without_a_group_is_alone_in_one(table):
    rows = "".join(f"{file},cat,{group}\n" for file in FILES for group in ("p1", ""))
    groups = read_labelled(table("path,label,Group\n" + rows)).groups
    assert groups[::2] == ["p1"] * 3
    assert len(set(groups)) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\npath,label\n\nimg/a.jpg,\n", "row 4: the label is missing"),
        ("path,label\nimg/a.jpg\n", "row 2: the label is missing"),
        ("path,label\n,cat\n", "row 2: the path is missing"),
        (PLAIN + "x.jpg,cat\ny.jpg,cat\n", r"2 missing .* row 5: .*x\.jpg.* row 6: .*y\.jpg"),
        (PLAIN + "img/a.jpg,cat\n", "'007' in row 2 but 'cat' in row 5"),
        ("path,label\nimg/a.jpg,cat, wild\n", "row 2: more cells"),
        ('path,label\nimg/a.jpg,"cat\nimg/é.jpg,dog\n', "row 2: check its quotes"),
        ("path,label,Label\nimg/a.jpg,cat,dog\n", "two label columns"),
        ("a,cat\n", "no header row .* path and label"),
        ("path,label\n", "no rows"),
        ("", "no header row"),
    ],
)
def test_a_fault_names_its_row(text, message, table):
    with pytest.raises(DataError, match=message):
        read_labelled(table(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(encoding, table):
    with pytest.raises(DataError, match="save it as CSV UTF-8"):
        read_labelled(table(PLAIN, encoding))


def test_a_workbook_is_named(tmp_path):
    (tmp_path / "labels.xlsx").touch()
    with pytest.raises(DataError, match="workbook"):
        read_labelled(tmp_path / "labels.xlsx")


def test_predicting_needs_only_paths_and_survives_a_missing_file(table):
    missing, present = iter_images(table("path\ngone.jpg\nimg/a.jpg\n"))
    with pytest.raises(ImageError, match="row 2"):
        missing.open()
    assert present.open().size == (54, 36)
