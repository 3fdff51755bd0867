"""Vision transformers as flat Keras graphs, read from their published checkpoints.

KerasHub wraps the whole encoder in one layer, which can be neither cut between blocks nor given
dropout before each weight layer. The tests compare this graph's output with KerasHub's.
"""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import layers, ops

Checkpoint = Mapping[str, np.ndarray]

# What each part of a block is called in the two checkpoint families.
_BLOCK_PARTS = {
    "dinov2": ("norm1", "norm2", "mlp.fc1", "mlp.fc2"),
    "vit": ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense"),
}


class TokenDense(layers.Dense):
    """A dense layer on all tokens as one matrix, the shape in which oneDNN fuses its bias."""

    def call(self, inputs: Any) -> Any:
        rows = super().call(ops.reshape(inputs, (-1, inputs.shape[-1])))
        return ops.reshape(rows, (-1, inputs.shape[1], self.units))


class Tokens(layers.Layer):
    """Turns a grid of patch embeddings into a sequence with the class token and positions."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, rows, columns, width = input_shape
        # The class token is folded into its position, the first row.
        self.positions = self.add_weight((rows * columns + 1, width), initializer="zeros")

    def call(self, patches: Any) -> Any:
        tokens, width = self.positions.shape
        sequence = ops.reshape(patches, (-1, tokens - 1, width))
        return ops.pad(sequence, ((0, 0), (1, 0), (0, 0))) + self.positions


class Attention(layers.Layer):
    """Multi-head attention on joined queries, keys and values; the queries come scaled."""

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def call(self, joined: Any) -> Any:
        tokens, width = joined.shape[1], joined.shape[2] // 3
        split = ops.reshape(joined, (-1, tokens, 3, self.heads, width // self.heads))
        queries, keys, values = ops.unstack(ops.transpose(split, (2, 0, 3, 1, 4)), 3)
        weights = ops.softmax(ops.matmul(queries, ops.transpose(keys, (0, 1, 3, 2))))
        mixed = ops.transpose(ops.matmul(weights, values), (0, 2, 1, 3))
        return ops.reshape(mixed, (-1, tokens, width))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads}


class ClassAndMeanToken(layers.Layer):
    """Joins the class token and the mean patch token."""

    def call(self, tokens: Any) -> Any:
        return ops.concatenate([tokens[:, 0], ops.mean(tokens[:, 1:], axis=1)], axis=-1)


def build_transformer(images: Any, config: Mapping[str, Any], checkpoint: Checkpoint) -> Any:
    """Return the pooled features of normalised `images`."""
    weights = {
        name.removeprefix("vit.").removeprefix("dinov2."): array.astype("float32", copy=False)
        for name, array in checkpoint.items()
    }
    tokens = _embed(images, weights, config["patch_size"])
    for index in range(config["num_hidden_layers"]):
        tokens = _block(tokens, weights, config, index)
    norm = layers.LayerNormalization(epsilon=config["layer_norm_eps"], name="final_norm")
    tokens = _apply(norm, tokens, weights["layernorm.weight"], weights["layernorm.bias"])
    return ClassAndMeanToken(name="pool")(tokens)


def starts_block(layer: keras.Layer) -> bool:
    """The patch embedding counts as part of the first block, so that a cut at 0 shares nothing."""
    return layer.name == "patches" or (layer.name.endswith("_norm1") and "block0" not in layer.name)


def _apply(layer: keras.Layer, inputs: Any, *weights: np.ndarray) -> Any:
    outputs = layer(inputs)
    layer.set_weights(weights)
    return outputs


def _embed(images: Any, weights: Checkpoint, patch: int) -> Any:
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    bias = weights["embeddings.patch_embeddings.projection.bias"]
    projection = layers.Conv2D(len(bias), patch, patch, kernel_initializer="zeros", name="patches")
    patches = _apply(projection, images, kernel, bias)
    positions = weights["embeddings.position_embeddings"][0]
    class_token = positions[:1] + weights["embeddings.cls_token"][0]
    grid = _resize_positions(positions[1:], patches.shape[1])
    return _apply(Tokens(name="tokens"), patches, np.concatenate([class_token, grid]))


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


def _block(tokens: Any, weights: Checkpoint, config: Mapping[str, Any], index: int) -> Any:
    norm1, norm2, expand, contract = _BLOCK_PARTS[config["model_type"]]
    heads = config["num_attention_heads"]
    source = f"encoder.layer.{index}"

    def part(name: str, scale: Any = 1.0) -> tuple[np.ndarray, np.ndarray]:
        kernel, bias = (weights[f"{source}.{name}.{kind}"] for kind in ("weight", "bias"))
        return kernel.T * scale, bias * scale

    def norm(name: str) -> keras.Layer:
        return layers.LayerNormalization(
            epsilon=config["layer_norm_eps"], name=f"block{index}_{name}"
        )

    def dense(name: str, inputs: Any, kernel: np.ndarray, bias: np.ndarray, **kwargs: Any) -> Any:
        layer = TokenDense(
            len(bias), kernel_initializer="zeros", name=f"block{index}_{name}", **kwargs
        )
        return _apply(layer, inputs, kernel, bias)

    # Constant factors (attention's 1/sqrt(d), DINOv2's layer scales) are folded into the weights.
    query = part("attention.attention.query", (tokens.shape[-1] // heads) ** -0.5)
    key, value = part("attention.attention.key"), part("attention.attention.value")
    joined = [np.concatenate(arrays, axis=-1) for arrays in zip(query, key, value, strict=True)]
    scale1, scale2 = (weights.get(f"{source}.layer_scale{n}.lambda1", 1.0) for n in (1, 2))

    update = dense("qkv", _apply(norm("norm1"), tokens, *part(norm1)), *joined)
    update = Attention(heads, name=f"block{index}_attention")(update)
    update = dense("projection", update, *part("attention.output.dense", scale1))
    tokens = layers.Add(name=f"block{index}_add1")([tokens, update])
    update = _apply(norm("norm2"), tokens, *part(norm2))
    update = dense("expand", update, *part(expand), activation="gelu")
    update = dense("contract", update, *part(contract, scale2))
    return layers.Add(name=f"block{index}_add2")([tokens, update])
