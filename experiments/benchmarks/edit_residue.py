"""What stays when images are forgotten on another processor than the one that learned them."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import bayesgate
from experiments.benchmarks.saving import Benchmark
from experiments.datasets.load import load_dataset

LEARNED, FORGOTTEN = 300, 15


def main() -> None:
    benchmark = Benchmark(__file__, __doc__)
    benchmark.parser.add_argument(
        "--elsewhere",
        default="valgrind --tool=none -q",
        help="runs a command as on another processor; Valgrind's has no AVX-512 and no VNNI",
    )
    elsewhere = shlex.split(benchmark.start().elsewhere)
    data = load_dataset("field/waste")
    rows = np.random.default_rng(0).permutation(len(data.train))[:LEARNED]
    train, kept = data.train.subset(rows), data.train.subset(rows[FORGOTTEN:])
    gone = [str(source.path) for source in train.sources[:FORGOTTEN]]
    table = benchmark.table("forgotten on", "largest change", "mean change", "labels changed")

    never = bayesgate.Classifier(fast=True)
    never.learn(kept)
    expected = never.predict_proba(data.test.sources, cache=True)
    for title, prefix in (("this processor", []), ("another", elsewhere), ("not at all", None)):
        model = bayesgate.Classifier(fast=True)
        model.learn(train)
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder)
            if prefix is not None:
                command = [sys.executable, "-m", "bayesgate", "forget", folder, "--images", *gone]
                uncached = {**os.environ, "BAYESGATE_CACHE": "off"}
                subprocess.run([*prefix, *command], env=uncached, check=True, stdout=sys.stderr)
            found = bayesgate.load(Path(folder)).predict_proba(data.test.sources, cache=True)
        change = np.abs(found - expected).max(axis=1)
        others = int((found.argmax(axis=1) != expected.argmax(axis=1)).sum())
        table.add(title, f"{change.max():.1e}", f"{change.mean():.1e}", f"{others} of {len(found)}")


if __name__ == "__main__":
    main()
