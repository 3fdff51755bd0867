"""What the families of vision transformers share: they differ only in how they are saved."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from bayesgate.backbones.description import Description
from bayesgate.backbones.family import Family, Fields
from bayesgate.storage.spec import FeatureSpec

if TYPE_CHECKING:
    import keras

    from bayesgate.backbones.transformer_weights import TransformerWeights
    from bayesgate.backbones.wiring import Wiring
    from bayesgate.types import Arrays

# In this order, which is part of the features' key.
SIZES = ("hidden_size", "num_hidden_layers", "num_attention_heads", "patch_size", "layer_norm_eps")


class TransformerFamily(Family):
    """Runs on LiteRT as well as Keras, and in 8 bits."""

    kind = "transformer"

    @abstractmethod
    def weights(self, spec: FeatureSpec, checkpoint: Arrays) -> TransformerWeights: ...

    def describe(self, description: Description) -> Fields | None:
        config = description.config
        if config.get("model_type") != self.name:
            return None
        if config.get("use_swiglu_ffn") or config.get("hidden_act", "gelu") != "gelu":
            raise ValueError(f"this kind of {self.name!r} model is not supported")
        fields: Fields = {"architecture": {key: config[key] for key in SIZES}}
        if (settings := description.processor) is None:
            return fields
        return {**fields, "mean": settings["image_mean"], "std": settings["image_std"]}

    def wiring(self, spec: FeatureSpec, checkpoint: Arrays) -> Wiring:
        from bayesgate.backbones.transformer import transformer_wiring

        return transformer_wiring(spec, self.weights(spec, checkpoint))

    def starts_unit(self, layer: keras.Layer) -> bool:
        from bayesgate.backbones.transformer import starts_block

        return starts_block(layer)

    def size_step(self, spec: FeatureSpec) -> int:
        return int(spec.architecture["patch_size"])

    def depth(self, spec: FeatureSpec) -> int:
        return int(spec.architecture["num_hidden_layers"])

    def dimensions(self, spec: FeatureSpec) -> int:
        return 2 * int(spec.architecture["hidden_size"])


def sizes(width: int, depth: int, heads: int, patch: int, epsilon: float) -> dict[str, float]:
    return dict(zip(SIZES, (width, depth, heads, patch, epsilon), strict=True))
