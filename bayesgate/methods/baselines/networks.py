"""The networks that the comparison methods train. Each takes a list of arrays, as a tail does."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from bayesgate.types import Tensor


class Part(keras.Model):
    """Its layers make their weights on the first call, which saves Keras a trace to find them."""

    def __init__(self) -> None:
        super().__init__()
        self.built = True


def _initializer(rng: np.random.Generator) -> keras.Initializer:
    return keras.initializers.HeUniform(seed=int(rng.integers(2**31)))


def _convolution(filters: int, size: int, stride: int, rng: np.random.Generator) -> keras.Layer:
    return keras.layers.Conv2D(filters, size, stride, "same", kernel_initializer=_initializer(rng))


def _centred(pixels: Tensor) -> Tensor:
    return ops.cast(pixels, "float32") / 127.5 - 1.0


class SmallCNN(Part):
    """Two strided convolutions and a hidden layer."""

    def __init__(self, hidden_units: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.convolutions = [_convolution(16, 5, 2, rng), _convolution(32, 3, 2, rng)]
        self.flatten = keras.layers.Flatten()
        self.hidden = _hidden_layer(hidden_units, rng)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        activations = _centred(inputs[0])
        for convolution in self.convolutions:
            activations = ops.relu(convolution(activations))
        return self.hidden(self.flatten(activations))


class Perceptron(Part):
    """A hidden layer on a backbone's features, which are first brought to a mean square of 1."""

    def __init__(self, hidden_units: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.hidden = _hidden_layer(hidden_units, rng)

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.hidden(ops.normalize(inputs[0]) * inputs[0].shape[-1] ** 0.5)


def _hidden_layer(units: int, rng: np.random.Generator) -> keras.Layer:
    if not units:
        return keras.layers.Identity()
    return keras.layers.Dense(units, "relu", kernel_initializer=_initializer(rng))


class NormalisedConvolution(Part):
    def __init__(self, filters: int, stride: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.convolution = keras.layers.Conv2D(
            filters, 3, stride, "same", use_bias=False, kernel_initializer=_initializer(rng)
        )
        self.normalisation = keras.layers.BatchNormalization(momentum=0.9)

    def call(self, activations: Tensor, training: bool = False) -> Tensor:
        return self.normalisation(self.convolution(activations), training=training)


class Residual(Part):
    def __init__(self, filters: int, stride: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.stride = stride
        self.first = NormalisedConvolution(filters, stride, rng)
        self.second = NormalisedConvolution(filters, 1, rng)

    def call(self, shortcut: Tensor, training: bool = False) -> Tensor:
        change = self.second(ops.relu(self.first(shortcut, training=training)), training=training)
        if self.stride > 1:  # a shortcut without weights: skip pixels, add channels of zeros
            added = change.shape[-1] - shortcut.shape[-1]
            shortcut = shortcut[:, :: self.stride, :: self.stride]
            shortcut = ops.pad(shortcut, [(0, 0), (0, 0), (0, 0), (0, added)])
        return ops.relu(shortcut + change)


class ResNet32(Part):
    """The residual network for 32-pixel images: three stages of five blocks."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.stem = NormalisedConvolution(16, 1, rng)
        self.blocks = [
            Residual(filters, stride if block == 0 else 1, rng)
            for filters, stride in [(16, 1), (32, 2), (64, 2)]
            for block in range(5)
        ]

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        activations = ops.relu(self.stem(_centred(inputs[0]), training=training))
        for block in self.blocks:
            activations = block(activations, training=training)
        return ops.mean(activations, axis=(1, 2))


class Recogniser(Part):
    """A body that gives features, and a linear head that gives a logit for each class."""

    def __init__(self, body: keras.Model, classes: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.body = body
        small = keras.initializers.RandomNormal(stddev=0.01, seed=int(rng.integers(2**31)))
        self.head = keras.layers.Dense(classes, kernel_initializer=small)

    def call(self, inputs: Sequence[Tensor], training: bool = False) -> Tensor:
        return self.head(self.body(inputs, training=training))
