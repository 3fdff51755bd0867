"""A transformer's encoder for one image, in operations that LiteRT hands to XNNPACK whole.

The tests compare its features with those of the Keras network.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bayesgate.backbones.litert.graph import LiteGraph
from bayesgate.backbones.transformer_weights import Affine, Block, TransformerWeights


def write_encoder(weights: TransformerWeights, int8: bool) -> bytes:
    """From normalised patches (tokens, values), the first of them zero, to tokens (tokens, width).

    With `int8`, the blocks' dense layers multiply 8-bit weights by inputs rounded token by token.
    """
    graph = _Encoder(weights, int8)
    kernel, bias = weights.patches
    matrix = kernel.reshape(-1, len(bias))
    positions = np.vstack([weights.positions[:1], weights.positions[1:] + bias])
    patches = graph.variable((len(positions), len(matrix)))
    tokens = graph.dense(patches, Affine(matrix, np.zeros_like(bias)), exact=True)
    tokens = graph.add(tokens, graph.constant(positions))
    for block in weights.blocks:
        tokens = graph.block(tokens, block)
    return graph.serialise(patches, graph.norm(tokens, weights.final_norm))


class _Encoder(LiteGraph):
    def __init__(self, weights: TransformerWeights, int8: bool) -> None:
        super().__init__()
        self._heads, self._epsilon, self._int8 = weights.heads, weights.epsilon, int8

    def block(self, tokens: int, block: Block) -> int:
        mixed = self.attention(self.norm(tokens, block.norm1), block)
        tokens = self.add(tokens, self.dense(mixed, block.projection))
        hidden = self.dense(self.norm(tokens, block.norm2), block.expand)
        hidden = self.apply("GELU", [hidden], options=schema.GeluOptionsT(approximate=False))
        return self.add(tokens, self.dense(hidden, block.contract))

    def attention(self, tokens: int, block: Block) -> int:
        count, width = self.shape(tokens)
        by_head = (count, self._heads, width // self._heads)
        queries, keys, values = (
            self.swap_axes(self.reshape(self.dense(tokens, part), by_head))
            for part in (block.query, block.key, block.value)
        )
        pairs = (self._heads, count, count)
        logits = self.apply(
            "BATCH_MATMUL", [queries, keys], pairs, schema.BatchMatMulOptionsT(adjY=True)
        )
        shares = self.apply("SOFTMAX", [logits], options=schema.SoftmaxOptionsT(beta=1.0))
        mixed = self.apply(
            "BATCH_MATMUL", [shares, values], self.shape(values), schema.BatchMatMulOptionsT()
        )
        return self.reshape(self.swap_axes(mixed), (count, width))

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

    def reshape(self, tensor: int, shape: tuple[int, ...]) -> int:
        return self.apply("RESHAPE", [tensor, self.constant(shape, "int32")], shape)

    def swap_axes(self, tensor: int) -> int:
        first, second, last = self.shape(tensor)
        order = self.constant([1, 0, 2], "int32")
        return self.apply("TRANSPOSE", [tensor, order], (second, first, last))
