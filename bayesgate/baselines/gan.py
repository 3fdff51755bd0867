"""WGAN-GP (Gulrajani et al., 2017), for the methods that generate samples of old classes.

Generator and critic are small dense networks on the samples' leading principal components, which
lets a CPU train them in seconds. Several GANs train side by side: each weight has a first axis
that says whose it is, so they share the steps of the loop and the components, but no weight.
"""

from collections.abc import Sequence
from itertools import pairwise

import keras
import numpy as np
from keras import ops
from pydantic import Field
from sklearn.utils.extmath import randomized_svd

from bayesgate.baselines.networks import Tensor
from bayesgate.baselines.settings import BaselineOptions
from bayesgate.storage.knowledge import Arrays
from bayesgate.training.loop import Objective, Schedule, input_gradient, train_alternating

_NOISE = 32
_BATCH = 64
_CRITIC_TURNS = 3
_PENALTY = 10.0
_RATE = 2e-3


class GanOptions(BaselineOptions):
    gan_steps: int = Field(500, ge=1, le=100_000, description="updates of a generator")
    gan_units: int = Field(128, ge=1, le=4096, description="in each of two hidden layers")
    gan_components: int = Field(64, ge=1, le=4096, description="principal components generated")


class SideBySide(keras.Model):
    """Independent dense networks: (networks, batch, inputs) -> (networks, batch, outputs)."""

    def __init__(self, kernels: Sequence[np.ndarray], biases: Sequence[np.ndarray]) -> None:
        super().__init__()
        self.kernels = [keras.Variable(kernel, dtype="float32") for kernel in kernels]
        self.biases = [keras.Variable(bias, dtype="float32") for bias in biases]
        self.built = True

    @classmethod
    def fresh(cls, count: int, widths: Sequence[int], rng: np.random.Generator) -> "SideBySide":
        kernels = [rng.normal(0, n**-0.5, (count, n, m)) for n, m in pairwise(widths)]
        return cls(kernels, [np.zeros((count, 1, width)) for width in widths[1:]])

    def call(self, values: Tensor) -> Tensor:
        for layer, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            values = ops.matmul(ops.leaky_relu(values) if layer else values, kernel) + bias
        return values


def critic_loss(critic: keras.Model, real: Tensor, fake: Tensor, mix: Tensor) -> Tensor:
    """The Wasserstein loss, with a penalty on any slope but 1 at points between real and fake."""
    slope = input_gradient(critic, mix * real + (1 - mix) * fake)
    length = ops.sqrt(ops.sum(ops.square(slope), axis=2, keepdims=True) + 1e-12)
    return critic(fake) - critic(real) + _PENALTY * ops.square(length - 1)


class _OneFromEach:
    """Rows that hold a sample for each GAN; short sets of samples come round again."""

    def __init__(self, sets: Sequence[np.ndarray], length: int) -> None:
        self.sets = sets
        self.length = length

    def __len__(self) -> int:
        return self.length

    def take(self, indices: np.ndarray, epoch: int) -> np.ndarray:
        return np.stack([each[indices % len(each)] for each in self.sets], axis=1)


def train_generators(
    sets: Sequence[np.ndarray], options: GanOptions, rng: np.random.Generator
) -> Arrays:
    """A generator for each set of samples, as arrays for `generate`."""
    rows = [each.reshape(len(each), -1).astype(np.float32) for each in sets]
    together = np.concatenate(rows)
    mean = together.mean(axis=0)
    count = min(options.gan_components, *together.shape)
    seed = int(rng.integers(2**31))
    _, lengths, axes = randomized_svd(together - mean, count, n_iter=2, random_state=seed)
    scale = np.float32(np.sqrt(np.mean(lengths**2) / len(together)) + 1e-6)
    coordinates = [(each - mean) @ axes.T / scale for each in rows]

    hidden = [options.gan_units] * 2
    generator = SideBySide.fresh(len(sets), [_NOISE, *hidden, count], rng)
    critic = SideBySide.fresh(len(sets), [count, *hidden, 1], rng)
    _play(generator, critic, coordinates, options.gan_steps, seed)
    return {
        "example": np.zeros_like(sets[0][0]),  # of the samples' shape and type
        "mean": mean,
        "axes": axes * scale,
        **{f"kernel{layer}": each.numpy() for layer, each in enumerate(generator.kernels)},
        **{f"bias{layer}": each.numpy() for layer, each in enumerate(generator.biases)},
    }


def _play(
    generator: SideBySide, critic: SideBySide, sets: Sequence[np.ndarray], steps: int, seed: int
) -> None:
    def forge(batch: Tensor, seed: Tensor) -> Tensor:
        return generator(keras.random.normal((len(sets), ops.shape(batch)[0], _NOISE), seed=seed))

    def criticise(batch: Tensor, seed: Tensor, training: bool) -> Tensor:
        mix = keras.random.uniform((len(sets), ops.shape(batch)[0], 1), seed=seed)
        real = ops.transpose(batch, (1, 0, 2))
        return ops.sum(critic_loss(critic, real, forge(batch, seed), mix), axis=(0, 2))

    def deceive(batch: Tensor, seed: Tensor, training: bool) -> Tensor:
        return -ops.sum(critic(forge(batch, seed)), axis=(0, 2))

    train_alternating(
        [
            Objective(critic.weights, criticise, _CRITIC_TURNS),
            Objective(generator.weights, deceive),
        ],
        _OneFromEach(sets, steps * (_CRITIC_TURNS + 1) * _BATCH),
        Schedule(1, _BATCH, _RATE, betas=(0.5, 0.9), decay="cosine"),
        seed=seed,
        description="GAN",
    )


def generate(generators: Arrays, which: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Samples from one of the generators, of the shape and type that it was trained on."""
    kernels, biases = (
        [generators[f"{name}{layer}"][which : which + 1] for layer in range(3)]
        for name in ("kernel", "bias")
    )
    noise = rng.standard_normal((1, count, _NOISE), dtype=np.float32)
    coordinates = ops.convert_to_numpy(SideBySide(kernels, biases)(noise))[0]
    values = coordinates @ generators["axes"] + generators["mean"]
    example = generators["example"]
    if example.dtype == np.uint8:
        values = values.round().clip(0, 255)
    return values.astype(example.dtype).reshape(count, *example.shape)
