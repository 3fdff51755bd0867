"""The processor time of listing, digesting and decoding ordinary JPEGs."""

import time
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from bayesgate.data.sources import iter_images
from experiments.benchmarks.saving import Benchmark
from experiments.datasets.load import load_dataset


def main() -> None:
    benchmark = Benchmark(__file__, __doc__)
    benchmark.parser.add_argument("--repeats", type=int, default=5)
    repeats = benchmark.start().repeats
    sources = load_dataset("field/waste").train.sources
    folder = Path(str(sources[0].path)).parents[1]
    steps: dict[str, Callable[[], object]] = {
        "listing": lambda: list(iter_images(folder)),
        "digest": lambda: [source.digest() for source in sources],
        "decoding": lambda: [source.open().size for source in sources],
        "Pillow alone": lambda: [Image.open(str(s.path)).convert("RGB").size for s in sources],
    }
    table = benchmark.table("step", "microseconds an image")
    for name, step in steps.items():
        seconds = []
        for _ in range(repeats):
            start = time.process_time()
            step()
            seconds.append(time.process_time() - start)
        table.add(name, f"{1e6 * min(seconds) / len(sources):.0f}")
