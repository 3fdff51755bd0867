"""Starts `serve` or `review` as a user would, and asks it over HTTP."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any, TypeAlias
from urllib.parse import urlsplit

Json: TypeAlias = Any


class Client:
    """One connection. It is light, since it shares the cores with the server."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._connection = HTTPConnection(parts.netloc, timeout=120)
        self._base = parts.path.rstrip("/")

    def ask(self, route: str, body: bytes | dict[str, object] | None = None) -> Json:
        headers = {"Content-Type": "application/json"} if isinstance(body, dict) else {}
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        method = "GET" if body is None else "POST"
        self._connection.request(method, f"{self._base}/{route}", content, headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        if response.status != 200:
            raise OSError(f"{route} gave {response.status}: {answer}")
        return answer


@contextmanager
def started(*arguments: object) -> Iterator[tuple[str, int]]:
    """The address that the command prints, and its process id."""
    line = [sys.executable, "-m", "bayesgate", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and (first := process.stdout.readline())):
                raise SystemExit(f"failed: {' '.join(line)}")
            yield first.split()[-1], process.pid
        finally:
            process.terminate()
