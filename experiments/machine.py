"""The machine that a figure was measured on."""

import functools
import platform
from typing import TypedDict

import cpuinfo
import psutil

from bayesgate.runtime import usable_cores


class Machine(TypedDict):
    system: str
    processor: str
    cores: int
    memory_gb: float


@functools.cache
def machine() -> Machine:
    return {
        "system": platform.system(),
        "processor": cpuinfo.get_cpu_info().get("brand_raw", platform.machine()),
        "cores": usable_cores(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
    }
