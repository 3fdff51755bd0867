import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from bayesgate.experts import sampling, tails
from bayesgate.experts.expert import Expert
from bayesgate.experts.options import ExpertOptions
from bayesgate.experts.pool import EXPERT, ExpertPool
from bayesgate.experts.randomness import Dropout
from bayesgate.experts.symbolic import SymbolicExperts
from bayesgate.experts.training import train_expert
from bayesgate.storage.blob import Blob
from bayesgate.storage.knowledge import Task

pytestmark = pytest.mark.research

DROPOUT = Dropout(branch_rate=0.05, head_rate=0.5, samples=7, seed=0)
CUTS = {(0, 1): 19, (2, 3, 4): 20, (5, 6, 7): 19, (8, 9): 20, (3, 8): 18}


@pytest.fixture(scope="module")
def tasks(resnet, lesson_of):
    """Two branches with one cut, a longer one and two heads, of different numbers of classes."""
    made = []
    for classes, cut in CUTS.items():
        lesson = lesson_of(classes, count=20, shared_layers=cut)
        options = ExpertOptions(epochs=2, views=0, validation=0)
        trained = train_expert(lesson, resnet, options, 0, dropout=DROPOUT)
        files = {EXPERT: Blob.of_arrays(trained.arrays)}
        made.append(Task(lesson.name, classes, (), files, trained.details, "", "", ""))
    return made


@pytest.fixture(scope="module")
def pool(tasks, resnet):
    return ExpertPool(tasks, resnet, limit=1)


@pytest.fixture(scope="module")
def activations(pool, lesson_of):
    return pool.activations(lesson_of(range(10), count=1, skip=50).images)


EVERYONE = np.ones((10, len(CUTS)), bool)


@pytest.mark.parametrize("dropout", [None, DROPOUT])
def test_the_fast_path_equals_a_plain_loop(pool, activations, resnet, dropout, monkeypatch):
    monkeypatch.setattr(tails, "_STEP_VALUES", 9000)  # steps that end within an image
    monkeypatch.setattr(sampling, "_STEP_VALUES", 56)  # with more rows than classes, and fewer
    fast = pool.opinions(activations, EVERYONE, dropout=dropout)
    for position, (task, cut) in enumerate(zip(pool.tasks, pool.cuts, strict=True)):
        tail = resnet.network.tail(cut, dropout=True) if cut < resnet.depth else None
        expert = Expert.restore(tail, task.files[EXPERT].read())
        masks = dropout.masks(expert.branch_slots, 512)[:, None] if dropout else [None]
        p = np.array([softmax(expert(activations[cut], masks=mask), axis=1) for mask in masks])
        expected = [p.mean(axis=0), (p * (1 - p)).mean(axis=0), p.var(axis=0)]
        found = np.array(fast)[:, :, position]
        np.testing.assert_allclose(found[..., : len(task.classes)], expected, atol=1e-5)
        assert not found[..., len(task.classes) :].any()
    assert (fast.epistemic.max() > 1e-3) == (dropout is not None)


def test_limit_batch_threads_and_export_do_not_change_answers(pool, tasks, activations, resnet):
    expected = np.array(pool.opinions(activations, EVERYONE, dropout=DROPOUT))
    wanted = np.random.default_rng(0).random(EVERYONE.shape) < 0.5
    part = expected * wanted[..., None]
    unlimited = ExpertPool(tasks, resnet, limit=None).opinions(activations, wanted, dropout=DROPOUT)
    np.testing.assert_allclose(unlimited, part, atol=1e-5)
    exported = SymbolicExperts(pool, EXPERT, DROPOUT).opinions(activations, wanted)
    np.testing.assert_allclose(exported, part, atol=1e-5)

    def alone(row):
        one = {cut: [a[row : row + 1] for a in arrays] for cut, arrays in activations.items()}
        return pool.opinions(one, wanted[row : row + 1], dropout=DROPOUT)

    with ThreadPoolExecutor(4) as threads:
        answers = np.concatenate(list(threads.map(alone, range(10))), axis=1)
    np.testing.assert_allclose(answers, part, atol=1e-5)


class Watched:
    """A file that knows how often it was read, and whether what it gave is still in memory."""

    def __init__(self, blob):
        self.blob, self.given = blob, []

    def read(self):
        arrays = self.blob.read()
        self.given.append([weakref.ref(array) for array in arrays.values()])
        return arrays

    @property
    def alive(self):
        return any(array() is not None for arrays in self.given for array in arrays)


@pytest.mark.parametrize("limit", [1, 2, None])
def test_experts_load_on_demand_and_evicted_ones_are_freed(tasks, activations, resnet, limit):
    files = [Watched(task.files[EXPERT]) for task in tasks]
    watched = [replace(task, files={EXPERT: f}) for task, f in zip(tasks, files, strict=True)]
    pool = ExpertPool(watched, resnet, limit)
    pool.opinions(activations, EVERYONE & [False, False, True, False, False])
    assert [len(file.given) for file in files] == [0, 0, 1, 0, 0]
    pool.opinions(activations, EVERYONE)
    pool.opinions(activations, EVERYONE)
    gc.collect()
    assert sum(file.alive for file in files) == (limit or len(tasks))
    assert (max(len(file.given) for file in files) == 1) == (limit is None)


def test_a_convolutional_branch_is_more_uncertain_on_other_digits(pool, lesson_of):
    own, other = lesson_of((0, 1), count=20, skip=20), lesson_of((2, 5, 7, 8), count=10)
    wanted = np.ones((40, 1), bool) & [True, False, False, False, False]
    means = []
    for lesson in (own, other):
        opinions = pool.opinions(pool.activations(lesson.images), wanted, dropout=DROPOUT)
        means.append(np.mean(opinions.uncertainty("total")[:, 0]))
    assert means[1] > 1.5 * means[0]
