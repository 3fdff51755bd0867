"""A network as a plain list of steps, which can be cut anywhere and run in part."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import keras

from bayesgate.backbones.small_map import SmallMapConv

INPUT = -1


@dataclass(frozen=True)
class Step:
    """One layer, and the steps whose outputs it reads."""

    layer: keras.Layer
    inputs: tuple[int, ...]
    shape: tuple[int, ...]  # of its output, without the batch


@dataclass(frozen=True)
class Graph:
    """Steps by number, each after those that it reads."""

    steps: Mapping[int, Step]

    @classmethod
    def of(cls, model: keras.Model, output: Any = None) -> Self:
        """Read a functional model whose layers are each called once.

        The order is a depth-first walk and not Keras's own, because stored cuts and weights
        depend on it.
        """
        producers = {id(layer.output): layer for layer in model.layers}
        numbers = {id(model.inputs[0]): INPUT}
        steps: dict[int, Step] = {}
        pending = [model.outputs[0] if output is None else output]
        while pending:
            layer = producers[id(pending[-1])]
            inputs = keras.tree.flatten(layer.input)
            waiting = [tensor for tensor in inputs if id(tensor) not in numbers]
            if waiting:
                pending.append(waiting[0])
                continue
            tensor = pending.pop()
            numbers[id(tensor)] = len(steps)
            steps[len(steps)] = Step(layer, tuple(numbers[id(x)] for x in inputs), tensor.shape[1:])
        return cls(steps)

    @property
    def output(self) -> int:
        return max(self.steps)

    @property
    def weights(self) -> list[Any]:
        return [weight for step in self.steps.values() for weight in step.layer.weights]

    def only(self, numbers: Iterable[int]) -> "Graph":
        return Graph({number: self.steps[number] for number in sorted(numbers)})

    def run(
        self, given: Mapping[int, Any], prepare: Callable[[int, Any], Any] | None = None
    ) -> dict[int, Any]:
        """Every step's output. `prepare(step number, input)` may change what a step reads."""
        values = dict(given)
        for number, step in self.steps.items():
            inputs = [values[source] for source in step.inputs]
            argument = inputs[0] if len(inputs) == 1 else inputs
            if prepare is not None:
                argument = prepare(number, argument)
            # BatchNorm keeps its pretrained statistics, also while a branch trains.
            values[number] = step.layer(argument, training=False)
        return values

    def cloned(self, shapes: Mapping[int, tuple[int, ...]]) -> "Graph":
        """The same steps with weights of their own. `shapes` has those of the steps' inputs."""
        steps = {}
        for number, step in self.steps.items():
            if not step.layer.weights:
                steps[number] = step
                continue
            config = step.layer.get_config()
            if "kernel_initializer" in config:
                config["kernel_initializer"] = "zeros"  # random values would only be overwritten
            shape = shapes[step.inputs[0]]
            kind = SmallMapConv if SmallMapConv.suits(step.layer, shape) else type(step.layer)
            layer = kind.from_config({**config, "trainable": True})
            layer.build((None, *shape))
            for weight, original in zip(layer.weights, step.layer.weights, strict=True):
                weight.assign(original.numpy())
            steps[number] = replace(step, layer=layer)
        return Graph(steps)
