"""Which rows are taken: not a model's own guesses, and not another split's."""

import pandas as pd
import pytest

from bayesgate.data.labelled import read_labelled
from bayesgate.errors import BayesGateWarning, DataError

pytestmark = pytest.mark.filterwarnings("error::bayesgate.errors.BayesGateWarning")

PREDICTED = """path,label,confidence,error,label_2,confidence_2,predicted
a.png,1,0.9,,2,0.1,1.0
b.png,2,0.6,,2,0.4,1
c.png,,,damaged,,,
"""


@pytest.fixture
def table(write_images, monkeypatch):
    monkeypatch.chdir(root := write_images(*(f"{name}.png" for name in "abcdef")))

    def write(text):
        (root / "t.csv").write_text(text, "utf-8")
        return "t.csv"

    return write


def names(data):
    return "".join(source.path[-5] for source in data.sources)


FORMS = [str, pd.read_csv, lambda path: pd.read_csv(path).to_dict("records")]


@pytest.mark.parametrize("form", FORMS)
def test_only_changed_rows_of_predict_are_taken(form, table):
    data = read_labelled(form(table(PREDICTED)), skip_guesses=True, skip_unlabelled=True)
    assert (names(data), data.guesses, data.unlabelled) == ("b", 1, 1)
    assert names(read_labelled(form("t.csv"), skip_unlabelled=True)) == "ab"
    unchanged = read_labelled(form(table(PREDICTED.replace("g,2", "g,1"))), skip_guesses=True)
    assert (len(unchanged), unchanged.guesses) == (0, 2)


@pytest.mark.parametrize("form", FORMS)
def test_guesses_that_cannot_be_told_from_corrections_are_refused(form, table):
    data = form(table("path,label,confidence,error\na.png,cat,0.9,\n"))
    with pytest.raises(DataError, match="`confirmed"):
        read_labelled(data, skip_guesses=True)
    assert read_labelled(data).labels == ["cat"]


def test_rows_of_a_review_that_decide_nothing_new(table):
    rows = ["a.png,x,,kept,x", "b.png,y,,kept,x", "c.png,x,y,labelled,x", "d.png,x,,skipped,"]
    data = read_labelled(table("\n".join(["path,label,guess,action,learned,time", *rows])))
    assert (data.confirming, data.origin) == ({0, 3}, "t.csv")
    part = data.subset([3, 1])
    assert (part.confirming, part.origin) == ({0}, "t.csv")


def column(title, cells, labels="xxyyxy"):
    rows = zip("abcdef", labels, cells.split(","), strict=True)
    return f"path,label,{title}\n" + "".join(f"{f}.png,{label},{c}\n" for f, label, c in rows)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("split", "train,test,train,train,test,train"),
        ("Usage", "Training,PublicTest,\uff54raining,Training,PrivateTest,Training"),
        ("part", "seg_train,seg_test,seg_train,seg_train,seg_test,seg_train"),
        ("group", "train,val,train,train,val,train"),
        ("set", ",test,,,test,"),
        ("is_test", "FALSE,TRUE,FALSE,FALSE,TRUE,FALSE"),
        ("is_valid", "no,yes,no,,yes,no"),
        ("is_training_image", "1,0,1.0,1,0,1"),
        ("test", "0,1,0,0,1,0"),
    ],
)
def test_each_command_takes_its_split_and_says_so(title, cells, form, table):
    data = form(table(column(title, cells)))
    for purpose, expected in (("train", "acdf"), ("test", "be")):
        with pytest.warns(BayesGateWarning, match=f"took the {len(expected)} row.*`split"):
            found = read_labelled(data, purpose=purpose)
        assert (names(found), found.groups) == (expected, None)
    assert names(read_labelled(data, purpose="train", split="all")) == "abcdef"
    assert names(read_labelled(data)) == "abcdef"


def test_split_chooses_otherwise(table):
    path = table(column("split", "train,val,test,extra,train,test", ["x", "y", "", "x", "y", ""]))
    with pytest.warns(BayesGateWarning, match="left out the 5"):
        assert names(read_labelled(path, purpose="validation")) == "b"
    assert names(read_labelled(path, purpose="train", split="Train,validation")) == "abe"
    parts = read_labelled(path, skip_unlabelled=True).by_split()
    assert {name: names(part) for name, part in parts.items()} == {
        "train": "ae",
        "val": "b",
        "extra": "d",
    }
    assert names(read_labelled(table(column("fold", "0,1,2,0,1,2")), split=1)) == "be"
    assert names(read_labelled("t.csv", purpose="train")) == "abcdef"


@pytest.mark.parametrize(
    ("title", "cells", "keywords", "message"),
    [
        ("split", "0,0,1,1,2,2", {}, "no train split; choose among '0', '1', '2' with `split"),
        ("split", "test,test,test,test,test,test", {}, "no train split"),
        ("split", "train,,test,train,train,train", {}, "no split for 1 row.*train,unmarked"),
        ("is_test", "0,0,0,1,1,1", {"purpose": "validation"}, "no validation split"),
        ("note", "a,b,c,d,e,f", {"split": "test"}, "marks no splits"),
    ],
)
def test_splits_that_would_have_to_be_guessed(title, cells, keywords, message, table):
    with pytest.raises(DataError, match=message):
        read_labelled(table(column(title, cells)), **{"purpose": "train", **keywords})


def test_one_hot_columns_beside_a_split_and_a_column_for_no_label(table):
    rows = "a.png,0,1,0,0\nb.png,0,0,1,0\nc.png,1,0,0,0\nd.png,0,1,0,1\n"
    with pytest.warns(BayesGateWarning) as said:
        data = read_labelled(
            table("filename, Unlabeled, bus, train, is_test\n" + rows), purpose="train"
        )
    assert (data.labels, data.unlabelled, len(said)) == (["bus", "train"], 1, 2)


def test_a_label_that_says_there_is_none(table):
    path = table("path,label\na.png,cat\nb.png,no_label\n")
    with pytest.raises(DataError, match=r"row 3: 'no_label' .*`label_column='label'`"):
        read_labelled(path)
    assert read_labelled(path, label_column="label").labels == ["cat", "no_label"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("choice", "x,x,y,y,y,y"),
        ("label2", ",,,blurred,,"),
        ("Corrected label", ",y,,,,"),
        ("class", "y,y,x,x,y,x"),
        ("category", "in,out,in,out,in,out"),
    ],
)
def test_two_label_columns_that_disagree(title, cells, form, table):
    data = form(table(column(title, cells)))
    with pytest.raises(DataError, match=f"'label' and '{title}' could both .*`label_column"):
        read_labelled(data)
    assert read_labelled(data, label_column="label").labels == list("xxyyxy")


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("choice", "X,x,y,,x,y"),
        ("class", "0,0,1,1,0,1"),
        ("category", "pet,pet,pet,pet,pet,pet"),
        ("label2", ",,,,,"),
        ("old_label", "y,y,y,y,y,y"),
        ("vehicle", "train,bus,train,bus,bus,bus"),
    ],
)
def test_columns_that_do_not_contradict_the_label(title, cells, table):
    assert read_labelled(table(column(title, cells)), purpose="train").labels == list("xxyyxy")


@pytest.mark.parametrize("form", FORMS)
def test_answers_to_different_questions_are_different_classes(form, table):
    data = form(table("path,trees,cars,train\na.png,1,0,0\nb.png,0,1.0,1\n"))
    trees = read_labelled(data, label_column="trees", purpose="train").labels
    cars = read_labelled(data, label_column="cars", purpose="train", known=trees).labels
    assert (trees, cars) == (["trees", "not trees"], ["not cars", "cars"])
    with pytest.raises(DataError, match="may come from another column than 'cars'; rename"):
        read_labelled(data, label_column="cars", purpose="train", known=["0", "1"])
    old = read_labelled(data, label_column="trees", purpose="test", known=["0", "1"])
    assert list(map(str, old.labels)) == ["1", "0"]


def test_a_stray_value_among_answers_is_no_class(table):
    path = table("path,trees,cars\na.png,1,0\nb.png,\uff10,1\nc.png,n/a,1\n")
    with pytest.raises(DataError, match="row 4: 'trees' holds 'n/a'"):
        read_labelled(path, label_column="trees")
    path = table("path,grade,blurred\na.png,1,0\nb.png,0,1\nc.png,2,1\n")
    assert read_labelled(path, label_column="grade").labels == ["1", "0", "2"]


def test_a_lone_yes_no_column_keeps_its_values(table):
    data = read_labelled(table("path,trees\na.png,1\nb.png,0\n"), label_column="trees")
    assert (data.labels, data.yes_no_column) == (["1", "0"], "trees")
    later = read_labelled("t.csv", label_column="trees", known=["trees", "not trees"])
    assert later.labels == ["trees", "not trees"]


@pytest.mark.parametrize("form", FORMS)
def test_groups_that_were_merged_cells(form, table):
    with pytest.raises(DataError, match=r"group is missing.*merged cells"):
        read_labelled(form(table(column("group", "p1,,,p2,,"))))
