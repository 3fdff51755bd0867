"""A write that fails half-way costs no older output, and the same command then works."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

_KILLED_WHILE_COPYING = """
import os, pathlib, shutil, signal, sys
import bayesgate

def refuse(*_):
    raise OSError("another disk")

def half(source, target):
    target.write(source.read(100))
    target.flush()
    os.kill(os.getpid(), signal.SIGTERM)

pathlib.Path.hardlink_to, shutil.copyfileobj = refuse, half
bayesgate.predict(sys.argv[1], sys.argv[2], sort_into=sys.argv[3])
"""


@contextmanager
def no_file_over(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("embed model pool", "features.npz"),
        ("predict model pool --report", "page.html"),
        ("evaluate model pool --report", "page.html"),
        ("suggest model pool --report", "page.html"),
        ("check pool --no-suspects --report", "page.html"),
        ("preview pool --model model", "sheet.png"),
    ],
)
def test_a_full_disk_keeps_the_old_output(taught, run, tmp_path, monkeypatch, line, name):
    monkeypatch.chdir(taught)
    run(*line.split(), out := tmp_path / name)
    before = out.read_bytes()
    with no_file_over(len(before) // 2):
        said = run(*line.split(), out, code=1).stderr
    assert f"cannot write {out}: File too large" in said
    assert list(tmp_path.iterdir()) == [out] and out.read_bytes() == before
    run(*line.split(), out)


@pytest.mark.posix("signals")
def test_a_signal_while_sorting_leaves_no_half_image(taught, answer, tmp_path):
    places = [taught / "model", taught / "pool", tmp_path]
    killed = subprocess.run([sys.executable, "-c", _KILLED_WHILE_COPYING, *places], check=False)
    assert killed.returncode == -signal.SIGTERM
    rows = answer("predict", *places[:2], "--sort-into", tmp_path)
    assert all(Path(row["sorted_to"]).name == Path(row["path"]).name for row in rows)
    again = answer("predict", taught / "model", tmp_path)
    assert len(again) == len(rows) and not any(row["error"] for row in again)
