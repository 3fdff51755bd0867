"""Finds a backbone's weights: on the hub, in a user's folder, or through keras.applications."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesgate.backbones.description import Description
from bayesgate.backbones.families import FAMILIES
from bayesgate.backbones.families.applications import Application
from bayesgate.backbones.presets import PRESETS
from bayesgate.errors import ModelError, WeightsError
from bayesgate.runtime import start_keras
from bayesgate.storage.blob import Blob
from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Arrays

WEIGHTS_FILE = "model.safetensors"


def hub_checkpoint(spec: FeatureSpec) -> Arrays:
    """A preset's weights, verified. Once they are cached, this makes no request."""
    preset = PRESETS.get(spec.name)
    if preset is None or preset.repository is None:
        raise WeightsError(f"the model's backbone {spec.name!r} is no preset of this version")
    supplied = Path(os.environ.get("BAYESGATE_WEIGHTS", os.devnull), spec.name, WEIGHTS_FILE)
    path = supplied if supplied.is_file() else _download(preset.repository, spec)
    try:
        return Blob.open(path, spec.weights_digest).read()
    except ModelError:
        raise WeightsError(
            f"the weights of {spec.name} have changed: {path} does not have the SHA-256 "
            f"{spec.weights_digest}; replace that file, or delete it to download it again"
        ) from None


def _download(repository: str, spec: FeatureSpec) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE, revision=spec.revision))
    except Exception as error:  # the hub's client passes on those of its HTTP library too
        raise WeightsError(
            f"cannot get the weights of {spec.name} ({type(error).__name__}): download "
            f"https://huggingface.co/{repository}/resolve/{spec.revision}/{WEIGHTS_FILE}, save it "
            f"as FOLDER/{spec.name}/{WEIGHTS_FILE} and set BAYESGATE_WEIGHTS=FOLDER"
        ) from error


def folder_checkpoint(folder: Path) -> tuple[FeatureSpec, Blob]:
    """A DINOv2, ViT or timm ResNet as Hugging Face libraries save it."""
    with _reading(folder):
        description = Description.read(folder)
        for family in FAMILIES:
            if (fields := family.describe(description)) is not None:
                blob = Blob.of_bytes((folder / WEIGHTS_FILE).read_bytes())
                name = folder.resolve().name
                return family.spec(name, weights_digest=blob.digest, **fields), blob
        raise ValueError(f"the architecture {description.kind!r} is not supported")


def application_checkpoint(
    family: Application, spec: FeatureSpec, path: Path | None
) -> tuple[FeatureSpec, Blob]:
    """A keras.applications network's weights, from `path` or else its own ImageNet download."""
    if path is not None and not path.exists():
        raise WeightsError(f"cannot read the backbone in {path}: no such file")
    start_keras()
    if path is not None:
        with _reading(path):
            arrays = family.read_weights(spec, str(path))
    else:
        try:
            arrays = family.read_weights(spec, "imagenet")
        except Exception as error:  # keras.applications raises a bare Exception
            raise WeightsError(
                f"cannot download the ImageNet weights of {spec.name}: get the 'notop' file of "
                f"keras.applications and pass the backbone as {spec.name}=FILE"
            ) from error
    blob = Blob.of_arrays(arrays)
    return spec.model_copy(update={"weights_digest": blob.digest}), blob


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise WeightsError(f"cannot read the backbone in {path}: {cause}") from error
