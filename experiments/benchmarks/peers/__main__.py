"""Runs each contestant in turn on the same files, weights and cores, from files to predictions."""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download

from bayesgate.backbones.checkpoints import WEIGHTS_FILE
from bayesgate.backbones.presets import DEFAULT_BACKBONE, PRESETS
from bayesgate.runtime import usable_cores
from experiments.benchmarks.measuring import seconds, seconds_and_megabytes
from experiments.benchmarks.peers.job import Job
from experiments.benchmarks.saving import Benchmark
from experiments.datasets.load import load_dataset

PRESET = PRESETS[DEFAULT_BACKBONE]
DATA = ["domains/cub200_birds", "domains/ucmerced_aerial"]
HERE = Path(__file__).parent


def make_job(names: list[str]) -> tuple[Job, list[int]]:
    """A task for each data set, and the right answers."""
    numbers: dict[object, int] = {}
    tasks, tests = [], []
    for data in map(load_dataset, names):
        train, test = (
            [
                (str(source.path), numbers.setdefault(label, len(numbers)))
                for source, label in zip(part.sources, part.labels, strict=True)
            ]
            for part in (data.train, data.test)
        )
        tasks.append(train)
        tests += test
    for name in ("config.json", WEIGHTS_FILE):
        file = hf_hub_download(str(PRESET.repository), name, revision=PRESET.spec.revision)
    questions = [path for path, _ in tests]
    job = Job(tasks, questions, len(numbers), str(Path(file).parent), usable_cores())
    return job, [label for _, label in tests]


def sgemm_rate(size: int = 2048) -> float:
    """The machine's best FLOP a second in NumPy's float32 matrix product."""
    matrix = np.random.default_rng(0).random((size, size), "float32")
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix) for _ in range(20))


def operations_an_image() -> int:
    """The FLOP of the backbone's matrix products."""
    shape = {name: int(value) for name, value in PRESET.spec.architecture.items()}
    width, patch = shape["hidden_size"], shape["patch_size"]
    tokens = (PRESET.spec.image_size // patch) ** 2 + 1
    block = 12 * width + 2 * tokens  # dense layers, attention
    return 2 * tokens * width * (3 * patch**2 + shape["num_hidden_layers"] * block)


def compete(command: list[object], job: Job, truth: list[int]) -> dict[str, float]:
    python, script, *flags = command
    with tempfile.TemporaryDirectory() as folder:
        given, answered = Path(folder, "job.json"), Path(folder, "result.json")
        given.write_text(json.dumps(asdict(job)))
        line = [python, script, given, answered, *flags]
        whole, peak = seconds_and_megabytes(line, cache=Path(folder))
        result = json.loads(answered.read_bytes())
    accuracy = float(np.mean(np.equal(result["labels"], truth)))
    return {"whole": whole, "work": result["seconds"], "peak": peak, "accuracy": accuracy}


def main() -> None:
    benchmark = Benchmark(__file__, __doc__)
    parser = benchmark.parser
    parser.add_argument("python", help="the interpreter of the peers' environment")
    parser.add_argument("--data", nargs="+", default=DATA, help="data sets of image files")
    parser.add_argument("--rounds", type=int, default=2, help="the figures are their means")
    given = benchmark.start(unnamed=["python"])
    peers: dict[str, list[object]] = {
        "Avalanche, streaming LDA": [given.python, HERE / "with_avalanche.py"],
        "transformers + scikit-learn": [given.python, HERE / "with_transformers.py"],
    }
    ours: list[object] = [sys.executable, HERE / "with_bayesgate.py"]
    contestants = {"bayesgate": ours, "bayesgate --fast": [*ours, "--fast"], **peers}

    job, truth = make_job(given.data)
    images, sgemm = sum(map(len, job.tasks)) + len(truth), sgemm_rate()
    benchmark.table("images", "cores", "sgemm, GFLOP/s").add(images, job.cores, round(sgemm / 1e9))
    runs = []
    for name, command in [*contestants.items()] * given.rounds:
        runs.append({"name": name, **compete(command, job, truth)})
        print(f"{name}: {runs[-1]['whole']:.1f} s", file=sys.stderr)

    table = pd.DataFrame(runs).groupby("name", sort=False).mean()
    rate = images / table["work"]
    results = benchmark.table(
        "", "whole process", "images/s", "to the faster peer", "of sgemm", "peak memory", "accuracy"
    )
    for name, row in table.iterrows():
        results.add(
            name,
            f"{row['whole']:.0f} s",
            f"{rate[name]:.1f}",
            f"{rate[name] / rate[list(peers)].max():.2f}",
            f"{rate[name] * operations_an_image() / sgemm:.0%}",
            f"{row['peak']:.0f} MB",
            f"{row['accuracy']:.1%}",
        )


if __name__ == "__main__":
    main()
