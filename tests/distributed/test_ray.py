"""The Ray engine. Whatever starts Ray runs in a network that has only loopback."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import bayesgate
from bayesgate.data.image_source import FileSource
from bayesgate.data.regions.region import Region
from bayesgate.data.regions.shared_file import SharedFile
from bayesgate.data.sources import iter_images
from bayesgate.distributed.engine import use_engine
from bayesgate.model.classifier import handle_of
from bayesgate.model.cluster.dealing import Work, held_out_of
from bayesgate.model.cluster.shares import in_shares

HERE = Path(__file__).parent


def run(command, **keywords):
    process = subprocess.Popen(command, start_new_session=True, **keywords)
    try:
        return process.wait(timeout=600)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("cases", ["ray_cases.py", "ray_on_s3.py"])
def test_a_cluster_against_one_process(cases, isolated, tmp_path):
    if "s3" in cases and not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on the PATH (it is in conda-forge)")
    options = ["-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "cases"]
    assert run([*isolated, sys.executable, "-m", "pytest", HERE / cases, *options]) == 0


def test_a_private_cluster_calls_nobody_and_leaves_nothing(
    isolated, toy_backbone, real_digits, tmp_path
):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    data, calls = real_digits.write(tmp_path / "digits", range(2)), tmp_path / "calls"
    traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind", "-o", calls]
    learn = ["learn", tmp_path / "model", data, "--backbone", toy_backbone, "--image-size", "16"]
    before = set(Path("/tmp").glob("ray-*"))
    command = [*isolated, *traced, sys.executable, "-m", "bayesgate", *learn, "--engine", "ray"]
    assert run(command) == 0
    found = re.findall(r"(connect|bind)\(.*?port=htons\((\d+)\).*?\"([^\"]+)\"", calls.read_text())
    assert {address for _, _, address in found} >= {"127.0.0.1"}
    outward = {each for each in found if not re.fullmatch(r"(::ffff:)?127\.0\.0\.1|::1", each[2])}
    assert outward == set()
    assert set(Path("/tmp").glob("ray-*")) <= before
    assert len(bayesgate.load(tmp_path / "model").classes_) == 2


def test_a_cluster_that_does_not_answer_is_named(isolated, toy_backbone, real_digits, tmp_path):
    data = real_digits.write(tmp_path / "digits", range(2))
    learn = ["learn", tmp_path / "model", data, "--backbone", toy_backbone, "--engine", "ray"]
    command = [*isolated, "env", "RAY_ADDRESS=127.0.0.1:6379", sys.executable, "-m", "bayesgate"]
    done = subprocess.run([*command, *learn], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "cannot join the Ray cluster at 127.0.0.1:6379" in done.stderr
    assert not (tmp_path / "model" / "manifest.json").exists()


def test_output_that_is_killed_three_times_has_the_rows_of_one_run(
    toy_model, real_digits, tmp_path
):
    model, output = toy_model(), tmp_path / "killed.csv"
    model.learn(*real_digits.take(range(3)))
    model.save(tmp_path / "model")
    paths = sorted(map(str, real_digits.write(tmp_path / "new", range(3), 100).rglob("*.png")))
    command = [
        sys.executable,
        "-m",
        "bayesgate",
        "predict",
        tmp_path / "model",
        "--paths-from",
        "-",
    ]
    listing, sizes = "".join(f"{path}\n" for path in [*paths, "absent.png"] * 20).encode(), [0]
    for _ in range(3):
        with subprocess.Popen([*command, "--output", output], stdin=subprocess.PIPE) as process:
            for line in listing.splitlines(keepends=True)[:-1]:  # It never sees the end.
                process.stdin.write(line)
                process.stdin.flush()
                if output.exists() and output.stat().st_size > sizes[-1] + 1000:
                    break
                time.sleep(0.004)
            process.kill()
        sizes.append(output.stat().st_size)
    for file in (output, tmp_path / "whole.csv"):
        assert (
            subprocess.run([*command, "--output", file], input=listing, check=False).returncode == 3
        )
    assert 0 < sizes[1] < sizes[2] < sizes[3] < output.stat().st_size
    ours, whole = (pd.read_csv(file) for file in (output, tmp_path / "whole.csv"))
    pd.testing.assert_frame_equal(ours, whole, atol=1e-9)


def test_the_default_engine_imports_no_ray(toy_backbone):
    program = (
        "import sys, bayesgate, numpy as np;"
        "model = bayesgate.Classifier(backbone=sys.argv[1], image_size=16);"
        "images = np.random.default_rng(0).integers(0, 255, (10, 16, 16, 3), 'uint8');"
        "model.learn(images, [0, 1] * 5); model.predict(images); sys.exit('ray' in sys.modules)"
    )
    assert run([sys.executable, "-c", program, toy_backbone]) == 0


def test_what_ray_cannot_do_is_refused_before_it_starts(toy_model, real_digits, monkeypatch):
    data = real_digits.take(range(2))
    with pytest.raises(bayesgate.OptionError, match="engine must be one of local, ray"):
        toy_model().learn(*data, engine="spark")
    with pytest.raises(bayesgate.OptionError, match="trains a network"):
        toy_model().learn(*data, engine="ray", shared_layers=1)
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(bayesgate.OptionError, match=r"bayesgate\[ray\]"):
        toy_model().learn(*data, engine="ray")


def test_a_share_ends_between_files():
    def frames(count):
        file = SharedFile(FileSource("clip.mp4"))
        return [Region(file, time=second) for second in range(count)]

    sources = [*frames(3), *frames(9), *frames(1), *frames(1100), FileSource("a.png")]
    shares = list(in_shares(sources, lambda source: source, 4))
    assert list(map(len, shares)) == [12, 1101, 1]
    assert [source for share in shares for source in share] == sources


@pytest.mark.posix("sparse files")
def test_large_files_are_dealt_and_held_out_by_their_likely_regions(toy_model, tmp_path):
    for number in range(200):
        with (tmp_path / f"{number}.tif").open("wb") as file:
            file.truncate(2**27)
    with use_engine("ray"):  # which starts no cluster yet
        slides = list(iter_images(sorted(tmp_path.iterdir()), tiles=224))
    assert {len(share) for share in in_shares(slides, lambda slide: slide, 256)} == {1}
    work = Work(slides, ["a", "b"] * 100, [slide.path for slide in slides])
    held = held_out_of(work, handle_of(toy_model()).state.learner)
    assert sorted(work.labels[row] for row in held) == ["a", "b"]  # and not a tenth of the slides
