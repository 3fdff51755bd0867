"""Vision transformers as flat Keras graphs.

KerasHub wraps the whole encoder in one layer, which can be neither cut between blocks nor given
dropout before each weight layer. The tests compare this graph's output with KerasHub's.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from bayesgate.backbones.transformer_weights import Affine, TransformerWeights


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


def build_transformer(images: Any, weights: TransformerWeights) -> Any:
    """Return the pooled features of normalised `images`."""
    patch, _, _, width = weights.patches.kernel.shape
    projection = layers.Conv2D(width, patch, patch, kernel_initializer="zeros", name="patches")
    patches = _apply(projection, images, *weights.patches)
    tokens = _apply(Tokens(name="tokens"), patches, weights.positions)
    for index in range(len(weights.blocks)):
        tokens = _block(tokens, weights, index)
    norm = layers.LayerNormalization(epsilon=weights.epsilon, name="final_norm")
    return ClassAndMeanToken(name="pool")(_apply(norm, tokens, *weights.final_norm))


def starts_block(layer: keras.Layer) -> bool:
    """The patch embedding counts as part of the first block, so that a cut at 0 shares nothing."""
    return layer.name == "patches" or (layer.name.endswith("_norm1") and "block0" not in layer.name)


def _apply(layer: keras.Layer, inputs: Any, *weights: np.ndarray) -> Any:
    outputs = layer(inputs)
    layer.set_weights(weights)
    return outputs


def _block(tokens: Any, weights: TransformerWeights, index: int) -> Any:
    def norm(name: str, inputs: Any, part: Affine) -> Any:
        layer = layers.LayerNormalization(epsilon=weights.epsilon, name=f"block{index}_{name}")
        return _apply(layer, inputs, *part)

    def dense(name: str, inputs: Any, part: Affine, **kwargs: Any) -> Any:
        layer = TokenDense(
            len(part.bias), kernel_initializer="zeros", name=f"block{index}_{name}", **kwargs
        )
        return _apply(layer, inputs, *part)

    block = weights.blocks[index]
    parts = zip(block.query, block.key, block.value, strict=True)
    joined = Affine(*(np.concatenate(arrays, axis=-1) for arrays in parts))
    update = dense("qkv", norm("norm1", tokens, block.norm1), joined)
    update = Attention(weights.heads, name=f"block{index}_attention")(update)
    update = dense("projection", update, block.projection)
    tokens = layers.Add(name=f"block{index}_add1")([tokens, update])
    update = dense("expand", norm("norm2", tokens, block.norm2), block.expand, activation="gelu")
    update = dense("contract", update, block.contract)
    return layers.Add(name=f"block{index}_add2")([tokens, update])
