"""The notebooks as they are committed. `make notebooks` executes them."""

import re
from itertools import pairwise

import nbformat
import pytest

from experiments.folders import NOTEBOOKS

FIGURES = {
    "thesis-chapter-3": [f"3.{number}" for number in range(3, 9)],
    "thesis-chapter-4": [f"4.{number}" for number in range(2, 13)],
    "layer-sharing": ["1"],
}


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_reads_well_unopened(path):
    assert path.stat().st_size < 1e6
    cells = nbformat.read(path, 4).cells
    assert all(cell.execution_count for cell in cells if cell.cell_type == "code")
    captioned = [
        re.match(r"\*\*Figure ([\d.]*\d)\.\*\*", caption.source)
        for cell, caption in pairwise(cells)
        if any("image/png" in output.get("data", ()) for output in cell.get("outputs", ()))
    ]
    assert [found[1] for found in captioned if found] == FIGURES.get(path.stem, [])
