"""What every contestant is given and hands back. It imports in either environment."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    tasks: list[list[tuple[str, int]]]  # each task's image files, with their classes
    questions: list[str]
    classes: int
    weights: str  # DINOv2-S as `transformers` saves it
    cores: int


def compete(answer: Callable[[Job], Sequence[object]]) -> None:
    """Read the job that the first argument names, and write the result to the second."""
    job = Job(**json.loads(Path(sys.argv[1]).read_bytes()))
    start = time.perf_counter()
    labels = answer(job)
    result = {"labels": labels, "seconds": time.perf_counter() - start}
    Path(sys.argv[2]).write_text(json.dumps(result))
