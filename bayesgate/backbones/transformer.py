"""Vision transformers as flat Keras networks.

KerasHub wraps the whole encoder in one layer, which can be neither cut between blocks nor given
dropout before each weight layer. The tests compare this network's output with KerasHub's.
"""

import keras
import numpy as np
from keras import layers, ops

from bayesgate.backbones.transformer_weights import Affine, TransformerWeights
from bayesgate.backbones.wiring import Wiring
from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Tensor


class TokenDense(layers.Dense):
    """A dense layer on all tokens as one matrix, the shape in which oneDNN fuses its bias."""

    def call(self, inputs: Tensor) -> Tensor:
        rows = super().call(ops.reshape(inputs, (-1, inputs.shape[-1])))
        return ops.reshape(rows, (-1, inputs.shape[1], self.units))


class Tokens(layers.Layer):
    """Turns a grid of patch embeddings into a sequence with the class token and positions."""

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, rows, columns, width = input_shape
        # The class token is folded into its position, the first row.
        self.positions = self.add_weight((rows * columns + 1, width), initializer="zeros")

    def call(self, patches: Tensor) -> Tensor:
        tokens, width = self.positions.shape
        sequence = ops.reshape(patches, (-1, tokens - 1, width))
        return ops.pad(sequence, ((0, 0), (1, 0), (0, 0))) + self.positions


class Attention(layers.Layer):
    """Multi-head attention on joined queries, keys and values; the queries come scaled."""

    def __init__(self, heads: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def call(self, joined: Tensor) -> Tensor:
        tokens, width = joined.shape[1], joined.shape[2] // 3
        split = ops.reshape(joined, (-1, tokens, 3, self.heads, width // self.heads))
        queries, keys, values = ops.unstack(ops.transpose(split, (2, 0, 3, 1, 4)), 3)
        weights = ops.softmax(ops.matmul(queries, ops.transpose(keys, (0, 1, 3, 2))))
        mixed = ops.transpose(ops.matmul(weights, values), (0, 2, 1, 3))
        return ops.reshape(mixed, (-1, tokens, width))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "heads": self.heads}


class ClassAndMeanToken(layers.Layer):
    """Joins the class token and the mean patch token."""

    def call(self, tokens: Tensor) -> Tensor:
        return ops.concatenate([tokens[:, 0], ops.mean(tokens[:, 1:], axis=1)], axis=-1)


def transformer_wiring(spec: FeatureSpec, weights: TransformerWeights) -> Wiring:
    images = keras.Input(spec.image_shape)
    patch, _, _, width = weights.patches.kernel.shape
    projection = layers.Conv2D(width, patch, patch, kernel_initializer="zeros", name="patches")
    patches = _apply(projection, images, *weights.patches)
    tokens = _apply(Tokens(name="tokens"), patches, weights.positions)
    for index in range(len(weights.blocks)):
        tokens = _block(tokens, weights, index)
    norm = layers.LayerNormalization(epsilon=weights.epsilon, name="final_norm")
    pooled = ClassAndMeanToken(name="pool")(_apply(norm, tokens, *weights.final_norm))
    return Wiring.of(keras.Model(images, pooled))


def starts_block(layer: keras.Layer) -> bool:
    """The patch embedding counts as part of the first block, so that a cut at 0 shares nothing."""
    return layer.name == "patches" or (layer.name.endswith("_norm1") and "block0" not in layer.name)


def _apply(layer: keras.Layer, inputs: Tensor, *weights: np.ndarray) -> Tensor:
    outputs = layer(inputs)
    layer.set_weights(weights)
    return outputs


def _block(tokens: Tensor, weights: TransformerWeights, index: int) -> Tensor:
    def norm(name: str, inputs: Tensor, part: Affine) -> Tensor:
        layer = layers.LayerNormalization(epsilon=weights.epsilon, name=f"block{index}_{name}")
        return _apply(layer, inputs, *part)

    def dense(name: str, inputs: Tensor, part: Affine, **kwargs: object) -> Tensor:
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
