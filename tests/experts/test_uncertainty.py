import numpy as np
import pytest
from scipy.special import softmax

import bayesgate
from bayesgate.experts.options import BayesianOptions
from bayesgate.experts.randomness import Dropout, task_seed
from bayesgate.experts.uncertainty import Opinions


@pytest.fixture
def samples():
    """(images, T, classes)"""
    return softmax(2 * np.random.default_rng(0).normal(size=(6, 100, 4)), axis=-1).astype("float32")


def test_traces_equal_those_of_the_matrices_of_equation_4_8(samples):
    opinions = Opinions.of(samples)
    for image, draws in enumerate(samples.astype("float64")):
        mean = draws.mean(axis=0)
        aleatoric = np.mean([np.diag(p) - np.outer(p, p) for p in draws], axis=0)
        epistemic = np.mean([np.outer(p - mean, p - mean) for p in draws], axis=0)
        matrices = {"aleatoric": aleatoric, "epistemic": epistemic, "total": aleatoric + epistemic}
        for measure, matrix in matrices.items():
            found = float(opinions.uncertainty(measure)[image])
            assert found == pytest.approx(np.trace(matrix), abs=1e-6)
        np.testing.assert_allclose(opinions.probabilities[image], mean, atol=1e-6)


def test_the_top_class_figure_is_p_times_one_minus_p(samples):
    top = samples.mean(axis=1).max(axis=1)
    found = Opinions.of(samples).uncertainty("top-class")
    np.testing.assert_allclose(found, top * (1 - top), atol=1e-6)


def test_only_the_top_class_figure_rates_a_clueless_network_as_certain():
    clueless, fairly_sure = np.full(50, 0.02), np.r_[0.9, 0.1, np.zeros(48)]
    opinions = Opinions.of(np.array([[clueless], [fairly_sure]], "float32"))
    assert np.argmin(opinions.uncertainty("total")) == 1
    assert np.argmin(opinions.uncertainty("top-class")) == 0


def test_masks_drop_at_each_part_s_rate_and_keep_the_mean():
    masks = Dropout(branch_rate=0.1, head_rate=0.5, samples=100, seed=0).masks(300, 200)
    assert (masks[:, :300] == 0).mean() == pytest.approx(0.1, abs=0.01)
    assert (masks[:, 300:] == 0).mean() == pytest.approx(0.5, abs=0.01)
    assert masks.mean() == pytest.approx(1, abs=0.02)
    assert len(np.unique(masks, axis=0)) == 100


def test_fewer_samples_are_the_first_of_more_and_the_seed_matters():
    masks = Dropout(0.1, 0.5, 100, seed=0).masks(8, 32)
    np.testing.assert_array_equal(Dropout(0.1, 0.5, 10, seed=0).masks(8, 32), masks[:10])
    assert (Dropout(0.1, 0.5, 100, seed=1).masks(8, 32) != masks).any()


def test_masks_and_seeds_are_the_same_in_every_release():
    # Stored thresholds were found under these masks.
    kept = Dropout(0.5, 0.5, 2, seed=0).masks(8, 8) > 0
    assert np.packbits(kept).tobytes().hex() == "b0db9c69"
    assert task_seed(0, "flowers") == 1536961831


@pytest.mark.parametrize(
    ("given", "penalty"),
    [
        ({}, 0.1),
        ({"uncertainty": "aleatoric"}, 0.1),
        ({"uncertainty": "epistemic"}, 0.001),
        ({"uncertainty": "top-class", "bayesian_penalty": 0.5}, 0.5),
    ],
)
def test_the_penalty_suits_the_measure_unless_it_is_given(given, penalty):
    assert BayesianOptions.parse(given).bayesian_penalty == penalty


def test_a_stored_model_keeps_its_penalty_under_another_measure(toy_backbone, tmp_path):
    bayesgate.Classifier("bayexp", toy_backbone).save(tmp_path / "m")
    loaded = bayesgate.load(tmp_path / "m", options={"uncertainty": "epistemic"})
    assert loaded.info()["options"]["bayesian_penalty"] == 0.1
