"""timm's ResNets, built by KerasHub."""

from __future__ import annotations

import itertools
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors.numpy import save_file

from bayesgate.backbones.checkpoints.description import Description
from bayesgate.backbones.checkpoints.preprocessing import timm_fields
from bayesgate.backbones.checkpoints.tensors import Tensors
from bayesgate.backbones.family import IMAGENET, Family, Fields, Preset
from bayesgate.storage.spec import FeatureSpec

if TYPE_CHECKING:
    from bayesgate.backbones.networks.wiring import Wiring

# The convolutions of a block, and the blocks of each stage.
_LAYOUTS = {
    "resnet18": (2, (2, 2, 2, 2)),
    "resnet26": (3, (2, 2, 2, 2)),
    "resnet34": (2, (3, 4, 6, 3)),
    "resnet50": (3, (3, 4, 6, 3)),
    "resnet101": (3, (3, 4, 23, 3)),
    "resnet152": (3, (3, 8, 36, 3)),
}


class ResNet(Family):
    name = "resnet"
    usual = IMAGENET
    prefix = "timm_model."
    harmless = r"fc\..*|.*\.num_batches_tracked"

    def presets(self) -> Sequence[Preset]:
        deep = self.spec(
            "resnet50",
            architecture={"architecture": "resnet50"},
            revision="767268603ca0cb0bfe326fa87277f19c419566ef",
            weights_digest="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        )
        shallow = self.spec(
            "resnet18",
            architecture={"architecture": "resnet18"},
            revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
            weights_digest="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        )
        return [Preset(spec, f"timm/{spec.name}.a1_in1k") for spec in (deep, shallow)]

    def reads(self, description: Description) -> bool:
        return description.kind in _LAYOUTS

    def describe(self, description: Description, tensors: Tensors) -> Fields:
        return {"architecture": {"architecture": description.kind}, **timm_fields(description)}

    def use_all(self, spec: FeatureSpec, tensors: Tensors) -> None:
        """KerasHub reads from a file, which shows nothing of what it leaves unused."""
        convolutions, stages = _LAYOUTS[str(spec.architecture["architecture"])]
        pairs = [("conv1", "bn1")]
        for stage, blocks in enumerate(stages, 1):
            for block, place in itertools.product(range(blocks), range(1, convolutions + 1)):
                pairs.append(
                    (f"layer{stage}.{block}.conv{place}", f"layer{stage}.{block}.bn{place}")
                )
            if stage > 1 or convolutions == 3:
                pairs.append((f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1"))
        for convolution, norm in pairs:
            tensors[f"{convolution}.weight"]
            for part in ("weight", "bias", "running_mean", "running_var"):
                tensors[f"{norm}.{part}"]

    def wiring(self, spec: FeatureSpec, tensors: Tensors) -> Wiring:
        import keras_hub

        from bayesgate.backbones.networks.wiring import Wiring

        # KerasHub converts only from a folder. Writing the config here keeps a model's manifest
        # from choosing any class for it to build.
        with tempfile.TemporaryDirectory() as folder:
            config = {"architecture": f"resnet{int(str(spec.architecture['architecture'])[6:])}"}
            Path(folder, "config.json").write_text(json.dumps(config), "utf-8")
            save_file(dict(tensors), Path(folder, "model.safetensors"))
            model = keras_hub.models.Backbone.from_preset(folder, image_shape=spec.image_shape)
        return Wiring.of(model).pooled(spec)
