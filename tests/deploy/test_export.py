import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bayesgate

SIZE = 32


@pytest.fixture(scope="module")
def models(real_digits, small_model, toy_backbone):
    """Real weights for the default method; the toy transformer keeps the other graphs small."""

    def toy(method, **options):
        return bayesgate.Classifier(method, toy_backbone, image_size=SIZE, options=options)

    built = {
        "default": small_model(),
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
    resized = [Image.fromarray(i).convert("RGB").resize((SIZE, SIZE)) for i in images]
    np.save(tmp_path / "pixels.npy", np.stack(resized))
    for name, model in models.items():
        bayesgate.export(model, tmp_path / name, runtime)
    runner = Path(__file__).with_name("run_exported.py")
    command = [sys.executable, runner, runtime, "pixels.npy", *models]
    subprocess.run(command, cwd=tmp_path, check=True)

    for name, model in models.items():
        outputs = np.load(tmp_path / f"{name}.npz")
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
