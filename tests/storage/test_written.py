"""An output is whole, or what was there stays."""

import errno
import io
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from bayesgate import BayesGateError
from bayesgate.data.layouts.entries import entry_at
from bayesgate.storage.outputs import TakenError, written

_WRITER = """
import os, sys
from bayesgate.storage.outputs import written
with written(sys.argv[1]) as file:
    file.write(b"new")
    file.flush()
    if sys.argv[2:]:
        os.kill(os.getpid(), int(sys.argv[2]))
print(" and more", end="")
"""


@pytest.fixture
def old(tmp_path):
    (file := tmp_path / "out.png").write_bytes(b"old")
    return file


def write(path, content=b"new", **keywords):
    with written(path, **keywords) as file:
        file.write(content)


def test_a_full_disk_leaves_the_old_file_and_no_other(old, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(BayesGateError, match=r"out\.png: No space left"):
        write(old)
    assert list(old.parent.iterdir()) == [old] and old.read_bytes() == b"old"


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.posix("signals")
def test_a_signal_leaves_the_old_file_and_nothing_that_is_read(old, name):
    number = signal.Signals[name].value
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    line = [sys.executable, "-c", heeding + _WRITER, old, str(number)]
    run = subprocess.run(line, capture_output=True)  # a background job inherits SIGINT as ignored
    assert run.returncode == -number and old.read_bytes() == b"old"
    assert [entry.name for entry in entry_at(str(old.parent)).children()] == [old.name]


@pytest.mark.posix("symbolic links")
def test_a_file_keeps_its_mode_and_a_link_its_place(old, tmp_path):
    old.chmod(0o640)
    (link := tmp_path / "link").symlink_to(old)
    write(link)
    assert link.is_symlink() and old.read_bytes() == b"new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    write(new := tmp_path / "deep" / ("n" * 255))
    (plain := tmp_path / "plain").touch()
    assert new.stat().st_mode == plain.stat().st_mode


def test_a_text_wrapper_may_close_the_file(old):
    with written(old) as file, io.TextIOWrapper(file, "utf-8") as text:
        text.write("é")
    assert old.read_text("utf-8") == "é"


@pytest.mark.posix("/dev/stdout")
def test_standard_output_is_written_where_it_stands_also_in_a_file(old):
    command = [sys.executable, "-c", _WRITER, "/dev/stdout"]
    assert subprocess.run(command, capture_output=True).stdout == b"new and more"
    with old.open("ab") as file:
        subprocess.run(command, stdout=file, check=True)
    assert old.read_bytes() == b"oldnew and more"


@pytest.mark.posix("named pipes")
def test_a_named_pipe_stays_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=write, args=[pipe])
    writer.start()
    assert pipe.read_bytes() == b"new" and pipe.is_fifo()
    writer.join()


@pytest.mark.parametrize("links", [True, False])
def test_a_name_that_must_be_free_is_not_replaced(old, monkeypatch, links):
    def refuse(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with pytest.raises(TakenError):
        write(old, replace=False)
    write(free := old.with_name("free"), replace=False)
    assert {f: f.read_bytes() for f in old.parent.iterdir()} == {old: b"old", free: b"new"}
