"""`predict` into a file that it can resume."""

import csv
import io
import itertools
import json
import os
import shutil

import pandas as pd
import pytest

import bayesgate
from bayesgate.model.predict.output import file as output_file


@pytest.fixture
def pool(taught, tmp_path):
    folder = shutil.copytree(taught / "pool", tmp_path / "pool")
    (folder / "=broken.png").write_text("no image")
    return folder


@pytest.fixture(autouse=True)
def a_step_a_row(monkeypatch):
    monkeypatch.setattr(output_file, "_SECONDS_A_STEP", 0)
    monkeypatch.setattr(os, "fsync", lambda _: None)


def interrupted(model, pool, output, rows):
    """As a kill leaves it: both files end in half a line."""
    stream = bayesgate.predict_iter(model, pool, output=output)
    assert len(list(itertools.islice(stream, rows))) == rows
    stream.close()
    for file in output.parent.glob(f"*{output.name}*"):
        if file.suffix != ".lock":
            file.write_bytes(file.read_bytes() + b'{"torn')


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_three_interruptions_give_the_rows_of_one_run(taught, pool, tmp_path, ending):
    whole, parts = (tmp_path / name / f"rows.{ending}" for name in ("whole", "parts"))
    table = bayesgate.predict(taught / "model", pool, output=whole)
    for rows in (1, 40, 7):
        interrupted(taught / "model", pool, parts, rows)
    assert len(bayesgate.predict(taught / "model", pool, output=parts)) == len(table) - 48
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    read = readers.get(ending, lambda file: pd.read_json(file, lines=True))
    pd.testing.assert_frame_equal(read(parts), read(whole), atol=1e-5)
    assert list(read(parts)["path"]) == list(table["path"])
    assert read(parts)["error"].count() == 1


def test_the_command_writes_what_it_would_print_and_remembers_failures(taught, pool, run, tmp_path):
    line = "predict", taught / "model", pool, pool / "=broken.png", "--top-k", 2
    printed = run(*line, "--format", "csv", code=3).stdout
    for _ in range(2):
        result = run(*line, "--output", tmp_path / "rows.csv", code=3)
        assert "2 of 98 images could not be read" in result.stderr
        written, shown = io.StringIO((tmp_path / "rows.csv").read_text()), io.StringIO(printed)
        if os.name == "posix":
            assert list(csv.reader(written)) == list(csv.reader(shown))
        else:  # whose BLAS rounds a last digit by the size of the batch
            pd.testing.assert_frame_equal(pd.read_csv(written), pd.read_csv(shown), rtol=1e-9)
    assert "Wrote 0 rows" in result.stderr


def test_new_images_are_added_and_a_removed_file_is_begun_again(taught, pool, tmp_path):
    output = tmp_path / "rows.jsonl"
    first = bayesgate.predict(taught / "model", pool, output=output)
    shutil.copy(first["path"].iloc[-1], pool / "0 new.png")
    assert len(bayesgate.predict(taught / "model", pool, output=output)) == 1
    assert json.loads(output.read_text().splitlines()[-1])["path"].endswith("0 new.png")
    output.unlink()
    assert len(bayesgate.predict(taught / "model", pool, output=output)) == len(first) + 1


@pytest.mark.parametrize("edit", [lambda t: t.replace("flower", "rose", 1), lambda t: t + "a,b\n"])
def test_a_file_that_was_edited_is_kept(taught, pool, tmp_path, edit):
    bayesgate.predict(taught / "model", pool, output=(output := tmp_path / "rows.csv"))
    output.write_bytes(edited := edit(output.read_bytes().decode()).encode())
    with pytest.raises(bayesgate.BayesGateError, match="has been changed since"):
        bayesgate.predict(taught / "model", pool, output=output)
    assert output.read_bytes() == edited


def test_only_the_same_command_goes_on(taught, pool, tmp_path):
    model, output = bayesgate.load(taught / "model"), tmp_path / "rows.csv"
    (tmp_path / "labels.csv").write_text("path,label\n")
    with pytest.raises(bayesgate.BayesGateError, match="it exists, so it is kept"):
        model.predict(pool, output=tmp_path / "labels.csv")
    with pytest.raises(bayesgate.OptionError, match="needs all the rows of one run"):
        model.predict(pool, output=output, priors="estimate")
    running = model.predict_iter(pool, output=output)
    next(running)
    with pytest.raises(bayesgate.BayesGateError, match="another run is writing"):
        model.predict(pool, output=output)
    running.close()
    with pytest.raises(bayesgate.BayesGateError, match="another model, input or option"):
        model.predict(pool, output=output, top_k=2)
    model.rename("flower", "rose")
    with pytest.raises(bayesgate.BayesGateError, match="another model, input or option"):
        model.predict(pool, output=output)


def test_other_priors_are_another_command(taught, pool, tmp_path):
    classes = (model := bayesgate.load(taught / "model")).classes_
    shares = pd.DataFrame({"class": classes, "share": range(1, len(classes) + 1)})
    model.predict(pool, priors=shares, only=classes, output=tmp_path / "a.csv")
    shares.to_csv(table := tmp_path / "priors.csv", index=False)
    assert model.predict(pool, priors=table, output=tmp_path / "a.csv", only=classes).empty
    shares.assign(share=1).to_csv(table, index=False)
    with pytest.raises(bayesgate.BayesGateError, match="another model, input or option"):
        model.predict(pool, priors=table, output=tmp_path / "a.csv", only=classes)
