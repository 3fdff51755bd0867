"""The workers that TF_CONFIG names, and a roll call of them.

TensorFlow waits for ever, deaf to Ctrl-C, for a worker that never starts. So the workers first
report to the chief's port, and TensorFlow takes over only when all are there.
"""

import os
import socket
import time
from contextlib import ExitStack, suppress
from typing import Annotated, Literal, Self

import pydantic

from bayesgate.errors import OptionError, TrainingError

DEFAULT_TIMEOUT = "120"  # seconds
_PAUSE = 0.5  # seconds between calls, and the longest wait for a caller to speak
_START = b"start\n"

_Role = Literal["chief", "worker"]
_Address = Annotated[str, pydantic.StringConstraints(pattern=r"^[\w.:\[\]-]+:[0-9]{1,5}$")]
_Seconds = Annotated[float, pydantic.Field(gt=0, le=1e6)]


class _Task(pydantic.BaseModel):
    type: _Role
    index: pydantic.NonNegativeInt


class Cluster(pydantic.BaseModel):
    """Workers are numbered as TensorFlow numbers them, from the chief at 0."""

    cluster: dict[_Role, list[_Address]]
    task: _Task

    @classmethod
    def from_environment(cls) -> Self:
        if not (text := os.environ.get("TF_CONFIG")):
            raise OptionError("devices 'multi-worker' needs TF_CONFIG: docs/guides/distributed.md")
        try:
            config = cls.model_validate_json(text)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(["TF_CONFIG", *map(str, problem["loc"])])
            raise OptionError(f"{place!r} cannot be used: {problem['msg']}") from None
        if config.task.index >= len(config.cluster.get(config.task.type, [])):
            raise OptionError(f"TF_CONFIG lists no {config.task.type} {config.task.index}")
        if len(config.cluster.get("chief", [])) > 1:
            raise OptionError("TF_CONFIG lists more than one chief")
        if len(set(config.addresses)) < len(config.addresses):
            raise OptionError("TF_CONFIG lists the same address twice")
        return config

    @property
    def addresses(self) -> list[str]:
        return self.cluster.get("chief", []) + self.cluster.get("worker", [])

    @property
    def number(self) -> int:
        chiefs = len(self.cluster.get("chief", [])) if self.task.type == "worker" else 0
        return chiefs + self.task.index

    def roll_call(self, timeout: float) -> None:
        """Return once every worker is running, or say who is missing after `timeout` seconds."""
        host, _, port = self.addresses[0].rpartition(":")
        deadline = time.monotonic() + timeout
        if self.number == 0:
            if missing := self._await_workers(int(port), deadline):
                raise TrainingError(
                    f"no word from {', '.join(missing)} within {timeout:g} s: "
                    "start the same command on every worker in TF_CONFIG"
                )
        elif not self._await_start(host.strip("[]"), int(port), deadline):
            raise TrainingError(
                f"the chief at {self.addresses[0]} did not start the run within {timeout:g} s: "
                "it is not running, or it is waiting for another worker"
            )

    def _await_workers(self, port: int, deadline: float) -> list[str]:
        both = socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both else socket.AF_INET
        try:
            server = socket.create_server(("", port), family=family, dualstack_ipv6=both)
        except (OSError, OverflowError) as error:
            raise TrainingError(f"the chief cannot listen on port {port}: {error}") from None
        missing = {f"{address}\n".encode(): address for address in self.addresses[1:]}
        present = []
        with ExitStack() as callers:
            with server:
                server.settimeout(_PAUSE)
                while missing and time.monotonic() < deadline:
                    with suppress(OSError):
                        caller = callers.enter_context(server.accept()[0])
                        caller.settimeout(_PAUSE)
                        if missing.pop(caller.recv(512), None):
                            present.append(caller)
                        else:
                            caller.close()
            for caller in () if missing else present:
                with suppress(OSError):
                    caller.sendall(_START)
        return list(missing.values())

    def _await_start(self, host: str, port: int, deadline: float) -> bool:
        # Any other answer is from the chief's previous command, which still holds the port.
        while (left := deadline - time.monotonic()) > 0:
            with suppress(OSError), socket.create_connection((host, port), left) as chief:
                chief.sendall(f"{self.addresses[self.number]}\n".encode())
                if chief.recv(len(_START)) == _START:
                    return True
            time.sleep(_PAUSE)
        return False


def start_timeout() -> float:
    """How many seconds a worker waits for the others to start."""
    text = os.environ.get("BAYESGATE_WORKER_TIMEOUT", DEFAULT_TIMEOUT)
    try:
        return pydantic.TypeAdapter(_Seconds).validate_python(text)
    except pydantic.ValidationError:
        raise OptionError(f"BAYESGATE_WORKER_TIMEOUT must be seconds, not {text!r}") from None
