"""A transformer's encoder for one image, in operations that LiteRT hands to XNNPACK.

The tests compare its features with those of the Keras network.
"""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bayesgate.backbones.litert.writer import LiteWriter
from bayesgate.backbones.transformer_weights import Affine, Block, TransformerWeights

_LEAST_SIDE_TO_SAMPLE = 15  # patches; a sample of a smaller grid gives too rough a mean


def write_encoder(weights: TransformerWeights, fast: bool) -> bytes:
    """From normalised patches (tokens, values), the first of them zero, to tokens (tokens, width).

    With `fast`, the blocks' dense layers multiply 8-bit weights by inputs rounded token by token,
    and the last block finishes only a sample of the patches, since only their mean is wanted.
    """
    writer = _Encoder(weights, int8=fast)
    kernel, bias = weights.patches
    matrix = kernel.reshape(-1, len(bias))
    positions = np.vstack([weights.positions[:1], weights.positions[1:] + bias])
    patches = writer.variable((len(positions), len(matrix)))
    tokens = writer.dense(patches, Affine(matrix, np.zeros_like(bias)), exact=True)
    tokens = writer.add(tokens, writer.constant(positions))
    for block in weights.blocks[:-1]:
        tokens = writer.block(tokens, block)
    side = math.isqrt(len(positions) - 1)
    sample = _sampled_tokens(side) if fast and side >= _LEAST_SIDE_TO_SAMPLE else None
    tokens = writer.block(tokens, weights.blocks[-1], sample)
    return writer.serialise(patches, writer.norm(tokens, weights.final_norm))


def _sampled_tokens(side: int) -> np.ndarray:
    """The class token and a fifth of the patches, a knight's move apart to cover the image."""
    rows, columns = np.indices((side, side))
    return np.append(0, 1 + np.flatnonzero((2 * rows + columns) % 5 == 0))


class _Encoder(LiteWriter):
    def __init__(self, weights: TransformerWeights, int8: bool) -> None:
        super().__init__()
        self._heads, self._epsilon, self._int8 = weights.heads, weights.epsilon, int8

    def block(self, tokens: int, block: Block, sample: np.ndarray | None = None) -> int:
        """The next state of all tokens, or of those in `sample`, which still attend to all."""
        asking = context = self.norm(tokens, block.norm1)
        if sample is not None:
            tokens, asking = self.rows(tokens, sample), self.rows(context, sample)
        mixed = self.attention(asking, context, block)
        tokens = self.add(tokens, self.dense(mixed, block.projection))
        hidden = self.dense(self.norm(tokens, block.norm2), block.expand)
        hidden = self.apply("GELU", [hidden], options=schema.GeluOptionsT(approximate=False))
        return self.add(tokens, self.dense(hidden, block.contract))

    def attention(self, asking: int, context: int, block: Block) -> int:
        queries = self.by_head(self.dense(asking, block.query))
        keys, values = (self.by_head(self.dense(context, p)) for p in (block.key, block.value))
        pairs = (self._heads, self.shape(asking)[0], self.shape(context)[0])
        logits = self.apply(
            "BATCH_MATMUL", [queries, keys], pairs, schema.BatchMatMulOptionsT(adjY=True)
        )
        shares = self.apply("SOFTMAX", [logits], options=schema.SoftmaxOptionsT(beta=1.0))
        mixed = self.apply(
            "BATCH_MATMUL", [shares, values], self.shape(queries), schema.BatchMatMulOptionsT()
        )
        return self.reshape(self.swap_axes(mixed), self.shape(asking))

    def by_head(self, tokens: int) -> int:
        count, width = self.shape(tokens)
        return self.swap_axes(self.reshape(tokens, (count, self._heads, width // self._heads)))

    def dense(self, inputs: int, layer: Affine, exact: bool = False) -> int:
        count, width = self.shape(inputs)
        if layer.kernel.shape != (width, len(layer.bias)):
            raise ValueError(f"a layer with {width} inputs has the shape {layer.kernel.shape}")
        rounded = self._int8 and not exact
        kernel = (self.int8_constant if rounded else self.constant)(layer.kernel.T)
        return self.apply(
            "FULLY_CONNECTED",
            [inputs, kernel, self.constant(layer.bias)],
            (count, len(layer.bias)),
            schema.FullyConnectedOptionsT(asymmetricQuantizeInputs=rounded),
        )

    def norm(self, tokens: int, layer: Affine) -> int:
        centred = self.apply("SUB", [tokens, self.mean(tokens)], options=schema.SubOptionsT())
        variance = self.mean(self.apply("SQUARE", [centred]))
        scale = self.apply("RSQRT", [self.add(variance, self.constant([self._epsilon]))])
        scaled = self.multiply(self.multiply(centred, scale), self.constant(layer.kernel))
        return self.add(scaled, self.constant(layer.bias))

    def mean(self, tokens: int) -> int:
        inputs = [tokens, self.constant([1], "int32")]
        shape = (self.shape(tokens)[0], 1)
        return self.apply("MEAN", inputs, shape, schema.ReducerOptionsT(keepDims=True))

    def add(self, left: int, right: int) -> int:
        return self.apply("ADD", [left, right], options=schema.AddOptionsT())

    def multiply(self, left: int, right: int) -> int:
        return self.apply("MUL", [left, right], options=schema.MulOptionsT())

    def rows(self, tokens: int, chosen: np.ndarray) -> int:
        inputs = [tokens, self.constant(chosen, "int32")]
        shape = (len(chosen), self.shape(tokens)[1])
        return self.apply("GATHER", inputs, shape, schema.GatherOptionsT())

    def reshape(self, tensor: int, shape: tuple[int, ...]) -> int:
        return self.apply("RESHAPE", [tensor, self.constant(shape, "int32")], shape)

    def swap_axes(self, tensor: int) -> int:
        first, second, last = self.shape(tensor)
        order = self.constant([1, 0, 2], "int32")
        return self.apply("TRANSPOSE", [tensor, order], (second, first, last))
