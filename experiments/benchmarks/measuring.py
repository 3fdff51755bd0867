"""Times work and weighs processes."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    return statistics.median(seconds(work) for _ in range(repeats))


def seconds_and_megabytes(command: Sequence[object], cache: Path) -> tuple[float, float]:
    """A process's time and peak memory. Linux counts its parent's peak too, so keep that small."""
    line = list(map(str, command))
    start = time.perf_counter()
    process = subprocess.Popen(
        line, stdout=subprocess.DEVNULL, env={**os.environ, "BAYESGATE_CACHE": str(cache)}
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(line)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
