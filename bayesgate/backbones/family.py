"""What a kind of network must say about itself. Nothing here imports Keras."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from bayesgate.storage.spec import FeatureSpec

if TYPE_CHECKING:
    import keras

    from bayesgate.backbones.description import Description
    from bayesgate.backbones.wiring import Wiring
    from bayesgate.types import Arrays

Fields = dict[str, object]  # some of a `FeatureSpec`'s

IMAGENET: Fields = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
SYMMETRIC: Fields = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
NOT_YET_READ = "0" * 64


@dataclass(frozen=True)
class Preset:
    spec: FeatureSpec
    repository: str | None  # on the Hugging Face Hub; None for those of keras.applications


class Family(ABC):
    """Networks that one piece of code builds. The defaults suit a convolutional one."""

    name: str  # stored in models
    usual: Fields  # the preprocessing and pooling, where a checkpoint does not say otherwise
    # Picks the gate's constants, and XLA, which speeds transformers up and slows CNNs down.
    kind: ClassVar[Literal["convolutional", "transformer"]] = "convolutional"
    smallest_image = 8

    def presets(self) -> Sequence[Preset]:
        return ()

    def describe(self, description: Description) -> Fields | None:
        """What a checkpoint's JSON files decide; None if they are another family's."""
        return None

    @abstractmethod
    def wiring(self, spec: FeatureSpec, checkpoint: Arrays) -> Wiring:
        """From normalised images to pooled features. Keras may be imported here."""

    def starts_unit(self, layer: keras.Layer) -> bool:
        """Whether `shared_layers` counts this layer."""
        from keras import layers

        return isinstance(layer, layers.Conv2D)

    def size_step(self, spec: FeatureSpec) -> int:
        """The image's side must be a multiple of this."""
        return 1

    def depth(self, spec: FeatureSpec) -> int | None:
        """The largest `shared_layers`, if it is known without building the network."""
        return None

    def dimensions(self, spec: FeatureSpec) -> int | None:
        """The number of features, if it is known without building the network."""
        return None

    def spec(self, name: str, **fields: object) -> FeatureSpec:
        unsaid = {
            "architecture": {},
            "weights_digest": NOT_YET_READ,
            "revision": None,
            "image_size": 224,
            "resize": "bicubic",
            "pooling": "average",
        }
        return FeatureSpec.model_validate(
            {"name": name, "family": self.name, **unsaid, **self.usual, **fields}
        )
