from typing import get_args

import numpy as np
import pytest

from bayesgate.errors import OptionError
from bayesgate.layer_search import bayesian
from bayesgate.layer_search.curve import Curve
from bayesgate.layer_search.settings import SearchSettings, StrategyName
from bayesgate.layer_search.strategies import STRATEGIES, explore

DEPTH, IMAGES = 53, 10_000


def falling(n):
    """Loses 2 points between n = 37 and n = 38."""
    return 0.8 - 0.08 * (n / DEPTH) ** 4


def run(accuracy, seed=0, depth=DEPTH, images=IMAGES, **settings):
    measured = []

    def measure(n):
        measured.append(n)
        return accuracy(n)

    curve, stop = explore(measure, depth, images, SearchSettings(**settings), seed)
    return curve, stop, measured


def test_the_closest_n_may_miss_the_target_but_the_recommended_one_meets_it():
    curve = Curve(DEPTH, 2, IMAGES, {0: 0.70, 53: 0.60, 45: 0.679, 30: 0.69, 10: 0.71})
    assert curve.target == pytest.approx(0.68)
    assert (curve.closest, curve.recommended) == (45, 30)
    assert curve.first(1).recommended == 0


def test_an_exact_tie_meets_the_target():
    for correct in range(10, 100):
        assert Curve(1, 3, 100, {0: correct / 100, 1: (correct - 3) / 100}).recommended == 1


@pytest.mark.parametrize("strategy", get_args(StrategyName))
def test_no_n_is_measured_twice_and_the_same_seed_retraces_its_steps(strategy):
    _, _, measured = run(falling, strategy=strategy, budget=4)
    assert measured[0] == 0
    assert len(set(measured)) == len(measured) > 2
    assert len(measured) == 54 if strategy == "exhaustive" else len(measured) <= 5
    assert run(falling, strategy=strategy, budget=4)[2] == measured


@pytest.mark.parametrize("strategy", get_args(StrategyName))
def test_a_network_of_one_layer_leaves_one_trial(strategy):
    _, stop, measured = run(lambda n: 0.9 - 0.5 * n, depth=1, strategy=strategy)
    assert (stop, measured) == ("exhausted", [0, 1])


@pytest.mark.parametrize("curve", [lambda n: 0.7, lambda n: 1.0, lambda n: 0.6 + n / 1000])
def test_a_flat_or_rising_curve_ends_at_once_sharing_everything(curve):
    found, stop, measured = run(curve)
    assert (stop, measured, found.recommended) == ("converged", [0, DEPTH], DEPTH)


@pytest.mark.parametrize("edge", [5, 24, 43, 51])
def test_the_default_finds_a_cliff_that_its_prior_does_not_expect(edge):
    curve, _, _ = run(lambda n: 0.9 if n <= edge else 0.8)
    assert edge - 3 <= curve.recommended <= edge


def test_the_default_converges_beside_the_crossing_in_a_handful_of_trials():
    curve, stop, _ = run(falling)
    assert stop == "converged"
    assert curve.trials <= 6
    assert curve.recommended in (36, 37)


def test_the_default_looks_past_a_trial_that_missed_by_less_than_the_noise():
    trials = {0: 0.8, 53: 0.765, 20: 0.779}
    proposal = STRATEGIES["bayes"](Curve(DEPTH, 2, 1000, trials), 0)
    assert proposal.shared_layers > 20
    assert not proposal.converged


def test_bisection_is_exact_on_a_falling_curve():
    curve, stop, _ = run(falling, strategy="bisection")
    assert (curve.recommended, stop) == (37, "converged")
    assert curve.trials <= 6


def test_the_budget_stops_a_search():
    curve, stop, _ = run(falling, strategy="random", budget=3)
    assert (curve.trials, stop) == (3, "budget")


def test_the_default_posterior_matches_the_textbook_formula():
    trials = {0: 0.8, 53: 0.7, 30: 0.79}
    belief = bayesian.most_layers(Curve(DEPTH, 2, IMAGES, trials), 0).belief
    x, tried = np.arange(54) / DEPTH, list(trials)
    r = np.sqrt(3) * np.abs(x[:, None] - x) / bayesian.LENGTH_SCALE
    kernel = (bayesian.PRIOR_SPREAD * 0.1) ** 2 * (1 + r) * np.exp(-r)
    prior, noise = 0.8 - 0.1 * x**bayesian.PRIOR_POWER, 0.8 * 0.2 / IMAGES
    gain = kernel[:, tried] @ np.linalg.inv(kernel[np.ix_(tried, tried)] + noise * np.eye(3))
    mean = prior + gain @ (list(trials.values()) - prior[tried])
    variance = np.diag(kernel - gain @ kernel[tried]) + noise
    np.testing.assert_allclose(belief.mean, mean, atol=1e-9)
    np.testing.assert_allclose(belief.deviation**2, variance, atol=1e-9)


def test_the_slides_acquisition_is_the_expected_fall_of_the_distance():
    curve = Curve(DEPTH, 2, IMAGES, {n: falling(n) for n in (0, 10, 20, 30, 45, 49, 53)})
    belief = bayesian.closest_to_target(curve, 0).belief
    draws = belief.mean + belief.deviation * np.random.default_rng(0).normal(size=(40_000, 1))
    expected = np.maximum(curve.distance(curve.closest) - draws, 0).mean(axis=0)
    assert expected.max() > 2e-4
    np.testing.assert_allclose(belief.expected_improvement, expected, atol=5e-5)


@pytest.mark.parametrize(
    "setting", [{"drop": -1}, {"drop": float("nan")}, {"budget": 0}, {"strategy": "best"}]
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(OptionError, match=next(iter(setting))):
        SearchSettings.parse(setting)
