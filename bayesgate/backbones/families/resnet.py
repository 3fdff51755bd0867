"""timm's ResNets, built by KerasHub."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors.numpy import save_file

from bayesgate.backbones.description import Description
from bayesgate.backbones.family import IMAGENET, Family, Fields, Preset
from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Arrays

if TYPE_CHECKING:
    from bayesgate.backbones.wiring import Wiring


class ResNet(Family):
    name = "resnet"
    usual = IMAGENET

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

    def describe(self, description: Description) -> Fields | None:
        if not description.kind.removeprefix("resnet").isdigit():
            return None
        trained = description.config.get("pretrained_cfg", {})
        fields = {key: trained[key] for key in ("mean", "std") if key in trained}
        return {**fields, "architecture": {"architecture": description.kind}}

    def wiring(self, spec: FeatureSpec, checkpoint: Arrays) -> Wiring:
        import keras_hub

        from bayesgate.backbones.wiring import Wiring

        # KerasHub converts only from a folder. Writing the config here keeps a model's manifest
        # from choosing any class for it to build.
        with tempfile.TemporaryDirectory() as folder:
            config = {"architecture": f"resnet{int(str(spec.architecture['architecture'])[6:])}"}
            Path(folder, "config.json").write_text(json.dumps(config))
            save_file(dict(checkpoint), Path(folder, "model.safetensors"))
            model = keras_hub.models.Backbone.from_preset(folder, image_shape=spec.image_shape)
        return Wiring.of(model).pooled(spec)
