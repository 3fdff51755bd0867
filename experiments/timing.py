"""Two clocks: the wall's, and the process's CPU time, which other programs disturb far less."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import pydantic


class Seconds(pydantic.BaseModel):
    wall: float = 0.0
    cpu: float = 0.0  # summed over this process's threads; blind to a GPU


@contextmanager
def stopwatch() -> Iterator[Seconds]:
    """The value is filled in when the block ends."""
    seconds = Seconds()
    wall, cpu = time.perf_counter(), time.process_time()
    yield seconds
    seconds.wall = time.perf_counter() - wall
    seconds.cpu = time.process_time() - cpu
