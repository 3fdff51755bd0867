"""Convolutional backbones: timm's ResNets through KerasHub, and those of keras.applications."""

import json
import socket
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import keras
from safetensors.numpy import save_file

from bayesgate.backbones.weights import load_weights, weights_of
from bayesgate.backbones.wiring import Graph
from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Arrays

_DOWNLOAD_TIMEOUT_SECONDS = 60


def convolutional_graph(spec: FeatureSpec, checkpoint: Arrays) -> Graph:
    """From normalised images to the last feature map."""
    if spec.family == "resnet":
        return Graph.of(_resnet(spec, checkpoint))
    graph = _application(spec, None)
    load_weights(graph, checkpoint)
    return graph


def application_weights(spec: FeatureSpec, source: str) -> Arrays:
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_DOWNLOAD_TIMEOUT_SECONDS)  # keras.applications sets none
    try:
        with redirect_stdout(sys.stderr):  # its progress bar would mix with results
            return weights_of(_application(spec, source))
    finally:
        socket.setdefaulttimeout(timeout)


def _application(spec: FeatureSpec, weights: str | None) -> Graph:
    applications = keras.applications
    build = applications.VGG16 if "vgg16" in spec.family else applications.InceptionResNetV2
    model = build(include_top=False, weights=weights, input_shape=_shape(spec))
    return Graph.of(model, model.layers[-4].output if spec.family == "vgg16-early" else None)


def _resnet(spec: FeatureSpec, checkpoint: Arrays) -> keras.Model:
    import keras_hub  # slow to import, and needed by ResNets only

    # KerasHub converts only from a folder. Writing the config here keeps a model's manifest from
    # choosing any class for it to build.
    with tempfile.TemporaryDirectory() as folder:
        config = {"architecture": f"resnet{int(str(spec.architecture['architecture'])[6:])}"}
        Path(folder, "config.json").write_text(json.dumps(config))
        save_file(dict(checkpoint), Path(folder, "model.safetensors"))
        return keras_hub.models.Backbone.from_preset(folder, image_shape=_shape(spec))


def _shape(spec: FeatureSpec) -> tuple[int, int, int]:
    return spec.image_size, spec.image_size, 3
