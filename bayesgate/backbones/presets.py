"""The backbones known by name, each with the preprocessing that it was trained with."""

from dataclasses import dataclass
from typing import Any

from bayesgate.storage.spec import FeatureSpec

DEFAULT_BACKBONE = "dinov2-small"
NOT_YET_READ = "0" * 64


@dataclass(frozen=True)
class Preset:
    spec: FeatureSpec
    repository: str | None  # on the Hugging Face Hub; None for those of keras.applications


_IMAGENET: dict[str, Any] = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_SYMMETRIC: dict[str, Any] = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
_CAFFE: dict[str, Any] = {
    "mean": (103.939 / 255, 116.779 / 255, 123.68 / 255),
    "std": (1 / 255, 1 / 255, 1 / 255),
    "channels": "bgr",
}


def _preset(name: str, repository: str | None = None, **fields: Any) -> Preset:
    defaults: dict[str, Any] = {
        "family": name,
        "architecture": {},
        "weights_digest": NOT_YET_READ,
        "revision": None,
        "image_size": 224,
        "resize": "bicubic",
        "pooling": "average",
    }
    return Preset(FeatureSpec(name=name, **{**defaults, **fields}), repository)


def _transformer(width: int, patch: int, epsilon: float) -> dict[str, Any]:
    architecture = {
        "hidden_size": width,
        "num_hidden_layers": 12,
        "num_attention_heads": width // 64,
        "patch_size": patch,
        "layer_norm_eps": epsilon,
    }
    return {"architecture": architecture, "pooling": "class+mean-token"}


_PRESETS = [
    _preset(
        "dinov2-small",
        "facebook/dinov2-small",
        family="dinov2",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        weights_digest="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        **_transformer(384, 14, 1e-6),
        **_IMAGENET,
    ),
    _preset(
        "dinov2-base",
        "facebook/dinov2-base",
        family="dinov2",
        revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        weights_digest="d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        **_transformer(768, 14, 1e-6),
        **_IMAGENET,
    ),
    _preset(
        "vit-b16",
        "google/vit-base-patch16-224",
        family="vit",
        revision="3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3",
        weights_digest="1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d",
        resize="bilinear",
        **_transformer(768, 16, 1e-12),
        **_SYMMETRIC,
    ),
    _preset(
        "resnet50",
        "timm/resnet50.a1_in1k",
        family="resnet",
        architecture={"architecture": "resnet50"},
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
        weights_digest="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        **_IMAGENET,
    ),
    _preset(
        "resnet18",
        "timm/resnet18.a1_in1k",
        family="resnet",
        architecture={"architecture": "resnet18"},
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        weights_digest="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        **_IMAGENET,
    ),
    _preset("vgg16", **_CAFFE),
    # The gate's extractor of thesis 3.5, which keeps the feature map to have more features.
    _preset("vgg16-early", pooling="flatten", **_CAFFE),
    _preset("inception-resnet-v2", image_size=299, **_SYMMETRIC),
]
PRESETS = {preset.spec.name: preset for preset in _PRESETS}
