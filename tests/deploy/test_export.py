import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bayesgate

SIZE = 32


def run_exported(runtime, names, images, size, folder):
    """The outputs of the artefacts in `folder`, from a process without bayesgate."""
    resized = [Image.fromarray(i).convert("RGB").resize((size, size)) for i in images]
    np.save(folder / "pixels.npy", np.stack(resized))
    runner = Path(__file__).with_name("run_exported.py")
    subprocess.run([sys.executable, runner, runtime, "pixels.npy", *names], cwd=folder, check=True)
    return {name: np.load(folder / f"{name}.npz") for name in names}


@pytest.fixture(scope="module")
def models(real_digits, small_model, toy_backbone):
    """Real weights for the default method; the toy transformer keeps the other graphs small."""

    def toy(method, **options):
        return bayesgate.Classifier(method, toy_backbone, image_size=SIZE, options=options)

    built = {
        "default": small_model(),
        "wide": toy("bayesgate", random_features=True, validation=0),
        "branched": toy("bayesgate", epochs=1, views=0),
        "autexp": toy("autexp", code_size=8),
        "bayexp": toy("bayexp", samples=8),
        "autbay": toy("autbay", code_size=8, samples=8),
        "autbayexp": toy("autbayexp", code_size=8, samples=8),
    }
    for name, model in built.items():
        model.learn(*real_digits.take([0, 1]))
        model.learn(*real_digits.take([2, 3, 4]), shared_layers=1 if name == "branched" else None)
    return built


@pytest.mark.parametrize("runtime", ["savedmodel", "onnx", "litert"])
def test_an_export_answers_as_predict_does(models, real_digits, runtime, tmp_path):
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


def test_a_fast_model_is_exported_at_full_precision_with_a_warning(real_digits, tmp_path):
    model = bayesgate.Classifier(image_size=56, fast=True)
    model.learn(*real_digits.take([0, 1, 2]))
    with pytest.warns(bayesgate.BayesGateWarning, match="full precision"):
        bayesgate.export(model, tmp_path / "fast", "savedmodel")
    images, _ = real_digits.take([0, 1, 2], 2, start=50)
    (outputs,) = run_exported("savedmodel", ["fast"], images, 56, tmp_path).values()
    np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(images), atol=0.05)
