import numpy as np
import pytest

from bayesgate import DataError
from experiments.config import load_config
from experiments.tasks import data_digest, load_data, make_tasks


@pytest.fixture
def data(config_file):
    return lambda **keys: load_data(load_config(config_file(**keys), "full"))


def paths(images):
    return {source.path for source in images.sources}


def test_tasks_follow_the_seeded_permutation_and_share_out_every_image(data):
    tasks = make_tasks(data(), 4, order=1993)
    order = [f"digit-{digit}" for digit in np.random.RandomState(1993).permutation(6)]
    expected = [order[:2], order[2:4], order[4:5], order[5:]]
    assert [list(task.classes) for task in tasks] == [sorted(part) for part in expected]
    assert [len(task.train) for task in tasks] == [20, 20, 10, 10]
    assert all(set(task.test.labels) == set(task.classes) for task in tasks)


def test_a_limit_keeps_each_class_s_first_files(data, digit_folder):
    (digits,) = data(train_per_class=2, test_per_class=1)
    for part, images, limit in [("train", digits.train, 2), ("test", digits.test, 1)]:
        first = [sorted(folder.iterdir())[:limit] for folder in (digit_folder / part).iterdir()]
        assert paths(images) == {str(path) for files in first for path in files}


def test_validation_never_touches_a_test_image(data):
    (whole,), (held_out,) = data(), data(validation=True)
    assert paths(held_out.train) | paths(held_out.test) == paths(whole.train)
    assert (len(held_out.train), len(held_out.test)) == (48, 12)


def test_resplit_pools_both_sides(data):
    (digits,) = data(resplit=0.2)
    assert (len(digits.train), len(digits.test)) == (72, 18)
    assert not paths(digits.train) & paths(digits.test)


def test_several_data_sets_are_a_task_each(data, write_digits, tmp_path):
    folders = [write_digits(tmp_path / name, [n], 2, 1) for n, name in enumerate(["b", "a"])]
    tasks = make_tasks(data(data=list(map(str, folders)), tasks=None), 2, order=None)
    assert [(task.name, task.classes) for task in tasks] == [
        ("b", ("digit-0",)),
        ("a", ("digit-1",)),
    ]


def test_the_digest_follows_content_and_not_location(data, write_digits, tmp_path):
    copy = write_digits(tmp_path / "copy", range(6), train=10, test=5)
    assert data_digest(data(data=str(copy))) == data_digest(data())
    (copy / "test/digit-0/000.png").write_bytes((copy / "train/digit-0/000.png").read_bytes())
    assert data_digest(data(data=str(copy))) != data_digest(data())


def test_more_tasks_than_classes_are_refused(data):
    with pytest.raises(DataError, match="6 classes, too few for 7 tasks"):
        make_tasks(data(), 7, order=None)
