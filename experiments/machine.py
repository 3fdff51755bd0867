"""The machine that a figure was measured on."""

import functools
import platform
from typing import TypedDict

import cpuinfo
import psutil

from bayesgate.distributed.devices import active_workers, has_gpus, replica_count, use_devices
from bayesgate.runtime import usable_cores
from bayesgate.types import Devices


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


def devices_in_use(devices: Devices) -> str:
    """A line for the start of a run, so that none falls back to the CPU unsaid."""
    with use_devices(devices):
        replicas, cluster = replica_count(), active_workers()
    if not has_gpus(1):
        where = f"the CPU, {usable_cores()} cores; no GPU is visible (make's GPU=1 installs CUDA)"
    else:
        import tensorflow as tf

        gpus = tf.config.get_visible_devices("GPU")[:replicas]
        details = map(tf.config.experimental.get_device_details, gpus)
        where = ", ".join(each.get("device_name", "a GPU") for each in details)
    return f"devices: {where}" + (f"; {replicas} replicas on all workers" if cluster else "")
