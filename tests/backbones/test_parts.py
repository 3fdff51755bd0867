"""Mean tokens and joined backbones."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import bayesgate
from bayesgate.backbones.backbone import open_backbone
from bayesgate.vectors import unit_length

DRAWN = Path(__file__).parent / "drawn"
REGISTERS, SIGLIP = DRAWN / "registers-bf16-shards", DRAWN / "timm-siglip"


def noise(size):
    return np.random.default_rng(0).integers(0, 256, (3, size, size, 3), "uint8")


def test_a_mean_token_is_the_last_one_of_the_network_cut_short(tmp_path):
    short = shutil.copytree(DRAWN / "dinov2-swiglu", tmp_path / "short")
    tensors = load_file(short / "model.safetensors")
    save_file(
        {k: v for k, v in tensors.items() if "layer.1." not in k}, short / "model.safetensors"
    )
    config = short / "config.json"
    config.write_text(config.read_text().replace('_layers": 2', '_layers": 1'))

    plain = open_backbone(DRAWN / "dinov2-swiglu")
    more, pixels = plain.with_mean_tokens([1]), noise(16)
    features = more.features(pixels)
    assert (more.parts, more.plain, more == plain) == ((16, 16, 16), plain, False)
    np.testing.assert_array_equal(features[:, :32], plain.features(pixels))
    np.testing.assert_allclose(
        features[:, 32:], open_backbone(short).features(pixels)[:, 16:], atol=1e-6
    )
    with pytest.raises(bayesgate.OptionError, match="no mean tokens"):
        plain.with_mean_tokens([2])


def test_keras_gives_the_features_that_litert_does(monkeypatch):
    joined, pixels = open_backbone(f"{REGISTERS}+{SIGLIP}").with_mean_tokens([1]), noise(16)
    np.testing.assert_allclose(joined.symbolic(pixels), joined.features(pixels), atol=1e-5)
    first = joined.members[0]
    expected = first.features(pixels)
    monkeypatch.setattr("bayesgate.backbones.runner.has_gpus", lambda count: True)
    np.testing.assert_allclose(first.features(pixels), expected, atol=1e-5)


@pytest.mark.parametrize("fast", [False, True])
def test_the_mean_tokens_of_joined_backbones_follow_all_plain_features(fast):
    plain = open_backbone(f"{REGISTERS}+{SIGLIP}", 60)
    plain = plain.made_fast() if fast else plain
    more, pixels = plain.with_mean_tokens([1]), noise(60)
    features, alone = more.features(pixels), more.members[0].features(pixels)
    assert more.parts == (16, 16, 24, 24, 16)
    np.testing.assert_array_equal(features[:, :80], plain.features(pixels))
    lengths = np.linalg.norm(alone[:, :32], axis=1, keepdims=True)
    np.testing.assert_allclose(features[:, 80:], alone[:, 32:] / lengths, atol=1e-6)


def test_joined_features_are_each_members_at_unit_length():
    joined, pixels = open_backbone(f"{REGISTERS}+{SIGLIP}"), noise(16)
    alone = [unit_length(open_backbone(each, 16).features(pixels)) for each in (REGISTERS, SIGLIP)]
    np.testing.assert_allclose(joined.features(pixels), np.hstack(alone), atol=1e-6)


def test_a_joined_model_carries_both_weights_and_cannot_branch(real_digits, tmp_path):
    first = shutil.copytree(REGISTERS, tmp_path / "own" / "h+e")
    second = shutil.copytree(SIGLIP, tmp_path / "own" / "text")
    model = bayesgate.Classifier(backbone=f"{first}+{second}")
    images, labels = real_digits.take([0, 1])
    with pytest.raises(bayesgate.OptionError, match="joins several networks"):
        model.learn(images, labels, shared_layers=1)
    model.learn(images, labels)
    model.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "own")
    loaded = bayesgate.load(tmp_path / "model")
    assert loaded.info()["backbone"] == "h+e+text"
    assert loaded.predict(images, cache=False).equals(model.predict(images, cache=False))


def test_joined_backbones_share_a_size_that_suits_all():
    assert open_backbone("dinov2-small+vit-b16").made_fast(smaller=True).resize.size == 224
    assert open_backbone("timm/inception_resnet_v2.tf_in1k+dinov2-small").resize.size == 294
    with pytest.raises(bayesgate.OptionError, match="multiple of 112"):
        open_backbone("dinov2-small+vit-b16", 210)
    with pytest.raises(bayesgate.OptionError, match="to itself"):
        open_backbone("dinov2-small+facebook/dinov2-small")
    with pytest.raises(bayesgate.OptionError, match="unknown backbone ''"):
        open_backbone("dinov2-small+")
