"""DINOv2, as transformers saves it."""

from collections.abc import Sequence

from bayesgate.backbones.family import IMAGENET, Preset
from bayesgate.backbones.transformer_family import TransformerFamily, sizes
from bayesgate.backbones.transformer_weights import TransformerWeights, read_transformer
from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Arrays


class Dinov2(TransformerFamily):
    name = "dinov2"
    usual = IMAGENET | {"pooling": "class+mean-token"}

    def presets(self) -> Sequence[Preset]:
        small = self.spec(
            "dinov2-small",
            architecture=sizes(384, 12, 6, 14, 1e-6),
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
            weights_digest="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        )
        base = self.spec(
            "dinov2-base",
            architecture=sizes(768, 12, 12, 14, 1e-6),
            revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            weights_digest="d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        )
        return [Preset(spec, f"facebook/{spec.name}") for spec in (small, base)]

    def weights(self, spec: FeatureSpec, checkpoint: Arrays) -> TransformerWeights:
        return read_transformer(spec, checkpoint, ("norm1", "norm2", "mlp.fc1", "mlp.fc2"))
