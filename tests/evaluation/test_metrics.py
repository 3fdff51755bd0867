import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from bayesgate.evaluation.metrics import (
    accuracy_after_referral,
    expected_calibration_error,
    reliability,
)

RANDOM = np.random.default_rng(0)
CONFIDENCE = RANDOM.uniform(0.3, 1, 500)
CORRECT = RANDOM.random(500) < CONFIDENCE**2


def test_reliability_matches_scikit_learn():
    bins = reliability(CONFIDENCE, CORRECT)
    accuracy, confidence = calibration_curve(CORRECT, CONFIDENCE, n_bins=15)
    np.testing.assert_allclose(bins.accuracy[bins.images > 0], accuracy)
    np.testing.assert_allclose(bins.confidence[bins.images > 0], confidence)
    assert np.isnan(bins.accuracy[:4]).all()


def test_calibration_error_matches_its_definition():
    members = [(b / 15 < CONFIDENCE) & ((b + 1) / 15 >= CONFIDENCE) for b in range(15)]
    expected = sum(abs((CORRECT[inside] - CONFIDENCE[inside]).sum()) for inside in members) / 500
    assert expected_calibration_error(CONFIDENCE, CORRECT) == pytest.approx(expected)


def test_the_ends_of_the_range_and_missing_confidence():
    bins = reliability([0, 1 / 15, 1, 1.0000001, np.nan], [1, 1, 1, 1, 1])
    assert bins.images.tolist() == [2, *[0] * 13, 2]
    assert np.isnan(expected_calibration_error([], []))


def test_referral_hands_over_ties_together():
    shares, accuracies = accuracy_after_referral([0.9, 0.5, 0.5, 0.7], [1, 0, 1, 0])
    assert (shares.tolist(), accuracies.tolist()) == ([0, 0.5, 0.75], [0.5, 0.5, 1])
