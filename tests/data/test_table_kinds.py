"""Tables that name their images and labels in other ways than `path,label`."""

import csv
import io
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from bayesgate.cli.output import print_rows
from bayesgate.data.labelled import read_labelled
from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateWarning, DataError, OptionError

FILES = ["img/a/0001.jpg", "img/a/deep/0002.ome.tif", "img/b/my cat (3).JPG"]
LABELS = ["à pois", "rayé", "rayé"]
PLAIN = "path,label\n" + "".join(f"{f},{c}\n" for f, c in zip(FILES, LABELS, strict=True))
STUDIO = "annotation_id,annotator,{},created_at,id,image,lead_time,updated_at\n"


@pytest.fixture
def read(write_images, tmp_path):
    write_images(*FILES)

    def read(text, name="t.csv", stored_as="utf-8", **keywords):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        if text is not None:
            (tmp_path / name).write_bytes(text.encode(stored_as))
        data = read_labelled(tmp_path / name, **keywords)
        paths = [Path(s.path).resolve().relative_to(tmp_path).as_posix() for s in data.sources]
        return paths, data.labels

    return read


@pytest.mark.parametrize(
    "ids", [("0001", "0002", "my cat (3)"), ("1", "deep/0002", r"C:\old\b\my cat (3).jpg")]
)
def test_ids_are_found_at_any_depth(ids, read, tmp_path):
    text = "id,label\n" + "".join(f"{i},{c}\n" for i, c in zip(ids, LABELS, strict=True))
    assert read(text, "far/t.csv", images=tmp_path / "img") == (FILES, LABELS)
    frame = pd.DataFrame({"id": ids, "label": LABELS})
    found = read_labelled(frame, images=tmp_path / "img").sources
    assert [source.path for source in found] == [(tmp_path / file).as_posix() for file in FILES]
    with pytest.raises(DataError, match=r"3 missing .*`images"):
        read(text, "far/t.csv")


def test_ids_below_the_table_are_found_and_that_is_said(read):
    with pytest.warns(BayesGateWarning, match="0001.jpg.*`images"):
        assert read("id,label\n0001,x\n") == (FILES[:1], ["x"])


def test_an_ambiguous_id_is_refused_until_one_file_is_excluded(read, write_images):
    folder = write_images("img/masks/0001.png") / "img"
    with pytest.raises(DataError, match=r"row 2: '0001' is ambiguous.*0001.jpg.*masks/0001.png"):
        read("id,label\n0001,x\n", images=folder)
    assert read("id,label\n0001,x\n", images=folder, exclude="masks") == (FILES[:1], ["x"])
    with pytest.raises(DataError, match="missing"):
        read("id,label\nother/0001.jpg,x\n", images=folder)


def test_unclear_columns_are_listed_with_the_flag(read, tmp_path):
    text = f"Export 7\nscan;diagnosis;male;site\n{FILES[0]};x;1;A\n{FILES[1]};y;0;B\n"
    with pytest.raises(DataError, match=r"'scan', 'diagnosis', 'male', 'site'.*`label_column"):
        read(text)
    with pytest.raises(DataError, match=r"'diagnosis'.*`label_column"):
        read(text, path_column="scan")
    columns = {"path_column": "scan", "label_column": "Diagnosis"}
    assert read(text, **columns) == (FILES[:2], ["x", "y"])
    assert read_labelled(tmp_path / "t.csv", **columns, group_column="site").groups == ["A", "B"]
    with pytest.raises(DataError, match=r"no column 'ward'.*'site'"):
        read(text, **columns, group_column="ward")


def test_one_hot_columns(read):
    rows = f"0,{FILES[0]},1.0,0.0\n1,{FILES[1]},0,1\n2,{FILES[2]},FALSE,TRUE\n"
    assert read(",file,à pois,rayé\n" + rows) == (FILES, LABELS)
    with_notes = "n,file,à pois,rayé\n" + rows
    with pytest.raises(DataError, match=r"row 3: .*several labels|`label_column"):
        read(with_notes)
    assert read(with_notes, label_column="à pois,rayé") == (FILES, LABELS)


@pytest.mark.parametrize(
    "text",
    [
        "path,cat,dog\n{0},1,0\n{1},1,1\n",
        "path,label\n{0},cat\n{1},cat;dog\n",
        'path,label\n{0},cat\n{1},"cat, dog"\n{2},dog\n',
        "path,label\n{0},['cat']\n{1},\"['cat', 'dog']\"\n",
        'image,label\n{0},cat\n{1},"{{""choices"":[""cat"",""dog""]}}"\n',
    ],
)
def test_several_labels_on_one_image_are_refused_by_name(text, read):
    with pytest.raises(DataError, match=r"row 3: .*0002.* several labels, \['cat', 'dog'\]"):
        read(text.format(*FILES))


@pytest.mark.parametrize("answer", ["choice", "animal"])
def test_label_studios_export(answer, read, tmp_path):
    addresses = [
        "/data/local-files/?d=img%2Fa%2F0001.jpg",
        "s3://bucket/a/deep/0002.ome.tif",
        *["/data/upload/3/9f3a02bc-my_cat_3.JPG"] * 2,
    ]
    rows = zip([*LABELS, "rayé"], addresses, strict=True)
    text = STUDIO.format(answer) + "".join(f"7,1,{c},2026,5,{a},2.5,2026\n" for c, a in rows)
    assert read(text, images=tmp_path / "img") == (FILES, LABELS)


@pytest.mark.parametrize(
    "second",
    [
        '\ufeff"Path","Label"\r\n{0},{1}\n',
        "label,note,path\n{1},-,{0}\n",
        "Labels, 2026\nfilename,class\n{0},{1}\n\x1a",
    ],
)
def test_two_exports_joined_into_one_file(second, read):
    first = "Labels, 2026\n" + "".join(PLAIN.splitlines(True)[:3])
    assert read(first + second.format(FILES[2], LABELS[2])) == (FILES, LABELS)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_takes_the_flag(encoding, read):
    with pytest.raises(DataError, match="`encoding"):
        read(PLAIN, stored_as=encoding)
    assert read(PLAIN, stored_as=encoding, encoding=encoding) == (FILES, LABELS)
    with pytest.raises(OptionError, match="unknown encoding"):
        read(PLAIN, encoding="zip")


def test_a_workbook_reads_as_it_is_shown(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the labels"])
    sheet = book.create_sheet("labels")
    for row in (["Study 4"], [], [None, "ID", "Class"], [None, 1, 7], [None, 2.0, 8.0]):
        sheet.append(row)
    sheet["C4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert read(None, "t.xlsx", images=tmp_path) == (FILES[:2], ["007", "8"])


@pytest.mark.filterwarnings("ignore:took")
def test_predicts_csv_is_a_label_table_in_any_folder(read, write_images, capsys, monkeypatch):
    root = write_images("=odd.png")
    monkeypatch.chdir(root)
    answers = [(FILES[0], "-ve", None), ("=odd.png", "@home", None), ("gone.png", None, "no file")]
    print_rows(({"path": p, "label": c, "confidence": 1, "error": e} for p, c, e in answers), "csv")
    text = capsys.readouterr().out
    assert "'=odd.png" in text
    mended = io.StringIO()
    csv.writer(mended, delimiter=";").writerows(csv.reader(io.StringIO(text)))
    expected = ([FILES[0], "=odd.png"], ["-ve", "@home"])
    with pytest.warns(BayesGateWarning, match="passed over 1 row"):
        assert read(text, "other/t.csv") == expected
        monkeypatch.chdir("/")
        assert read(mended.getvalue(), "results/t.csv") == expected


def test_a_table_saved_among_files_of_the_same_names(read, write_images, capsys, monkeypatch):
    monkeypatch.chdir(write_images(f"other/{FILES[0]}"))
    with pytest.raises(DataError, match=r"different files.*other'` or `images='\.'`"):
        read(f"path,label,confidence,error\n{FILES[0]},x,1,\n", "other/t.csv")
    assert read(None, "other/t.csv", images=".") == (FILES[:1], ["x"])
    print_rows([{"path": FILES[0], "label": "x", "guess": "y"}], "csv")
    monkeypatch.chdir("/")
    assert read(capsys.readouterr().out, "other/t.csv") == (FILES[:1], ["x"])


def test_no_start_is_chosen_by_a_majority(read, write_images, monkeypatch):
    monkeypatch.chdir(write_images(f"work/{FILES[0]}") / "work")
    with pytest.raises(DataError, match="different files from different folders"):
        read(PLAIN, "far/t.csv")
    assert read(PLAIN) == (FILES, LABELS)


@pytest.mark.parametrize("cell", ["b/0001.jpg", "test/0001", "my_cat_3.JPG"])
def test_a_missing_image_is_not_replaced_by_a_namesake(cell, read, write_images):
    folder = write_images("img/a/my cat (3).JPG") / "img/a"
    with pytest.raises(DataError, match="1 missing"):
        read(f"path,label\n{cell},x\n", images=folder)
    assert read("path,label\n/old/a/0001.jpg,x\n", images=folder) == (FILES[:1], ["x"])


def test_a_rows_own_start_counts_unless_it_is_gone(read, tmp_path):
    text = f"path,label,guess,relative_to\n{FILES[0]},x,y,{tmp_path}/"
    with pytest.raises(DataError, match="1 missing"):
        read(text + "img/b\n")
    assert read(text + "moved\n") == (FILES[:1], ["x"])


def test_a_message_names_the_keyword_that_its_caller_takes(read, tmp_path):
    read(PLAIN)
    with pytest.raises(DataError, match="`image_folder='gone'` is no folder"):
        list(iter_images(tmp_path / "t.csv", image_folder="gone"))
    with pytest.raises(DataError, match="`images='gone'` is no folder"):
        read(PLAIN, images="gone")


def test_rows_without_a_label_are_counted_when_skipped(read, tmp_path):
    read(PLAIN)
    (tmp_path / "t.csv").write_text(PLAIN.replace("à pois", ""), "utf-8")
    data = read_labelled(tmp_path / "t.csv", skip_unlabelled=True)
    assert (data.labels, data.unlabelled) == (LABELS[1:], 1)
    assert len(list(iter_images(tmp_path / "t.csv", exclude="*.jpg"))) == 1


def test_a_missing_file_does_not_move_the_start_of_the_paths(read, write_images):
    with pytest.warns(BayesGateWarning, match=r"took 'img/a/0001.jpg' for .*`images"):
        assert read(PLAIN, "test/t.csv") == (FILES, LABELS)
    write_images(*(f"test/{file}" for file in FILES[:2]))
    with pytest.raises(DataError, match=r"1 missing file.*row 4"):
        read(PLAIN, "test/t.csv")


def test_guesses_name_their_folder_if_any_path_is_relative(read, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path / "img")
    paths = [str(tmp_path / FILES[0]), FILES[1].removeprefix("img/")]
    print_rows(({"path": path, "label": "x", "guess": "y"} for path in paths), "csv")
    monkeypatch.chdir("/")
    assert read(capsys.readouterr().out, "other/t.csv") == (FILES[:2], ["x", "x"])


def test_a_one_hot_class_that_is_called_label(read, tmp_path):
    text = "image,barcode,label,logo\n{},1,0,0\n{},0,1,0\n{},0,0,1\n".format(*FILES)
    with pytest.warns(BayesGateWarning, match="`label_column='barcode,label,logo'`"):
        read(text)
    with pytest.warns(BayesGateWarning, match="`label_column='barcode,label,logo'`"):
        read_labelled(pd.read_csv(tmp_path / "t.csv"))
    assert read(text, label_column="barcode,label,logo")[1] == ["barcode", "label", "logo"]


def test_a_tables_encoding_is_not_that_of_an_archives_names(read, tmp_path):
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path / "img")
    found = read("id,label\n0001,x\n", stored_as="utf-16", encoding="utf-16", images=archive)
    assert found == (["set.zip/a/0001.jpg"], ["x"])


def test_compound_names_are_classes_if_the_user_says_so(read, write_images):
    names = ["apple|healthy", "apple|rot", "grape|healthy", "grape|rot"]
    write_images(*(f"{n}.png" for n in range(4)))
    text = "path,label\n" + "".join(f"{n}.png,{name}\n" for n, name in enumerate(names))
    with pytest.raises(DataError, match="`single_label=True`"):
        read(text)
    assert read(text, single_label=True)[1] == names


def test_a_tables_keywords_with_other_data(write_images, photo):
    folder = write_images(*FILES) / "img"
    frame = pd.DataFrame({"id": ["0001", "0002"], "slide": ["x", "y"]})
    assert read_labelled(frame, [0, 1], images=folder, group_column="slide").groups == ["x", "y"]
    assert read_labelled(["0001"], [0], images=folder).sources[0].path.endswith(FILES[0])
    with pytest.raises(OptionError, match="group_column"):
        read_labelled([photo, photo], [0, 1], group_column="slide")
    with pytest.warns(BayesGateWarning, match="ignored `group_column` .*`group_by"):
        read_labelled(folder, group_column="slide")


def test_a_tasks_id_is_not_its_image(read, write_images, tmp_path):
    write_images("img/1.png")
    text = "annotation_id,annotator,animal,id,photo\n9,1,cat,1,/data/upload/3/9f3a02bc-0001.jpg\n"
    assert read(text, images=tmp_path / "img") == (FILES[:1], ["cat"])
    with pytest.raises(DataError, match=r"'id' may number the rows.*`path_column='photo'`"):
        read(f"id,photo,label\n1,{FILES[0]},cat\n", images=tmp_path)
    by_id = read("id,url,label\n2,https://example.org/x.jpg,cat\n", images=tmp_path / "img")
    assert by_id == (FILES[1:2], ["cat"])


def test_an_imported_label_does_not_beat_label_studios_answer(read):
    text = f"annotation_id,annotator,animal,id,image,label\n9,1,cat,1,{FILES[0]},dog\n"
    text += f"10,1,dog,2,{FILES[1]},dog\n"
    with pytest.raises(DataError, match="'label' and 'animal' could both be the label"):
        read(text)
    assert read(text, label_column="animal")[1] == ["cat", "dog"]


@pytest.mark.parametrize("title", ["RelativePath", "Folder"])
def test_the_folder_in_a_column_of_its_own(title, read, write_images, tmp_path, monkeypatch):
    files = ["S1/C1/x.JPG", "S2/C1/x.JPG"]
    monkeypatch.chdir(write_images(*files))
    text = f"File,{title},label\nx.JPG,S1\\C1,fox\nx.JPG,S2\\C1,deer\n"
    assert read(text) == read(text, "far/t.csv", images=tmp_path) == (files, ["fox", "deer"])
    assert [source.path for source in read_labelled(pd.read_csv("t.csv")).sources] == files
    Path(files[0]).unlink()
    with pytest.raises(DataError, match="1 missing file"):
        read(text, images=tmp_path)


@pytest.mark.parametrize("header", ["", "path label\n", "path,label\n", "Study 4\nfile class\n"])
def test_a_list_with_spaces(header, read, tmp_path):
    text = header + "".join(f"{file}  {number}\r\n" for number, file in enumerate(FILES))
    assert read(text, "t.txt") == (FILES, ["0", "1", "2"])
    assert len(list(iter_images(tmp_path / "t.txt"))) == 3


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_list_without_a_header(delimiter, read):
    assert read(PLAIN.partition("\n")[2].replace(",", delimiter)) == (FILES, LABELS)


@pytest.mark.parametrize(
    ("rest", "cause", "header"),
    [
        ("\tcat\t0\t0\t9\t9", "boxes", "path\tlabel\tnote1\tnote2\tnote3\tnote4"),
        (",cat,2019", "3 cells", "path,label,note1"),
        (" cat 2019", "3 cells", "path label note1"),
    ],
)
def test_the_header_that_is_advised_works(rest, cause, header, read):
    names = ", ".join(header.replace(",", " ").split())
    with pytest.raises(DataError, match=f"{cause}.* the names {names}, with"):
        read(f"{FILES[2]}{rest}\n")
    assert read(f"{header}\n{FILES[2]}{rest}\n") == (FILES[2:], ["cat"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", "path label\n{} 10,10,40,40,0\n"),
        ("t.txt", "{} 10,10,40,40,0\n"),
        ("t.jsonl", '{{"file_name": "{}", "objects": {{"bbox": [[0, 0, 4, 4]]}}}}\n'),
    ],
)
def test_boxes_are_not_learned_as_whole_images(name, text, read):
    with pytest.raises(DataError, match="box"):
        read(text.format(FILES[0]), name)


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Study 4"], ["group", "path", "label"], ["p1", FILES[0], "x"]):
        book.active.append(row)
    book.active.append([None, FILES[1], "y"])
    book.active.append(["p2", FILES[2], None])
    for cells in ("A1:C1", "A3:A4", "C4:C5"):
        book.active.merge_cells(cells)
    return book


def test_merged_cells_hold_for_all_their_rows(book, read, tmp_path):
    book.active["D3"] = "=1+1"
    book.save(tmp_path / "t.xlsx")
    assert read(None, "t.xlsx") == (FILES, ["x", "y", "y"])
    assert read_labelled(tmp_path / "t.xlsx").groups == ["p1", "p1", "p2"]


@pytest.mark.parametrize(("cell", "cause"), [("=LEFT(B5,5)", "never stored"), ("#N/A", "error")])
def test_a_group_without_a_value_is_refused(cell, cause, book, read, tmp_path):
    book.active["A5"] = cell
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match=f"row 5: 'group' holds .*{cause}"):
        read(None, "t.xlsx")
