"""Whole experiments through the command line, on real digits and ResNet-18."""

import re
from pathlib import Path

import filelock
import pandas as pd
import pytest
from click.testing import CliRunner
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorflow import make_ndarray

import bayesgate
from experiments import figures
from experiments.__main__ import main
from experiments.record import Record
from experiments.tables import Results

DOCS = Path(__file__).parents[2] / "docs" / "developing" / "adding-a-method.md"
SCORES = ["accuracy", "gate_accuracy", "accuracy_given_task", "forgetting", "ece"]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(figures, "standard_figures", lambda results: {})  # slow; tested apart


@pytest.fixture
def learned(monkeypatch):
    """The names of the tasks that any classifier has learned."""
    names, learn = [], bayesgate.Classifier.learn

    def spy(self, data, **keywords):
        names.append(keywords["task"])
        return learn(self, data, **keywords)

    monkeypatch.setattr(bayesgate.Classifier, "learn", spy)
    return names


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["run", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_comparison_over_orders_and_task_counts(config_file, digit_folder, caplog, monkeypatch):
    monkeypatch.setenv("BAYESGATE_CACHE", "empty-cache")
    methods = ["bayesgate", {"method": "linear-probe", "at_once": True}]
    printed = run(config_file(tasks=[2, 3], class_orders=[1, 2], methods=methods)).stdout
    two, three = (Results.read(f"runs/trial-{count}tasks-full") for count in (2, 3))

    direct = bayesgate.Classifier(backbone="resnet18", image_size=32)
    direct.learn(digit_folder / "train")
    answers = direct.predict(digit_folder / "test")
    accuracy = (answers["label"] == [Path(path).parent.name for path in answers["path"]]).mean()
    for results in (two, three):
        final = results.final().set_index("method")["accuracy"]
        assert list(final["bayesgate"]) == pytest.approx([accuracy] * 2, abs=1e-5)
        assert final["linear-probe"] > 0.6
        assert results.markdown() in printed
    assert list(two.metrics["cache"][:4]) == ["cold", "cold", "warm", "warm"]
    assert set(three.metrics["cache"]) == {"warm"}
    assert len(list(Path("runs/runs").glob("linear-probe-*/model"))) == 1
    assert "90 of 90 images are not cached yet" in caplog.text
    assert "left" in caplog.text
    first, second, _ = three.about["runs"]
    assert first["setup"]["tasks"] != second["setup"]["tasks"]
    assert {"keras", "tensorflow"} <= set(first["environment"]["versions"])


@pytest.mark.parametrize(
    ("owner", "step", "fatal_call", "relearned"),
    [
        (bayesgate.Classifier, "save", 1, ["task 1", "task 2", "task 3"]),
        (bayesgate.Classifier, "save", 2, ["task 2", "task 3"]),
        (Record, "write", 4, ["task 3"]),  # the second task is saved, but not yet tested
    ],
)
def test_an_interrupted_run_resumes_to_the_same_results(
    config_file, learned, monkeypatch, owner, step, fatal_call, relearned
):
    calls, original = [], getattr(owner, step)

    def interrupt(*arguments):
        calls.append(step)
        if len(calls) == fatal_call:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, step, interrupt)
    run(config_file(), status=1)
    learned.clear()
    run(config_file())
    assert learned == relearned
    run(config_file(), "--out", "unbroken")
    resumed, unbroken = (Results.read(f"{out}/trial-3tasks-full") for out in ("runs", "unbroken"))
    pd.testing.assert_frame_equal(resumed.metrics[SCORES], unbroken.metrics[SCORES], atol=1e-4)


def test_finished_work_is_reused_only_for_the_same_settings(config_file, learned):
    path = config_file(tasks=1)
    totals = []
    for flags in ([], [], ["--set", "seeds=1"], ["--set", "train_per_class=9"], ["--fresh"]):
        run(path, *flags)
        totals.append(len(learned))
    assert totals == [1, 1, 2, 3, 4]


def test_a_run_that_is_under_way_elsewhere_is_left_alone(config_file):
    run(config_file(tasks=1))
    (record,) = Path("runs/runs").glob("*/record.json")
    with filelock.FileLock(f"{record.parent}.lock"):
        assert "under way" in run(config_file(tasks=1), "--fresh", status=1).stderr
    assert record.exists()


def test_tensorboard_shows_the_table_s_accuracy(config_file):
    run(config_file(), "--tensorboard")
    (folder,) = Path("runs/runs").glob("*/tensorboard")
    events = EventAccumulator(str(folder)).Reload().Tensors("accuracy")
    logged = {event.step: float(make_ndarray(event.tensor_proto)) for event in events}
    table = Results.read("runs/trial-3tasks-full").metrics.set_index("tasks_learned")
    assert logged == pytest.approx(table["accuracy"].to_dict(), abs=1e-5)


def test_the_documented_method_runs_on_the_documented_folders(write_digits, tmp_path, monkeypatch):
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", DOCS.read_text(), re.DOTALL):
        Path(name).write_text(text)
    write_digits(Path("my-images"), range(4), train=10, test=5)
    monkeypatch.syspath_prepend(tmp_path)
    run("mine.yaml", "--import", "nearest_mean")
    mine = Results.read("runs/mine-2tasks-full").final().query("method == 'mine'")
    assert list(mine["accuracy"] > 0.6) == [True, True]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "methods=[bayesgate, guess]"], "guess"),
        (["--set", "methods=[bayesgate, {method: autexp, options: {epoch: 1}}]"], "'epoch'"),
        (["--set", "data=nowhere"], "nowhere"),
        (["--set", "tasks=[2, 7]"], "too few for 7 tasks"),
        (["--only", "other"], "no method labelled 'other'"),
        (["--import", "absent_module"], "cannot import 'absent_module'"),
        (["--profile", "thesis"], "no profile 'thesis'"),
    ],
)
def test_a_mistake_is_one_line_before_anything_is_learned(config_file, learned, flags, cause):
    (line,) = run(config_file(), *flags, status=1).stderr.splitlines()
    assert cause in line
    assert not learned
