import os
import subprocess
from pathlib import Path

# Each core has a test process, and BLAS threads that wait for a busy core spin on another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports its use otherwise

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import bayesgate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=15)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if os.name != "posix" and (mark := item.get_closest_marker("posix")):
        pytest.skip(f"needs POSIX's {mark.args[0]}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share one feature cache, which is not the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAYESGATE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("BAYESGATE_CACHE_SIZE", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("BAYESGATE_DATA", "~/.cache/bayesgate/data")).expanduser()
    if not (folder / "domains").is_dir():
        pytest.skip(f"the shared test data is not unpacked in {folder} (see BAYESGATE_DATA)")
    return folder


@pytest.fixture(scope="session")
def isolated():
    """What to put before a command, to give it a network that has only loopback."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("cannot make a network namespace with only loopback (needs unshare and ip)")
    return prefix


class Digits:
    """scikit-learn's handwritten digits, as uint8 images."""

    def __init__(self):
        from sklearn.datasets import load_digits

        data = load_digits()
        self.images, self.labels = (data.images * 255 / 16).astype("uint8"), data.target

    def take(self, classes, count=20, start=0):
        rows = [np.flatnonzero(self.labels == c)[start : start + count] for c in classes]
        return self.images[np.concatenate(rows)], self.labels[np.concatenate(rows)]

    def write(self, folder, classes, count=10, start=0):
        for index, (image, label) in enumerate(zip(*self.take(classes, count, start), strict=True)):
            (folder / f"digit-{label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"digit-{label}" / f"{index:03d}.png")
        return folder


@pytest.fixture(scope="session")
def real_digits():
    return Digits()


@pytest.fixture(scope="session")
def small_model():
    """Makes classifiers on the cheapest real backbone."""
    return lambda **keywords: bayesgate.Classifier(backbone="resnet18", image_size=32, **keywords)


@pytest.fixture(scope="session")
def toy_backbone():
    """A weights folder with a two-block transformer, for tests of storage and not of accuracy."""
    return Path(__file__).parent / "stored" / "toy-backbone"


@pytest.fixture(scope="session")
def toy_model(toy_backbone):
    """Makes classifiers that need no Keras, for tests of plumbing."""
    return lambda **keywords: bayesgate.Classifier(backbone=toy_backbone, image_size=16, **keywords)


@pytest.fixture(scope="session")
def with_old_rule():
    """Gives an empty model the features and the rule of format 1."""
    from bayesgate.model.classifier import classifier_on, handle_of
    from bayesgate.model.state import State

    def change(model):
        state = handle_of(model).state
        settings = state.settings.model_copy(update={"rule": None})
        return classifier_on(State.restore(state.snapshot.changed(settings=settings), {}))

    return change
