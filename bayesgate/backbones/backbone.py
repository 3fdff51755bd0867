"""A pretrained network at one image size. Nothing is loaded until features must be computed."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError

from bayesgate.backbones import checkpoints
from bayesgate.backbones.families import family_of
from bayesgate.backbones.families.applications import Application
from bayesgate.backbones.presets import PRESETS
from bayesgate.backbones.resize import Resize
from bayesgate.backbones.transformer_family import TransformerFamily
from bayesgate.distributed.devices import alone, has_gpus, replica_count
from bayesgate.errors import ModelError, OptionError, WeightsError
from bayesgate.runtime import start_keras
from bayesgate.storage.blob import Blob
from bayesgate.storage.spec import MAX_IMAGE_SIZE, FeatureSpec

if TYPE_CHECKING:
    from bayesgate.backbones.litert.extractor import Extractor
    from bayesgate.backbones.network import Network
    from bayesgate.types import Arrays

_NETWORKS_KEPT = 3
_building = threading.Lock()


class Backbone:
    """`weights` holds those that no hub can serve again; they travel inside the model."""

    def __init__(self, spec: FeatureSpec, weights: Blob | None = None) -> None:
        self.spec = spec
        self.family = family_of(spec)
        self.weights = weights
        self.name = spec.name
        self.key = spec.key()
        self.resize = Resize(spec.image_size, spec.resize)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Backbone) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    @functools.cached_property
    def network(self) -> Network:
        """The Keras network, which can be cut, trained and exported."""
        if self.spec.fast:
            raise OptionError(
                "a fast model's backbone is frozen in 8 bits, so none of its layers can be "
                "trained; make the model without --fast"
            )
        with _building, alone():  # a worker whose cache is warm may never load it
            return _network(self)

    @functools.cached_property
    def _extractor(self) -> Extractor:
        with _building:
            return _extractor(self)

    def made_fast(self, smaller: bool = False) -> Backbone:
        """In 8 bits, and if `smaller`, on images with one patch less a side."""
        if not isinstance(self.family, TransformerFamily):
            raise OptionError(f"--fast needs a transformer as the backbone, not {self.name}")
        patch = self.family.size_step(self.spec)
        spec = _resized(self.spec, self.spec.image_size - patch) if smaller else self.spec
        return Backbone(spec.model_copy(update={"precision": "int8"}), self.weights)

    @property
    def depth(self) -> int:
        """The number of convolutions or blocks: the largest `shared_layers`."""
        return self.family.depth(self.spec) or self.network.depth

    def check_cut(self, cut: int) -> None:
        """Refuse a `shared_layers` at which this backbone cannot be cut."""
        if cut != self.depth:
            self.network.shared_nodes(cut)

    @property
    def dimensions(self) -> int:
        return self.family.dimensions(self.spec) or self.network.dimensions

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """Pooled features (images, dimensions) of uint8 pixels (images, size, size, 3)."""
        lite = isinstance(self.family, TransformerFamily)
        if self.spec.fast or (lite and replica_count() == 1 and not has_gpus(1)):
            features = self._extractor(pixels)
        else:
            (features,) = self.network.trunk([self.depth])(pixels)[self.depth]
        if not np.isfinite(features).all():
            raise WeightsError(f"the backbone {self.name} gives features that are not finite")
        return features


@functools.lru_cache(_NETWORKS_KEPT)
def _network(backbone: Backbone) -> Network:
    with _checkpoint(backbone) as arrays:
        start_keras()
        from bayesgate.backbones.network import Network

        return Network(backbone.spec, backbone.family.wiring(backbone.spec, arrays))


@functools.lru_cache(_NETWORKS_KEPT)
def _extractor(backbone: Backbone) -> Extractor:
    from bayesgate.backbones.litert.extractor import Extractor

    assert isinstance(backbone.family, TransformerFamily)
    with _checkpoint(backbone) as arrays:
        return Extractor(backbone.spec, backbone.family.weights(backbone.spec, arrays))


@contextmanager
def _checkpoint(backbone: Backbone) -> Iterator[Arrays]:
    spec = backbone.spec
    try:
        yield backbone.weights.read() if backbone.weights else checkpoints.hub_checkpoint(spec)
    except (ModelError, SafetensorError, KeyError, ValueError, ZeroDivisionError) as error:
        cause = str(error).split("\n")[0]
        raise WeightsError(f"the weights of {spec.name} do not fit it: {cause}") from error


def open_backbone(name: str | os.PathLike[str], image_size: int | None = None) -> Backbone:
    """`name` is a preset, a weights folder, or `PRESET=PATH` for a preset with other weights."""
    preset_name, _, location = os.fspath(name).partition("=")
    preset = PRESETS.get(preset_name)
    path = Path(location if preset else name).expanduser()
    if preset is None and not path.is_dir():
        raise OptionError(
            f"unknown backbone {os.fspath(name)!r}: give one of {', '.join(PRESETS)}, "
            f"or a folder with config.json and {checkpoints.WEIGHTS_FILE}"
        )
    if preset and isinstance(family := family_of(preset.spec), Application):
        spec = _resized(preset.spec, image_size)
        return Backbone(
            *checkpoints.application_checkpoint(family, spec, path if location else None)
        )
    if preset and not location:
        return Backbone(_resized(preset.spec, image_size))
    spec, weights = checkpoints.folder_checkpoint(path)
    return Backbone(_resized(spec, image_size), weights)


def _resized(spec: FeatureSpec, size: int | None) -> FeatureSpec:
    size = spec.image_size if size is None else size
    family = family_of(spec)
    patch = family.size_step(spec)
    smallest = max(patch, family.smallest_image)
    if not smallest <= size <= MAX_IMAGE_SIZE or size % patch:
        multiple = f" and a multiple of {patch}" if patch > 1 else ""
        raise OptionError(
            f"image_size must be from {smallest} to {MAX_IMAGE_SIZE}{multiple} for {spec.name}, "
            f"got {size}"
        )
    return spec.model_copy(update={"image_size": int(size)})
