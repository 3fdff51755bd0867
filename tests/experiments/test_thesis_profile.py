"""The thesis's own set-ups on their real weights, shrunk to a few small images."""

import numpy as np
import pytest

import bayesgate
from bayesgate.model.classifier import handle_of
from experiments.config import Execution, load_config
from experiments.folders import CONFIGS
from experiments.orchestrator import run_experiment


@pytest.mark.research
def test_the_thesis_profile_runs_end_to_end(write_digits, tmp_path):
    """AutBay has all that is particular to the profile; each whole network takes seconds."""
    data = write_digits(tmp_path / "digits", range(2), train=2, test=1)
    reference = write_digits(tmp_path / "others", range(5, 9), train=2, test=1)
    tiny = {"data": str(data), "tasks": 1, "class_orders": 1993, "image_size": 32}
    config = load_config(CONFIGS / "cifar100.yaml", "thesis", tiny).only(["AutBay"])
    config.methods[0] = config.methods[0].model_copy(
        update={"gate_statistics_from": str(reference)}
    )
    config.methods[0].options.update(epochs=1, views=0, samples=2)

    ((title, results),) = run_experiment(config, Execution(tmp_path))

    assert title == "cifar100-1tasks-thesis"
    assert results.provenance.endswith("vgg16.tv_in1k at 32 px, timm/vgg16.tv_in1k-early at 32 px")
    assert results.final()[["accuracy", "ece"]].notna().all(axis=None)
    (folder,) = tmp_path.glob("runs/autbay-*/model")
    model = bayesgate.load(folder)
    assert model.info()["options"]["uncertainty"] == "top-class"
    assert model.info()["options"]["bayesian_penalty"] == 0.001
    assert model.info()["tasks"][0]["details"]["shared_layers"] == 0
    state = handle_of(model).state
    images = state.images(list(state.sources(reference / "train")), None)
    features = images.features(state.learner.gate_backbone)
    stored = state.knowledge.shared["gate-statistics"].read()
    np.testing.assert_allclose(stored["mean"], features.mean(axis=0), atol=1e-4)


@pytest.mark.parametrize("name", ["cifar100", "domains", "resolution"])
def test_the_cpu_profile_swaps_nothing_of_the_thesis(name):
    cpu, thesis = (load_config(CONFIGS / f"{name}.yaml", p).methods for p in ("cpu", "thesis"))
    cut_down = {"epochs", "views", "validation", "threshold_images"}
    for small, whole in zip(cpu, thesis, strict=True):
        free = {"shared_layers": True, "gate_statistics_from": True, "options": cut_down}
        assert small.model_dump(exclude=free) == whole.model_dump(exclude=free)
        assert bool(small.gate_statistics_from) == bool(whole.gate_backbone)
