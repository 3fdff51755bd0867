"""The original vision transformer, as transformers saves it."""

from collections.abc import Sequence

from bayesgate.backbones.family import SYMMETRIC, Preset
from bayesgate.backbones.transformer_family import TransformerFamily, sizes
from bayesgate.backbones.transformer_weights import TransformerWeights, read_transformer
from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Arrays


class Vit(TransformerFamily):
    name = "vit"
    usual = SYMMETRIC | {"pooling": "class+mean-token", "resize": "bilinear"}

    def presets(self) -> Sequence[Preset]:
        spec = self.spec(
            "vit-b16",
            architecture=sizes(768, 12, 12, 16, 1e-12),
            revision="3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
            weights_digest="1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d",
        )
        return [Preset(spec, "google/vit-base-patch16-224")]

    def weights(self, spec: FeatureSpec, checkpoint: Arrays) -> TransformerWeights:
        parts = ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense")
        return read_transformer(spec, checkpoint, parts)
