"""The thesis's own set-up, shrunk, on a VGG16 whose weights the test writes."""

from pathlib import Path

import keras
import pytest

import bayesgate
import experiments
from experiments.config import Execution, load_config
from experiments.orchestrator import run_experiment

pytestmark = pytest.mark.research

CONFIG = Path(experiments.__file__).parent / "configs" / "cifar100.yaml"


def test_the_thesis_profile_runs_end_to_end(write_digits, tmp_path):
    """AutBay has all that is particular to the profile; each whole network takes seconds."""
    weights = str(tmp_path / "vgg16.weights.h5")
    keras.utils.set_random_seed(0)
    keras.applications.VGG16(include_top=False, weights=None).save_weights(weights)
    data = write_digits(tmp_path / "digits", range(2), train=2, test=1)
    tiny = {"data": str(data), "tasks": 1, "class_orders": 1993, "image_size": 32}
    config = load_config(CONFIG, "thesis", tiny).only(["AutBay"])
    config = config.with_weights({"vgg16": weights, "vgg16-early": weights})
    config.methods[0].options.update(epochs=1, views=0, samples=2)

    ((title, results),) = run_experiment(config, Execution(tmp_path))

    assert title == "cifar100-1tasks-thesis"
    assert results.provenance.endswith("vgg16 at 32 px, vgg16-early at 32 px")
    assert results.final()[["accuracy", "ece"]].notna().all(axis=None)
    (folder,) = tmp_path.glob("runs/autbay-*/model")
    info = bayesgate.load(folder).info()
    assert info["options"]["uncertainty"] == "top-class"
    assert info["tasks"][0]["details"]["shared_layers"] == 0
