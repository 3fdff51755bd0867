"""Exports of 8-bit, joined and unlike backbones. The benchmark `export` does it on real weights."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bayesgate
from bayesgate.backbones.backbone import open_backbone
from bayesgate.model.classifier import handle_of

DRAWN = Path(__file__).parents[1] / "backbones" / "drawn"
JOINED = f"{DRAWN / 'registers-bf16-shards'}+{DRAWN / 'siglip'}"


def squares(images, size, resample="bicubic"):
    kind = Image.Resampling[resample.upper()]
    return np.stack([Image.fromarray(i).convert("RGB").resize((size, size), kind) for i in images])


def run_litert(path, **inputs):
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(str(path)).get_signature_runner()(**inputs)


@pytest.fixture(scope="module")
def fast(real_digits):
    """At 15 patches a side, where the last block finishes only a sample."""
    model = bayesgate.Classifier(backbone=JOINED, image_size=60, fast=True)
    model.learn(*real_digits.take([0, 1, 2]))
    return model, real_digits.take(range(5), 3, start=50)[0]


def test_litert_gives_an_8_bit_models_own_answers(fast, tmp_path):
    model, images = fast
    with warnings.catch_warnings():
        warnings.simplefilter("error", bayesgate.BayesGateWarning)
        bayesgate.export(model, tmp_path / "model", "litert")
    outputs = run_litert(tmp_path / "model", pixels=squares(images, 60))
    np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(images), atol=1e-4)
    np.testing.assert_allclose(outputs["novelty"], model.predict(images)["novelty"], atol=1e-3)


def test_onnx_holds_the_8_bit_weights_and_says_that_answers_are_only_close(fast, tmp_path):
    import onnx
    import onnxruntime

    model, images = fast
    with pytest.warns(bayesgate.BayesGateWarning, match="litert gives exactly"):
        bayesgate.export(model, tmp_path / "model", "onnx")
    weights = onnx.load(tmp_path / "model", "protobuf").graph.initializer
    networks, blocks, dense_layers = 2, 2, 4
    assert sum(t.data_type == t.INT8 for t in weights) >= networks * blocks * dense_layers
    session = onnxruntime.InferenceSession(tmp_path / "model")
    (probabilities,) = session.run(["probabilities"], {"pixels": squares(images, 60)})
    in_keras = handle_of(model).state.predictor.symbolic()(squares(images, 60).astype("float32"))
    np.testing.assert_allclose(probabilities, in_keras["probabilities"], atol=1e-3)


def test_weights_that_outgrow_an_onnx_file_are_refused(
    toy_backbone, real_digits, tmp_path, monkeypatch
):
    monkeypatch.setattr("bayesgate.deploy.onnx_file._MOST_BYTES", 1000)
    model = bayesgate.Classifier(backbone=toy_backbone, image_size=16)
    model.learn(*real_digits.take([0, 1]))
    with pytest.raises(bayesgate.ModelError, match="use the format savedmodel"):
        bayesgate.export(model, tmp_path / "out" / "model", "onnx")
    assert not list((tmp_path / "out").iterdir())


def test_the_graph_of_an_8_bit_backbone_is_nearer_to_it_than_full_precision_is(real_digits):
    exact = open_backbone(DRAWN / "registers-bf16-shards", 60).with_mean_tokens([1])
    fast, pixels = exact.made_fast(), squares(real_digits.images[:8], 60)
    own = fast.features(pixels)
    gaps = [np.abs(own - each).mean() for each in (fast.symbolic(pixels), exact.features(pixels))]
    assert gaps[0] < min(0.005, gaps[1] / 2)


@pytest.mark.research
def test_a_gate_that_resizes_otherwise_gets_an_input_of_its_own(real_digits, tmp_path):
    backbones = {"backbone": DRAWN / "timm-vit", "gate_backbone": DRAWN / "vit"}
    model = bayesgate.Classifier("autexp", **backbones, options={"code_size": 8})
    model.learn(*real_digits.take([0, 1]))
    model.learn(*real_digits.take([2, 3]))
    bayesgate.export(model, tmp_path / "model", "litert")
    images, _ = real_digits.take(range(4), 2, start=50)
    inputs = {"pixels": squares(images, 20), "gate_pixels": squares(images, 24, "lanczos")}
    outputs = run_litert(tmp_path / "model", **inputs)
    about = json.loads(outputs["about"].tobytes())
    assert (about["gate_image_size"], about["gate_resize"]) == (24, "lanczos")
    np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(images), atol=1e-3)


def test_an_image_of_many_bands_goes_in_as_views(tmp_path):
    stacks = np.random.default_rng(0).integers(0, 256, (12, 16, 16, 6), "uint8")
    model = bayesgate.Classifier(backbone=DRAWN / "dinov2-swiglu", channels="all", window=(0, 255))
    model.learn(list(stacks[:10]), [0, 1] * 5)
    bayesgate.export(model, tmp_path / "model", "litert")
    outputs = run_litert(tmp_path / "model", pixels=np.stack(np.split(stacks, 2, axis=-1), axis=1))
    assert json.loads(outputs["about"].tobytes())["bands"] == 6
    expected = model.predict_proba(list(stacks))
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-3)


@pytest.mark.parametrize("name", ["siglip", "vit"])
def test_a_reduced_pass_sees_in_the_graph_exactly_the_pixels_that_pillow_makes(name):
    backbone = open_backbone(DRAWN / name, 60)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (70, 90, 3), "uint8"))
    reduced = backbone.reduced(28)
    in_graph = reduced.resize.symbolic(backbone.resize(noise)[None].astype("float32"))
    np.testing.assert_array_equal(in_graph[0], reduced.resize(noise))
    assert reduced.key != open_backbone(DRAWN / name, 28).key
