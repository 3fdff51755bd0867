import csv
import io
import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from bayesgate.cli.main import main

SMALL = ["--backbone", "resnet18", "--image-size", "32"]


def run(*arguments, code=0, **keywords):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **keywords)
    assert result.exit_code == code, result.stderr
    return result


def task_names(model):
    return [
        task["name"] for task in json.loads(run("info", model, "--format", "json").stdout)["tasks"]
    ]


@pytest.fixture
def model(real_digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real_digits.write(tmp_path / "low" / "train", [0, 1], 20)
    real_digits.write(tmp_path / "high", [3, 4], 20)
    real_digits.write(tmp_path / "test", [0, 1, 3, 4], 5, start=20)
    run("learn", "model", "low/train", *SMALL)
    return "model"


def test_the_main_job(model):
    assert "Held-out accuracy" in run("learn", model, "high").stdout
    about = json.loads(run("info", model, "--format", "json").stdout)
    assert (about["format_version"], about["method"], about["backbone"]) == (
        3,
        "bayesgate",
        "resnet18",
    )
    assert [(t["name"], t["classes"], t["images"]) for t in about["tasks"]] == [
        ("low", ["digit-0", "digit-1"], 40),
        ("high", ["digit-3", "digit-4"], 40),
    ]
    assert about["tasks"][0]["data_digest"][:12] in run("info", model).stdout

    result = json.loads(run("evaluate", model, "test", "--format", "json").stdout)
    assert result["images"] == 20
    assert result["task_accuracy"] >= result["accuracy"] > 0.8
    assert 0 <= result["ece"] < 0.2
    assert f"{result['accuracy']:.3f}" in run("evaluate", model, "test").stdout

    run("forget", model, "low")
    assert task_names(model) == ["high"]


def test_every_format_gives_the_same_rows(model):
    def predict(style, *more):
        return run("predict", model, "test", "--format", style, *more).stdout

    rows = json.loads(predict("json"))
    assert [json.loads(line) for line in predict("jsonl").splitlines()] == rows
    assert list(csv.DictReader(io.StringIO(predict("csv")))) == [
        {key: "" if value is None else str(value) for key, value in row.items()}
        | {"predicted": row["label"]}
        for row in rows
    ]
    assert [line.split()[:2] for line in predict("table").splitlines()[2:]] == [
        [row["path"], row["label"]] for row in rows
    ]
    assert json.loads(predict("json", "--report", "page.html")) == rows


def test_paths_stream_from_standard_input(model):
    paths = ["test/digit-1/005.png", "test/digit-0/000.png"]
    result = run(
        "predict", model, "--paths-from", "-", "--format", "jsonl", input="\r\n".join(paths)
    )
    assert [json.loads(line)["path"] for line in result.stdout.splitlines()] == paths


def test_an_unreadable_image_exits_3_and_the_rest_are_answered(model, tmp_path):
    (tmp_path / "test" / "digit-0" / "bad.jpg").write_text("not a picture")
    rows = json.loads(run("predict", model, "test/digit-0", "--format", "json", code=3).stdout)
    assert [row["label"] is None for row in rows] == [row["error"] is not None for row in rows]
    assert [row["path"] for row in rows if row["error"]] == ["test/digit-0/bad.jpg"]
    assert "bad.jpg" in run("evaluate", model, "test", code=3).stderr
    assert "bad.jpg" in run("learn", "new", "test", *SMALL, code=1).stderr
    assert not (tmp_path / "new").exists()


def test_merge(model):
    run("learn", "site", "high", *SMALL)
    run("merge", "both", model, "site")
    assert task_names("both") == ["low", "high"]
    assert "already a model" in run("merge", "both", model, "site", code=1).stderr
    run("merge", "site", model, "site")
    assert task_names("site") == ["high", "low"]


@pytest.mark.posix("file names")
def test_names_stay_text(model, real_digits, tmp_path):
    folder = real_digits.write(tmp_path / "odd", [7, 8])
    (folder / "digit-7").rename(folder / "=1+1")
    (folder / "digit-8").rename(folder / "[red]<b>\x1b[2J")
    assert "\x1b" not in run("learn", model, folder, "--task", "@task", color=True).stdout
    rows = list(csv.DictReader(io.StringIO(run("predict", model, "odd", "--format", "csv").stdout)))
    assert (rows[0]["label"], rows[0]["task"]) == ("'=1+1", "'@task")
    for command in (["predict", model, "odd"], ["info", model]):
        assert r"[red]<b>\x1b[2J" in run(*command, color=True).stdout


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["learn", "model", "high", "--backbone", "resnet50"], 1, "backbone is resnet18"),
        (["learn", "model", "high", "--method", "autexp"], 1, "method is bayesgate"),
        (["learn", "model", "high", "--image-size", "64"], 1, "image size is 32"),
        (["learn", "model", "high", "--set", "views=9"], 1, "made with views="),
        (["learn", "model", "high", "--shared-layers", "21"], 2, "from 0 to 20"),
        (["learn", "model", "low/train"], 1, "--replace"),
        (["learn", "model", "absent"], 1, "no such file or folder"),
        (["learn", "test", "high"], 1, "not a model"),
        (["learn", "new", "high", "--set", "colour=1"], 2, "unknown option 'colour'"),
        (["predict", "absent", "test"], 1, "no model at absent"),
        (["forget", "model", "high"], 1, "no task named 'high'"),
    ],
)
def test_an_expected_failure_is_one_line(model, arguments, code, message):
    result = run(*arguments, code=code)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert message in line


def test_help_and_info_import_nothing_slow(model):
    script = (
        "import sys; from bayesgate.cli.main import main\n"
        "for arguments in (['--help'], ['info', 'model']): main(arguments, standalone_mode=False)\n"
        "assert not {'keras', 'tensorflow', 'pandas', 'sklearn', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_real_run_prints_no_tensorflow_noise(real_digits, toy_backbone, tmp_path):
    data = real_digits.write(tmp_path / "digits", [0, 1])
    command = [sys.executable, "-m", "bayesgate", "learn", tmp_path / "model", data, "--no-cache"]
    clean = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    flags = ["--backbone", toy_backbone, "--image-size", "16"]
    result = subprocess.run([*command, *flags], capture_output=True, text=True, env=clean)
    noise = [line for line in result.stderr.splitlines() if line.strip() and "image" not in line]
    assert (result.returncode, noise) == (0, [])  # progress bars count images


def test_fast_is_chosen_once_for_a_model(model):
    assert "without --fast" in run("learn", model, "high", "--fast", code=1).stderr
    run("learn", "quick", "low/train", "--fast", "--image-size", 56)
    run("learn", "quick", "high", "--backbone", "dinov2-small")
    assert "int8" in run("info", "quick").stdout
    assert task_names("quick") == ["low", "high"]


@pytest.mark.parametrize("command", ["learn", "predict"])
def test_help_begins_with_what_one_folder_of_photos_needs(command):
    first, others = run(command, "--help").stdout.split("Options:")[1].split("\n\n", 1)
    assert "--format" in first
    for flag in ("--tiles", "--path-column", "--channels", "--set"):
        assert flag in others and flag not in first
