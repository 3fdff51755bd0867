"""The presets of VGG16 and InceptionResNetV2 at their cuts, with dropout, and in export."""

import numpy as np
import pytest
from PIL import Image

import bayesgate
from bayesgate.backbones.backbone import open_backbone

pytestmark = pytest.mark.research
VGG, INCEPTION = "timm/vgg16.tv_in1k", "timm/inception_resnet_v2.tf_in1k"


@pytest.mark.parametrize(
    ("name", "size", "cuts"), [(VGG, 32, [0, 4, 12]), (INCEPTION, 75, [9, 100, 240, 243])]
)
def test_any_cut_gives_the_whole_network_and_a_tail_that_dropout_moves(name, size, cuts):
    backbone = open_backbone(name, size)
    network = backbone.network
    assert (network.depth, network.dimensions) == (backbone.depth, backbone.dimensions)
    pixels = np.random.default_rng(0).integers(0, 256, (2, size, size, 3), "uint8")
    features = network.model(pixels)
    crossing = network.trunk(cuts).symbolic(pixels)
    for cut in cuts:
        tail = network.tail(cut, dropout=True)
        np.testing.assert_allclose(tail(crossing[cut]), features, atol=1e-3)
        masks = 2.0 * (np.arange(tail.mask_size, dtype="float32") % 2)[None]
        assert not np.allclose(tail(crossing[cut], masks), features, atol=1e-2)


def test_the_thesis_pair_of_networks_is_exported(real_digits, tmp_path):
    import onnxruntime

    options = {"code_size": 8, "samples": 2, "epochs": 1, "views": 0}
    model = bayesgate.Classifier(
        "autbay", INCEPTION, gate_backbone=f"{VGG}-early", image_size=75, options=options
    )
    model.learn(*real_digits.take([0, 1], 8))
    model.learn(*real_digits.take([2, 3], 8), shared_layers=243)
    bayesgate.export(model, tmp_path / "model", "onnx")

    images, _ = real_digits.take(range(4), 1, start=50)
    pictures = [Image.fromarray(image).convert("RGB") for image in images]
    filters = {"pixels": Image.Resampling.BICUBIC, "gate_pixels": Image.Resampling.BILINEAR}
    inputs = {k: np.stack([p.resize((75, 75), f) for p in pictures]) for k, f in filters.items()}
    (found,) = onnxruntime.InferenceSession(tmp_path / "model").run(["probabilities"], inputs)
    np.testing.assert_allclose(found, model.predict_proba(images), atol=1e-3)
