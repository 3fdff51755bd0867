import csv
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


@pytest.fixture
def model(toy_model, real_digits, tmp_path):
    """A folder with a model of the digits 0 to 2."""
    model = toy_model()
    model.learn(real_digits.write(tmp_path / "learned", range(3), 20), task="low")
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def pool(real_digits, tmp_path):
    """Images to review, with a digit that the model lacks. Their folders tell tests the truth."""
    return real_digits.write(tmp_path / "pool", [0, 1, 2, 7], 15, start=50)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "model-review.csv"


@pytest.fixture
def decisions(table):
    def rows():
        text = table.read_text(encoding="utf-8-sig") if table.exists() else ""
        return list(csv.DictReader(text.splitlines()))

    return rows
