"""Every family against its own library's features, which write_references.py recorded."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from bayesgate.backbones.backbone import open_backbone
from bayesgate.vectors import unit_length

HERE = Path(__file__).parent
CASES = json.loads((HERE / "references.json").read_text())
DRAWN = [case for case in CASES if case["backbone"].startswith("drawn/")]
PUBLISHED = [case for case in CASES if case not in DRAWN]
SMALL = ("facebook/dinov2-small", "facebook/dinov2-with-registers-small")


def title(case):
    return f"{case['backbone']}-{case['size']}"


def photos(backbone):
    return np.stack([backbone.resize(Image.fromarray(p)) for p in load_sample_images().images])


@pytest.mark.parametrize("case", DRAWN, ids=title)
def test_a_drawn_checkpoint_gives_its_librarys_features_on_both_runtimes(case):
    backbone = open_backbone(HERE / case["backbone"], case["size"])
    pixels, network = photos(backbone), backbone.network
    tail = network.tail(1)(network.trunk([1]).symbolic(pixels)[1])
    for features in (backbone.features(pixels), network.model(pixels), tail):
        np.testing.assert_allclose(features, case["features"], atol=5e-5)


@pytest.mark.parametrize("case", DRAWN, ids=title)
def test_a_drawn_checkpoint_runs_in_8_bits(case):
    backbone = open_backbone(HERE / case["backbone"], case["size"]).made_fast()
    features = backbone.features(photos(backbone))
    assert 0 < np.abs(features - case["features"]).max() < 0.1


@pytest.mark.parametrize("case", PUBLISHED, ids=title)
def test_a_published_checkpoint_gives_its_librarys_features(case):
    if case["backbone"] not in SMALL and not os.environ.get("BAYESGATE_TEST_LARGE"):
        pytest.skip("these download 3 GB in all; set BAYESGATE_TEST_LARGE=1")
    backbone = open_backbone(case["backbone"], case["size"])
    features = backbone.features(photos(backbone))
    assert features.shape[1] == backbone.dimensions
    some, expected = features[:, :: case["step"]], np.array(case["features"])
    assert (unit_length(some) * unit_length(expected)).sum(axis=1).min() > 0.999999
    np.testing.assert_allclose(some, expected, atol=1e-3 * np.abs(expected).max())
