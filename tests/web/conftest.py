import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from bayesgate.web import hosting


@pytest.fixture(scope="session")
def hosted():
    """Runs an application in a thread, on a free port, and gives its address."""

    @contextmanager
    def host(app):
        with hosting.listen("127.0.0.1", 0) as listener:
            server = hosting.server_for(app)
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            try:
                yield hosting.url_of(listener)
            finally:
                server.should_exit = True
                thread.join()

    return host


@pytest.fixture
def command():
    """Starts a command that runs until it is stopped, and gives the address that it prints."""
    started = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, "-m", "bayesgate", *map(str, arguments), "--port", "0"],
            stdout=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process, process.stdout.readline().split()[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return found

    return wait
