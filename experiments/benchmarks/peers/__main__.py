"""Runs each contestant in turn on the same files, weights and cores, from files to predictions."""

import json
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download

from bayesgate.backbones.presets import DEFAULT_BACKBONE, PRESETS
from bayesgate.features.cache import FeatureCache
from bayesgate.model.qualities import LARGE_BACKBONE, default_backbone
from bayesgate.runtime import usable_cores
from experiments.benchmarks.measuring import seconds, seconds_and_megabytes
from experiments.benchmarks.models import MODELS
from experiments.benchmarks.peers.job import Job
from experiments.benchmarks.saving import Benchmark
from experiments.datasets.load import load_dataset

DATA = ["domains/cub200_birds", "domains/ucmerced_aerial"]
PEERS = {"avalanche": "with_avalanche.py", "probe": "with_transformers.py"}
SIZES = {"": DEFAULT_BACKBONE, "-large": LARGE_BACKBONE}
NAMES = [*MODELS, *(peer + size for size in SIZES for peer in PEERS)]


@dataclass(frozen=True)
class Contestant:
    command: list[object]
    flags: list[str]
    backbone: str

    @classmethod
    def named(cls, name: str, peers_python: str) -> "Contestant":
        if name in MODELS:
            command = [sys.executable, "-m", "experiments.benchmarks.peers.with_bayesgate"]
            return cls([*command], [name], default_backbone(MODELS[name]))
        peer = name.partition("-")[0]
        script = Path(__file__).with_name(PEERS[peer])
        return cls([peers_python, script], [], SIZES[name.removeprefix(peer)])


def make_job(names: list[str], every: int) -> tuple[Job, list[int]]:
    """A task for each data set, and the right answers for one test image of `every`."""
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
        tests += test[::every]
    job = Job(tasks, [path for path, _ in tests], len(numbers), "", usable_cores())
    return job, [label for _, label in tests]


def weights_of(backbone: str) -> str:
    preset = PRESETS[backbone]
    for name in ("config.json", "model.safetensors"):
        file = hf_hub_download(str(preset.repository), name, revision=preset.spec.revision)
    return str(Path(file).parent)


def sgemm_rate(size: int = 2048) -> float:
    """The machine's best FLOP a second in NumPy's float32 matrix product."""
    matrix = np.random.default_rng(0).random((size, size), "float32")
    return 2 * size**3 / min(seconds(lambda: matrix @ matrix) for _ in range(20))


def operations_an_image(backbone: str) -> int:
    """The FLOP of the backbone's matrix products."""
    spec = PRESETS[backbone].spec
    shape = {name: int(value) for name, value in spec.architecture.items()}
    width, patch = shape["hidden_size"], shape["patch_size"]
    tokens = (spec.image_size // patch) ** 2 + 1
    block = 12 * width + 2 * tokens  # dense layers, attention
    return 2 * tokens * width * (3 * patch**2 + shape["num_hidden_layers"] * block)


def compete(contestant: Contestant, job: Job, truth: list[int], warm: bool) -> dict[str, float]:
    """If `warm`, bayesgate learns from the user's cache, and a peer from two images a task."""
    ours, cache = bool(contestant.flags), FeatureCache.from_environment()
    job = replace(job, weights=weights_of(contestant.backbone))
    if warm and not ours:
        job = replace(job, tasks=[[task[0], task[-1]] for task in job.tasks])
    with tempfile.TemporaryDirectory() as folder:
        given, answered = Path(folder, "job.json"), Path(folder, "result.json")
        given.write_text(json.dumps(asdict(job)))
        line = [*contestant.command, given, answered, *contestant.flags]
        whole, peak = seconds_and_megabytes(
            line, cache.file.parent if warm and cache else Path(folder)
        )
        result = json.loads(answered.read_bytes())
    images = sum(map(len, job.tasks)) + len(truth)
    return {
        "whole": np.nan if warm else whole,
        "in all": np.nan if warm else images / result["seconds"],
        "predicting": len(truth) / result["predicting"],
        "peak": peak,
        "accuracy": np.mean(np.equal(result["labels"], truth)) if ours or not warm else np.nan,
    }


def main() -> None:
    benchmark = Benchmark(__file__, __doc__)
    parser = benchmark.parser
    parser.add_argument("python", help="the interpreter of the peers' environment")
    parser.add_argument("--data", nargs="+", default=DATA, help="data sets of image files")
    parser.add_argument("--rounds", type=int, default=1, help="the figures are their means")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--every", type=int, default=1, help="ask one test image of so many")
    parser.add_argument("--predict-only", action="store_true", help="do not time learning")
    given = benchmark.start(unnamed=["python"])
    contestants = {name: Contestant.named(name, given.python) for name in given.only}
    job, truth = make_job(given.data, given.every)
    sgemm, runs = sgemm_rate(), []
    benchmark.table("questions", "cores", "sgemm, GFLOP/s").add(
        len(truth), job.cores, round(sgemm / 1e9)
    )
    for name, contestant in [*contestants.items()] * given.rounds:
        runs.append({"name": name, **compete(contestant, job, truth, given.predict_only)})
        print(f"{name}: predicts {runs[-1]['predicting']:.1f} images/s", file=sys.stderr)

    table = pd.DataFrame(runs).groupby("name", sort=False).mean()
    backbones = pd.Series({name: each.backbone for name, each in contestants.items()})
    rates = table[["in all", "predicting"]]
    peers = rates.where(pd.Series(~table.index.isin(MODELS), table.index), axis=0)
    ratios = rates / peers.groupby(backbones).transform("max")
    results = benchmark.table(
        *("model", "backbone", "whole process, s", "images/s", "to the faster peer"),
        *("predicting, images/s", "predicting, to the faster peer", "of sgemm"),
        *("peak memory, MB", "accuracy"),
    )
    for name, row in table.iterrows():
        cells = [
            f"{row['whole']:.0f}",
            *(text for c in rates for text in (f"{row[c]:.1f}", f"{ratios[c][name]:.2f}")),
            f"{row['predicting'] * operations_an_image(backbones[name]) / sgemm:.0%}",
            f"{row['peak']:.0f}",
            f"{row['accuracy']:.1%}",
        ]
        results.add(name, backbones[name], *("" if "nan" in cell else cell for cell in cells))


if __name__ == "__main__":
    main()
