import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

from bayesgate.evaluation.intervals import interval
from bayesgate.evaluation.table import ScoredTable


@pytest.mark.parametrize(("right", "images"), [(0, 7), (1, 1), (45, 50), (200, 200)])
def test_without_groups_it_is_wilsons(right, images):
    hits = np.arange(images) < right
    expected = binomtest(right, images).proportion_ci(method="wilson")
    assert interval(hits) == pytest.approx(list(expected))
    assert interval(hits, np.arange(images)) == interval(hits)


def test_groups_keep_the_coverage_that_images_alone_lose():
    random = np.random.default_rng(0)
    held = []
    for _ in range(400):
        groups = np.repeat(np.arange(12), random.integers(10, 60, 12))
        hits = random.random(len(groups)) < random.beta(4, 1, 12)[groups]  # 0.8 on average
        held.append([low <= 0.8 <= high for low, high in (interval(hits, groups), interval(hits))])
    by_group, by_image = np.mean(held, axis=0)
    assert by_image < 0.7
    assert 0.92 < by_group < 0.99


def test_few_groups_promise_little():
    perfect = np.ones(300, bool)
    assert interval(perfect, np.arange(300) % 3) == pytest.approx(interval(perfect[:3]))
    assert interval(perfect, ["one slide"] * 300) is None
    assert interval(perfect[:0]) is None


def test_a_rare_class_widens_the_interval_of_balanced_accuracy():
    random = np.random.default_rng(0)
    truth, held = np.repeat([0, 1], [300, 10]), []
    for _ in range(200):
        answers = np.where(random.random(310) < np.where(truth, 0.5, 0.9), truth, 1 - truth)
        table = ScoredTable.of_scores(np.eye(2)[answers], [0, 1], truth)
        low, high = table.balanced_accuracy_interval
        held.append(low <= 0.7 <= high)
    assert table.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, answers))
    assert np.mean(held) > 0.92
    assert high - low > 2 * np.ptp(table.accuracy_interval)
