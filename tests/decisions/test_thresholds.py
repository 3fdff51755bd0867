"""The guarantees, on draws whose true rates are known."""

import numpy as np
import pytest
from scipy import stats

from bayesgate import DataError
from bayesgate.decisions.rule_fitting import asked_rule, fitted_rule
from bayesgate.decisions.thresholds import error_threshold, flawless_needed, recall_threshold


def test_the_images_needed_are_those_of_the_rule_of_three():
    assert [flawless_needed(share, 0.95) for share in (0.1, 0.05, 0.01)] == [29, 59, 299]


@pytest.mark.parametrize("images", [29, 100, 1000])
def test_a_recall_takes_the_highest_order_statistic_that_holds(images):
    rank = round(recall_threshold(np.arange(1.0, images + 1), 0.9, 0.95))
    holds = [stats.beta.cdf(0.1, k, images + 1 - k) for k in (rank, rank + 1)]
    assert holds[0] >= 0.95 > holds[1]


@pytest.mark.parametrize(
    ("floor", "rise", "least_kept"), [(0.101, 0, 0), (0.01, 0.4, 0.4)], ids=["flat", "rising"]
)
def test_an_error_bound_fails_no_more_often_than_it_says(floor, rise, least_kept):
    """Just over the bound everywhere is the worst case: any threshold at all is then a failure."""
    random, kept = np.random.default_rng(0), []
    for _ in range(600):
        doubt = random.random(400)
        wrong = random.random(400) < floor + rise * doubt**2
        least = error_threshold(1 - doubt, wrong, 0.1, 0.9)
        kept.append(0 if least is None else 1 - least)
    failures = sum(share > 0 and floor + rise * share**2 / 3 > 0.1 for share in kept)
    assert stats.binomtest(failures, 600, 0.1, "greater").pvalue > 0.05
    assert np.mean(kept) >= least_kept and (rise or failures > 30)


def test_just_enough_right_answers_need_no_review():
    confidence, right = np.linspace(0.5, 1, 59), np.zeros(59, bool)
    assert error_threshold(confidence, right, 0.05, 0.95) == 0
    assert error_threshold(confidence[1:], right[1:], 0.05, 0.95) is None


def test_rounding_moves_no_calibration_image_across_a_threshold():
    scores = np.linspace(0.99, 0.01, 200)
    least = error_threshold(scores, np.arange(200) >= 150, 0.05, 0.95)
    for threshold in (least, recall_threshold(scores, 0.9, 0.95)):
        assert np.array_equal(scores - 1e-13 >= threshold, scores + 1e-13 >= threshold)


def test_equal_confidences_are_not_split():
    assert error_threshold(np.ones(200), np.arange(200) >= 150, 0.05, 0.95) is None


def drawn(random, images, gap):
    truth = random.integers(3, size=images)
    odds = np.exp(gap * (random.normal(size=(images, 3)) + gap * np.eye(3)[truth]))
    return odds / odds.sum(axis=1, keepdims=True), truth


def test_two_recalls_hold_together_or_are_refused():
    random, flags = np.random.default_rng(0), np.zeros(3000, bool)
    asked = asked_rule("abc", {"a": 0.95, "b": 0.9}, None, 0.95)
    rule = fitted_rule(asked, *drawn(random, 3000, 2.5), flags)
    probabilities, truth = drawn(random, 100_000, 2.5)
    answers = rule.answers(probabilities)
    assert np.mean(probabilities.argmax(axis=1)[truth == 0] == 0) < 0.94
    assert np.mean(answers[truth == 0] == 0) >= 0.95 and np.mean(answers[truth == 1] == 1) >= 0.9
    with pytest.raises(DataError, match="take too many of its images"):
        fitted_rule(asked, *drawn(random, 3000, 1), flags)
