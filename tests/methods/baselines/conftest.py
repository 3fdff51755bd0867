import functools
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.datasets import load_digits

import bayesgate
from bayesgate.runtime import start_keras

start_keras()

SMALL = {
    "network": "small-cnn",
    "input_size": 8,
    "hidden_units": 64,
    "epochs": 12,
    "batch_size": 32,
    "learning_rate": 0.01,
}
GAN = {"gan_steps": 100, "gan_units": 32, "gan_components": 8}
OPTIONS = {
    "icarl": {"memory": 50},
    "eeil": {"memory": 50, "balanced_epochs": 10},
    "bic": {"memory": 50},
    "esgr": {"memory": 5, **GAN},
    "dgr": {**GAN, "gan_steps": 300},
}
# Images of each class. The second task's classes sort before the first's, 7 comes again, 9 has a
# single image, and both 9 and the second lot of 7 are smaller than the exemplar quota.
TASKS = {"first": {5: 80, 7: 80, 9: 1}, "second": {0: 80, 3: 80, 7: 6}}


class Digits:
    """scikit-learn's digits, to train on each class's first images and test on its last."""

    def __init__(self):
        digits = load_digits()
        grey = (digits.images * 15).astype(np.uint8)
        self.pixels, self.labels = np.repeat(grey[..., None], 3, axis=3), digits.target

    def task(self, name):
        parts = TASKS[name].items()
        rows = np.concatenate([np.flatnonzero(self.labels == c)[:n] for c, n in parts])
        return self.pixels[rows], self.labels[rows]

    def test(self, *classes):
        rows = np.concatenate([np.flatnonzero(self.labels == c)[-40:] for c in classes])
        return self.pixels[rows], self.labels[rows]

    def accuracy(self, model, classes, task=None):
        pixels, labels = self.test(*classes)
        return np.mean(model.predict(pixels, task=task)["label"] == labels)


@dataclass
class Stages:
    """The folders of one model after each of its tasks."""

    first: object
    second: object

    def before(self):
        return bayesgate.load(self.first)

    def after(self):
        return bayesgate.load(self.second)


@pytest.fixture(scope="session")
def digits_8px():
    return Digits()


@pytest.fixture(scope="session")
def small_baseline():
    def make(method, **options):
        settings = {**SMALL, **OPTIONS.get(method, {}), **options}
        return bayesgate.Classifier(method, "resnet18", image_size=32, options=settings)

    return make


@pytest.fixture(scope="session")
def stages(digits_8px, small_baseline, tmp_path_factory):
    """Each method learns once for all tests, and meets its second task after a save and a load."""

    @functools.cache
    def learn(method):
        folder = tmp_path_factory.mktemp(method)
        model = small_baseline(method)
        for name in TASKS:
            model.learn(*digits_8px.task(name), task=name)
            model.save(folder / name)
            model = bayesgate.load(folder / name)
        return Stages(folder / "first", folder / "second")

    return learn


@pytest.fixture(scope="session")
def knowledge_of():
    return lambda model: model._state.knowledge


@pytest.fixture(scope="session")
def network_of():
    """The one network that a small model stores, and a function that runs it or its body."""
    from bayesgate.methods.baselines.architectures import FromScratch
    from bayesgate.methods.baselines.increment import stored_network

    def restore(model):
        learner = model._state.learner
        architecture = FromScratch(learner.backbone, learner.options)
        return stored_network(architecture, model._state.knowledge), architecture.run

    return restore


@pytest.fixture
def skip_training(monkeypatch):
    """Call it to have each (loss, data) noted in the list that it returns, and nothing trained."""
    from bayesgate.methods.baselines.increment import Increment

    def start():
        asked = []

        def note(increment, loss, variables, data, schedule=None, masks=None):
            asked.append((loss, data))

        monkeypatch.setattr(Increment, "minimise", note)
        return asked

    return start
