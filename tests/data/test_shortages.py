"""Each runs in a process of its own, under a real limit."""

import subprocess
import sys

import pytest
from PIL import Image

PROGRAM = """
import os, resource, sys
from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateError

def outcomes(limit, value, paths):
    before = resource.getrlimit(limit)
    for path in paths:
        resource.setrlimit(limit, (value, before[1]))
        try:
            next(iter_images(path)).open()
        except BayesGateError as error:
            print(type(error).__name__, error)
        resource.setrlimit(limit, before)

pages = int(open("/proc/self/statm").read().split()[0])
files = sorted(os.path.join(sys.argv[1], name) for name in os.listdir(sys.argv[1]))
outcomes(resource.RLIMIT_AS, pages * resource.getpagesize() + 45 * 2**20, files)
outcomes(resource.RLIMIT_NOFILE, 3, [files[0], sys.argv[1]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")
def test_a_shortage_is_never_blamed_on_the_image(tmp_path):
    image = Image.new("RGB", (3000, 3000), "teal")
    image.save(tmp_path / "a.jpg", progressive=True, subsampling=0)
    image.save(tmp_path / "b.webp", method=0)
    image.save(tmp_path / "c.tif", compression="tiff_lzw")
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, text=True
    )
    causes = [line.split(" while")[0] for line in result.stdout.splitlines()]
    expected = ["ShortageError out of memory"] * 3 + ["ShortageError too many open files"] * 2
    assert causes == expected, result.stderr
