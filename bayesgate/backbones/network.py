"""A backbone's network, and its two sides at any cut: the shared trunk and a task's own tail."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from bayesgate.backbones.compiled import FixedBatches
from bayesgate.backbones.convolutional import convolutional_graph
from bayesgate.backbones.transformer import build_transformer, starts_block
from bayesgate.backbones.transformer_weights import read_transformer
from bayesgate.backbones.weights import load_weights
from bayesgate.backbones.wiring import INPUT, Graph, Step
from bayesgate.errors import OptionError
from bayesgate.storage.spec import FeatureSpec
from bayesgate.types import Arrays


class Frozen(keras.Model):
    """From pixels in 0..255 to pooled features."""

    def __init__(self, graph: Graph, spec: FeatureSpec) -> None:
        super().__init__()
        self._graph = graph
        self._spec = spec
        self.parts = [step.layer for step in graph.steps.values()]
        self.built = True

    def normalise(self, pixels: Any) -> Any:
        images = ops.cast(pixels, "float32")
        if self._spec.channels == "bgr":
            images = ops.flip(images, axis=-1)
        mean, std = np.array([self._spec.mean, self._spec.std], "float32")
        return images * (1 / 255 / std) - mean / std

    def call(self, pixels: Any) -> Any:
        return self._graph.run({INPUT: self.normalise(pixels)})[self._graph.output]


class Tail(keras.Model):
    """A trainable copy of the layers after a cut, from the trunk's activations to features."""

    def __init__(
        self, graph: Graph, sources: Sequence[int], masked: dict[int, int], output: int
    ) -> None:
        super().__init__()
        self._graph = graph
        self._sources = tuple(sources)
        self._output = output
        ends = np.cumsum(list(masked.values()), dtype=int).tolist()
        self._mask_columns = {
            number: slice(end - channels, end)
            for (number, channels), end in zip(masked.items(), ends, strict=True)
        }
        self.mask_size = sum(masked.values())
        self.parts = [step.layer for step in graph.steps.values() if step.layer.weights]
        self.built = True

    def call(self, activations: Sequence[Any], masks: Any = None) -> Any:
        """`masks` (batch, mask_size) scales each weight layer's input channels.

        A mask on whole channels is the same as one on rows of the kernel: a sample of the weights.
        """

        def drop(number: int, inputs: Any) -> Any:
            if masks is None or number not in self._mask_columns:
                return inputs
            mask = ops.cast(masks[:, self._mask_columns[number]], inputs.dtype)
            return inputs * ops.expand_dims(mask, tuple(range(1, len(inputs.shape) - 1)))

        given = dict(zip(self._sources, activations, strict=True))
        return ops.cast(self._graph.run(given, drop)[self._output], "float32")


class Trunk:
    """Runs the shared layers once, and returns what crosses each of several cuts."""

    def __init__(self, network: "Network", cuts: frozenset[int]) -> None:
        self._normalise = network.model.normalise
        self._crossing = {cut: network.crossing(cut) for cut in cuts}
        self._graph = network.graph.only(network.shared_steps(max(cuts)))
        self._compiled = FixedBatches(self.symbolic, network.spec)

    def symbolic(self, pixels: Any) -> dict[int, list[Any]]:
        values = self._graph.run({INPUT: self._normalise(pixels)})
        return {cut: [values[n] for n in numbers] for cut, numbers in self._crossing.items()}

    def __call__(self, pixels: np.ndarray) -> dict[int, list[np.ndarray]]:
        return self._compiled(pixels)


class Network:
    """A cut at n shares the first n convolutions of a CNN, or blocks of a transformer."""

    def __init__(self, spec: FeatureSpec, graph: Graph, starts_unit: Callable[[Any], bool]) -> None:
        self.spec = spec
        self.graph = graph
        self.model = Frozen(graph, spec)
        self.dimensions = graph.steps[graph.output].shape[0]
        self._starts_unit = starts_unit
        self._shapes = {number: step.shape for number, step in graph.steps.items()}
        self._shapes[INPUT] = (spec.image_size, spec.image_size, 3)
        # A step's level is the last convolution or block that it depends on, counted from 1.
        self._levels = {INPUT: 0}
        self.depth = 0
        for number, step in graph.steps.items():
            if starts_unit(step.layer):
                self.depth += 1
                self._levels[number] = self.depth
            else:
                self._levels[number] = max(self._levels[source] for source in step.inputs)
        self._trunks: dict[frozenset[int], Trunk] = {}
        self._lock = threading.Lock()

    def shared_steps(self, cut: int) -> set[int]:
        if not 0 <= cut <= self.depth:
            raise OptionError(
                f"shared_layers must be from 0 to {self.depth} for {self.spec.name}, got {cut}"
            )
        return {number for number in self.graph.steps if self._levels[number] <= cut}

    def crossing(self, cut: int) -> list[int]:
        """The steps whose outputs the tail reads: two, when the cut is inside a residual block."""
        own = self.graph.steps.keys() - self.shared_steps(cut)
        read = {source for number in own for source in self.graph.steps[number].inputs}
        return sorted(read - own) or [self.graph.output]

    def crossing_shapes(self, cut: int) -> list[tuple[int, ...]]:
        return [self._shapes[number] for number in self.crossing(cut)]

    def trunk(self, cuts: Iterable[int]) -> Trunk:
        key = frozenset(cuts)
        with self._lock:
            if key not in self._trunks:
                self._trunks[key] = Trunk(self, key)
            return self._trunks[key]

    def tail(self, cut: int, dropout: bool = False) -> Tail:
        own = self.graph.only(self.graph.steps.keys() - self.shared_steps(cut))
        masked = {
            number: self._shapes[step.inputs[0]][-1]
            for number, step in own.steps.items()
            if dropout and isinstance(step.layer, layers.Conv2D | layers.Dense)
        }
        return Tail(own.cloned(self._shapes), self.crossing(cut), masked, self.graph.output)

    def with_weights(self, arrays: Arrays) -> "Network":
        """The same network with other weights: `weights_of` its `model`, or of its tail at 0."""
        graph = self.graph.cloned(self._shapes)
        load_weights(graph, arrays)
        return Network(self.spec, graph, self._starts_unit)


def build_network(spec: FeatureSpec, checkpoint: Arrays) -> Network:
    if spec.is_transformer:
        images = keras.Input((spec.image_size, spec.image_size, 3))
        model = keras.Model(images, build_transformer(images, read_transformer(spec, checkpoint)))
        return Network(spec, Graph.of(model), starts_block)
    graph = convolutional_graph(spec, checkpoint)
    pool = layers.Flatten() if spec.pooling == "flatten" else layers.GlobalAveragePooling2D()
    pooled = pool(keras.Input(graph.steps[graph.output].shape))
    steps = {**graph.steps, graph.output + 1: Step(pool, (graph.output,), pooled.shape[1:])}
    return Network(spec, Graph(steps), lambda layer: isinstance(layer, layers.Conv2D))
