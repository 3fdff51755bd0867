import pytest

import bayesgate


@pytest.fixture
def folder(real_digits, toy_model, tmp_path):
    """A saved model with the tasks a and b."""
    model = toy_model()
    model.learn(*real_digits.take([0, 1]), task="a")
    model.learn(*real_digits.take([2, 3]), task="b")
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def tasks_in():
    return lambda path: [task["name"] for task in bayesgate.load(path).info()["tasks"]]
