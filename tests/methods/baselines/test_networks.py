import numpy as np
import pytest

from bayesgate.methods.baselines.architectures import FromScratch
from bayesgate.methods.baselines.increment import shift_and_mirror
from bayesgate.methods.baselines.settings import BaselineOptions

pytestmark = pytest.mark.research


def test_resnet32_has_the_layers_of_its_paper():
    architecture = FromScratch(None, BaselineOptions(network="resnet32"))
    network = architecture.build(10, np.random.default_rng(0))
    kernels = [weight for weight in network.weights if weight.ndim > 1]
    assert len(kernels) == 32
    assert round(sum(np.prod(kernel.shape) for kernel in kernels) / 1e6, 2) == 0.46


def test_a_network_from_scratch_never_loads_the_backbone(stages, digits_8px):
    model = stages("icarl").before()
    model.predict(digits_8px.test(5)[0])
    assert "network" not in vars(model._state.learner.backbone)


def test_on_features_the_exemplars_are_features(small_baseline, digits_8px, knowledge_of):
    model = small_baseline("icarl", network="branch")
    model.learn(*digits_8px.task("first"))
    assert knowledge_of(model).shared["exemplars"].read()["values"].shape == (33, 512)
    assert digits_8px.accuracy(model, [5, 7]) > 0.85


def test_augmentation_shifts_by_up_to_an_eighth_and_mirrors_half():
    pixels = np.zeros((400, 16, 16, 3), np.uint8)
    pixels[:, 8, 4] = 255
    changed = shift_and_mirror(pixels, np.random.default_rng(0))
    _, rows, columns = np.nonzero(changed[..., 0])
    assert len(rows) == 400
    assert set(rows) == set(range(6, 11))
    assert set(columns) == {*range(2, 7), *range(9, 14)}
    assert 0.4 < np.mean(columns > 8) < 0.6
