import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bayesgate
from bayesgate.gates import random_features

SIZE = 32


def run_exported(runtime, names, images, size, folder):
    """The outputs of the artefacts in `folder`, from a process without bayesgate."""
    resized = [Image.fromarray(i).convert("RGB").resize((size, size)) for i in images]
    np.save(folder / "pixels.npy", np.stack(resized))
    runner = Path(__file__).with_name("run_exported.py")
    subprocess.run([sys.executable, runner, runtime, "pixels.npy", *names], cwd=folder, check=True)
    return {name: np.load(folder / f"{name}.npz") for name in names}


def taught(models, digits):
    for name, model in models.items():
        model.learn(*digits.take([0, 1]))
        model.learn(*digits.take([2, 3, 4]), shared_layers=1 if name == "branched" else None)
    return models


@pytest.fixture(scope="module")
def toy(toy_backbone):
    """The toy transformer keeps the graphs small."""
    return lambda method, **options: bayesgate.Classifier(
        method, toy_backbone, image_size=SIZE, options=options
    )


@pytest.fixture(scope="module")
def models(real_digits, small_model, toy):
    built = {
        "default": small_model(),
        "wide": toy("bayesgate", random_features=True, validation=0),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(random_features, "WIDTH", 256)  # converters take a minute over 4096 squared
        yield taught(built, real_digits)


@pytest.fixture(scope="module")
def with_experts(real_digits, toy):
    built = {
        "branched": toy("bayesgate", epochs=1, views=0),
        "autexp": toy("autexp", code_size=8),
        "bayexp": toy("bayexp", samples=8),
        "autbay": toy("autbay", code_size=8, samples=8),
        "autbayexp": toy("autbayexp", code_size=8, samples=8),
    }
    return taught(built, real_digits)


@pytest.mark.parametrize("runtime", ["savedmodel", "onnx", "litert"])
@pytest.mark.parametrize(
    "fixture", ["models", pytest.param("with_experts", marks=pytest.mark.research)]
)
def test_an_export_answers_as_predict_does(fixture, request, real_digits, runtime, tmp_path):
    models = request.getfixturevalue(fixture)
    images, _ = real_digits.take(range(6), 2, start=50)
    for name, model in models.items():
        bayesgate.export(model, tmp_path / name, runtime)

    for name, outputs in run_exported(runtime, models, images, SIZE, tmp_path).items():
        model = models[name]
        about = json.loads(outputs["about"].tobytes())
        assert about == {"labels": [0, 1, 2, 3, 4], "image_size": SIZE, "resize": "bicubic"}
        expected = model.predict_proba(images)
        np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-3, err_msg=name)
        novelty = model.predict(images)["novelty"]
        np.testing.assert_allclose(outputs["novelty"], novelty, atol=1e-3, err_msg=name)


def test_export_overwrites_nothing(models, tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(bayesgate.ModelError, match="exists"):
        bayesgate.export(models["default"], tmp_path / "taken", "onnx")
    assert (tmp_path / "taken").read_text() == "mine"
