"""What keeps a long experiment affordable."""

import logging

import pytest

from bayesgate.features.cache import FeatureCache
from experiments.config import Execution, load_config
from experiments.orchestrator import run_experiment


@pytest.fixture
def run(config_file, toy_backbone, tmp_path):
    def finished(**keys):
        path = config_file(backbone=str(toy_backbone), image_size=16, tasks=6, **keys)
        ((_, results),) = run_experiment(load_config(path, "full"), Execution(tmp_path))
        return results

    return finished


def test_fewer_tests_give_the_same_accuracy_and_no_figure_that_needs_them_all(run):
    every, few = (run(**keys).metrics.set_index("tasks_learned") for keys in ({}, {"tests": 2}))
    assert list(few.index) == [1, 3, 6]
    assert few["accuracy"].equals(every["accuracy"][few.index])
    assert few.loc[6, ["average_accuracy", "forgetting"]].isna().all()


def test_features_that_outgrow_the_cache_stay_out_of_it(run, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("BAYESGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("BAYESGATE_CACHE_SIZE", "2kB")
    with caplog.at_level(logging.INFO, "experiments"):
        assert set(run(tests=1).metrics["cache"]) == {"unused"}
    assert not FeatureCache.from_environment().file.exists()
    assert "would outgrow BAYESGATE_CACHE_SIZE" in caplog.text
    assert caplog.messages[0].startswith("devices: ")
