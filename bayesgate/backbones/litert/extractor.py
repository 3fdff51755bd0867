"""Runs a transformer's encoder on many images, or on one, with every core."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from queue import SimpleQueue

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bayesgate.backbones.litert.encoder import Encoder
from bayesgate.runtime import native_output_muted, usable_cores
from bayesgate.storage.spec import FeatureSpec

_MAX_STREAMS = 4  # each holds a copy of the weights
_MAX_THREADS = 8  # on one image; more only wait for each other


class Extractor:
    """Each image runs alone, so its features do not depend on its neighbours. Thread-safe.

    Cores do most when each has an image of its own, and answer soonest when they share one.
    """

    def __init__(self, spec: FeatureSpec, encoder: Encoder) -> None:
        self._encoder = encoder
        self._patch = int(spec.architecture["patch_size"])
        self._mean, self._std = np.array([spec.mean, spec.std], "float32")
        self._cores = usable_cores()
        self._streams = min(self._cores, _MAX_STREAMS)
        self._lock = threading.Lock()

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        with self._lock:
            if len(pixels) < self._streams:
                return np.stack([self._features(self._shared, image) for image in pixels])
            idle = self._idle

            def on_idle_stream(image: np.ndarray) -> np.ndarray:
                interpreter = idle.get()
                try:
                    return self._features(interpreter, image)
                finally:
                    idle.put(interpreter)

            with ThreadPoolExecutor(self._streams) as streams:
                return np.stack(list(streams.map(on_idle_stream, pixels)))

    @cached_property
    def _shared(self) -> Interpreter:
        return self._interpreter(self._cores)

    @cached_property
    def _idle(self) -> SimpleQueue[Interpreter]:
        idle: SimpleQueue[Interpreter] = SimpleQueue()
        for _ in range(self._streams):
            idle.put(self._interpreter(self._cores // self._streams))
        return idle

    def _interpreter(self, threads: int) -> Interpreter:
        threads = min(threads, _MAX_THREADS)
        interpreter = Interpreter(model_content=self._encoder.model, num_threads=threads)
        with native_output_muted():
            interpreter.allocate_tensors()
        return interpreter

    def _features(self, interpreter: Interpreter, image: np.ndarray) -> np.ndarray:
        side = len(image) // self._patch
        normalised = image * (1 / 255 / self._std) - self._mean / self._std
        grid = normalised.reshape(side, self._patch, side, -1).swapaxes(1, 2)
        patches = np.pad(grid.reshape(side * side, -1), [(self._encoder.leading, 0), (0, 0)])
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], patches)
        interpreter.invoke()
        tokens = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        means = (tokens[rows].mean(axis=0) for rows in self._encoder.maps)
        return np.concatenate([tokens[0], *means])
