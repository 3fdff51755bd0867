"""A vision transformer's published checkpoint, rearranged for the networks that run it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Arrays


class Affine(NamedTuple):
    """`kernel` is (..., inputs, outputs), or a layer norm's scale."""

    kernel: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class Block:
    """Constant factors (attention's 1/sqrt(d), DINOv2's layer scales) are folded in."""

    norm1: Affine
    query: Affine
    key: Affine
    value: Affine
    projection: Affine
    norm2: Affine
    expand: Affine
    contract: Affine


@dataclass(frozen=True)
class TransformerWeights:
    patches: Affine  # (patch, patch, 3, width)
    positions: np.ndarray  # (tokens, width); the class token is folded into the first row
    blocks: list[Block]
    final_norm: Affine
    heads: int
    epsilon: float


def read_transformer(
    spec: FeatureSpec, checkpoint: Arrays, parts: tuple[str, ...]
) -> TransformerWeights:
    """`parts` names a block's two norms and the two layers of its perceptron."""
    config = {key: int(value) for key, value in spec.architecture.items()}
    weights = {
        name.removeprefix("vit.").removeprefix("dinov2."): array.astype("float32", copy=False)
        for name, array in checkpoint.items()
    }
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    if kernel.shape != (config["patch_size"], config["patch_size"], 3, config["hidden_size"]):
        raise ValueError(f"the patch embedding has the shape {kernel.shape}")
    positions = weights["embeddings.position_embeddings"][0]
    class_token = positions[:1] + weights["embeddings.cls_token"][0]
    grid = _resize_positions(positions[1:], spec.image_size // config["patch_size"])
    heads = config["num_attention_heads"]
    return TransformerWeights(
        patches=Affine(kernel, weights["embeddings.patch_embeddings.projection.bias"]),
        positions=np.concatenate([class_token, grid], dtype="float32"),
        blocks=[
            _block(weights, f"encoder.layer.{index}", parts, config["hidden_size"] // heads)
            for index in range(config["num_hidden_layers"])
        ],
        final_norm=Affine(weights["layernorm.weight"], weights["layernorm.bias"]),
        heads=heads,
        epsilon=float(spec.architecture["layer_norm_eps"]),
    )


def _block(weights: Arrays, source: str, parts: tuple[str, ...], head_width: int) -> Block:
    def part(name: str, scale: np.ndarray | float = 1.0) -> Affine:
        kernel, bias = (weights[f"{source}.{name}.{kind}"] for kind in ("weight", "bias"))
        return Affine(kernel.T * scale, bias * scale)

    norm1, norm2, expand, contract = parts
    scale1, scale2 = (weights.get(f"{source}.layer_scale{n}.lambda1", 1.0) for n in (1, 2))
    return Block(
        norm1=part(norm1),
        query=part("attention.attention.query", head_width**-0.5),
        key=part("attention.attention.key"),
        value=part("attention.attention.value"),
        projection=part("attention.output.dense", scale1),
        norm2=part(norm2),
        expand=part(expand),
        contract=part(contract, scale2),
    )


def _resize_positions(positions: np.ndarray, side: int) -> np.ndarray:
    """Resample a square grid as the published models do: cubic with a = -0.75, no antialiasing."""
    trained = math.isqrt(len(positions))
    centres = (np.arange(side) + 0.5) * trained / side - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    gap = np.abs(taps - centres[:, None])
    cubic = np.where(
        gap <= 1, (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (((gap - 5) * gap + 8) * gap - 4)
    )
    mix = np.zeros((side, trained))
    np.add.at(mix, (np.arange(side)[:, None], taps.clip(0, trained - 1).astype(int)), cubic)
    grid = positions.reshape(trained, trained, -1)
    return np.einsum("ai,bj,ijc->abc", mix, mix, grid, optimize=True).reshape(side * side, -1)
