import numpy as np
import pytest

from bayesgate.data.splits import holdout
from bayesgate.errors import OptionError


def test_each_class_gives_its_share():
    targets = np.repeat(["a", "b", "c", "d"], [100, 12, 2, 1])
    _, held = holdout(targets, 0.25, seed=0)
    assert [(targets[held] == name).sum() for name in "abcd"] == [25, 3, 1, 0]


@pytest.mark.parametrize("groups", [None, [str(n // 2) for n in range(60)]])
def test_the_seed_decides(groups):
    first, again, other = (holdout([0, 1] * 30, 0.2, seed, groups)[1] for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert len(first) == 12


def test_groups_stay_whole_and_every_class_keeps_a_training_image():
    random = np.random.default_rng(0)
    for seed in range(200):
        size = random.integers(1, 60)
        targets = random.integers(random.integers(1, 8), size=size)
        groups = random.integers(random.integers(1, 30), size=size).astype(str)
        fraction = random.uniform(0, 0.99)
        for given in (None, groups):
            train, held = holdout(targets, fraction, seed, given)
            assert sorted([*train, *held]) == list(range(size))
            assert set(targets[train]) == set(targets)
        assert not set(groups[train]) & set(groups[held])


def test_with_two_patients_a_class_the_smaller_is_held():
    groups = np.repeat(["p1", "p2", "p3", "p4"], [9, 11, 10, 8])
    _, held = holdout([0] * 20 + [1] * 18, 0.1, 0, groups)
    assert set(groups[held]) == {"p1", "p4"}


def test_nothing_may_be_held():
    assert holdout([0, 0, 1, 1], 0.5, 0, ["one"] * 4)[1].size == 0
    assert holdout([0, 0, 1, 1], 0.0, 0)[1].size == 0
    assert holdout([], 0.5, 0)[1].size == 0


def test_the_share_is_checked():
    with pytest.raises(OptionError, match="not 20"):
        holdout([0, 1], 20, 0)
