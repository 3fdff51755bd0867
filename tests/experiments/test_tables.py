"""Metrics against arithmetic done on paper."""

import numpy as np
import pandas as pd
import pytest

from experiments import figures
from experiments.config import load_config
from experiments.record import Evaluation, Record, Setup, Training
from experiments.tables import Results
from experiments.timing import Seconds

IMAGES = [10, 10, 20]
CORRECT = [[8], [9, 10], [5, 6, 19]]


def record(entry, seed, correct):
    """Three tasks. Without `correct`, of a method that needs the task's name."""
    seconds = Seconds(wall=10, cpu=2)
    cost = {"seconds": seconds, "feature_seconds": Seconds(), "cache": "warm"}
    tasks = {"a": [0], "b": [1], "c": [2]}
    return Record(
        setup=Setup(
            entry=entry, backbones={}, seed=seed, class_order=None, tasks=tasks, data_digest=""
        ),
        environment={},
        needs_task_name=correct is None,
        training=[
            Training(**cost, model_bytes=n * 10**6, details={"stored_images": n * 7})
            for n in (1, 2, 3)
        ],
        evaluations=[
            Evaluation(
                images=IMAGES[:n],
                correct_given_task=[9] * n,
                correct=correct and correct[n - 1],
                right_task=correct and 10 * n,
                seconds=seconds,
            )
            for n in (1, 2, 3)
        ],
    )


@pytest.fixture
def results(config_file):
    config = load_config(config_file(methods=["free", "told"]), "full")
    free, told = config.methods
    other_seed = [*CORRECT[:2], [5, 6, 11]]
    records = [record(free, 0, CORRECT), record(free, 1, other_seed), record(told, 0, None)]
    return Results.of(config, records)


def test_metrics_after_the_last_task(results):
    expected = {
        "accuracy": 30 / 40,
        "average_accuracy": (0.8 + 0.95 + 0.75) / 3,
        "gate_accuracy": 30 / 40,
        "accuracy_given_task": 27 / 40,
        "forgetting": ((0.9 - 0.5) + (1.0 - 0.6)) / 2,
        "training_seconds": 6,
        "inference_ms": 50,
        "stored_images": 21,
    }
    assert results.final().iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_the_matrix_has_each_task_after_each_later_one(results):
    run = results.matrix.query("method == 'free' and seed == 0")
    cells = run.pivot_table("accuracy", "tasks_learned", "task")
    np.testing.assert_allclose(cells, [[0.8, np.nan, np.nan], [0.9, 1, np.nan], [0.5, 0.6, 0.95]])


def test_the_summary_shows_deviation_clock_and_who_is_told_the_task(results):
    heading, _, free, told = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in results.markdown().splitlines()[:4]
    )
    free, told = dict(zip(heading, free, strict=True)), dict(zip(heading, told, strict=True))
    assert free["final accuracy, %"] == "65.0 ± 14.1"
    assert (told["method"], told["final accuracy, %"]) == ("told †", "")
    assert (told["task given, %"], told["training, process CPU s"]) == ("67.5", "6.0")


def test_tables_come_back_from_disk_as_they_were(results, tmp_path):
    results.write(tmp_path)
    again = Results.read(tmp_path)
    pd.testing.assert_frame_equal(again.metrics, results.metrics, atol=1e-5)
    assert again.markdown() == results.markdown()


def test_figures_show_the_mean_over_seeds(results, tmp_path):
    drawn = figures.standard_figures(results)
    curve = drawn["accuracy"].axes[1].lines[0].get_xydata()
    np.testing.assert_allclose(curve, [[1, 0.8], [2, 0.95], [3, 0.65]])
    titles = [axis.get_title() for axis in drawn["matrix"].axes[:2]]
    assert titles == ["free: accuracy", "told: accuracy with the task given"]
    figures.save(drawn, tmp_path)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"accuracy", "inference", "matrix"}
