import base64
import html
import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from bayesgate.data.sources import iter_images
from bayesgate.errors import BayesGateError
from bayesgate.evaluation.report import write_report

DIGITS = list(iter_images(load_digits().images[:100] / 16))
TASKS = {"cat": "pets", "dog": "pets", "oak": "trees"}
MARKUP = ["<b>bold</b>", "$x$", '"><script>alert(1)</script>', "{{ 7 * 7 }}", "long" * 100]
# truth, label, confidence, novelty, unknown, error
CASES = [
    ("cat", "cat", 0.9, 1.0, False, None),
    ("cat", "dog", 0.6, 2.0, False, None),
    ("cat", "dog", 0.95, 1.0, False, None),
    ("dog", "dog", 1.0, 1.0, False, None),
    ("oak", "oak", 0.85, 5.0, True, None),
    ("fox", "dog", 0.5, 9.0, True, None),
    ("dog", None, None, None, None, "the file is empty"),
]


def predictions(cases, task_of=TASKS):
    names = ["truth", "label", "confidence", "novelty", "unknown", "error"]
    table = pd.DataFrame(cases, columns=names, dtype=object)
    table["task"] = table["label"].map(task_of)
    table["path"] = pd.Series([f"photos/{row}.jpg" for row in table.index], dtype=object)
    return table, table.pop("truth").tolist()


@pytest.fixture
def render(tmp_path):
    def write(table, truth, task_of=TASKS, sources=None):
        sources = sources or [DIGITS[row % 100] for row in range(len(table))]
        write_report(tmp_path / "new/report.html", table, sources, truth, task_of)
        return (tmp_path / "new/report.html").read_text("utf-8")

    return write


def section(page, name):
    return re.search(f'<section id="{name}".*?</section>', page, re.S).group()


def rows(page, name):
    found = re.findall("<tr>(.*?)</tr>", section(page, name), re.S)[1:]
    return [list(map(html.unescape, re.findall("<td[^>]*>([^<]+)</td>", row))) for row in found]


def figures(page):
    return dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page))


def shown(page, name):
    return [int(row) for row in re.findall(r'alt="photos/(\d+)', section(page, name))]


def test_an_evaluation_has_the_right_figures(render):
    page = render(*predictions(CASES))
    assert figures(page) == {
        "Accuracy": "60.0%",
        "Calibration error": f"{(0.1 + 0.6 + 0.95 + 0.15) / 5:.1%}",
        "Images answered": "6",
        "Uncertain": "2",
        "Unknown": "2",
        "Of classes never learned": "1",
        "Unreadable": "1",
    }
    assert rows(page, "tasks") == [["pets", "4", "50.0%"], ["trees", "1", "100.0%"]]
    assert rows(page, "classes")[0] == ["cat", "pets", "3", "33.3%", "81.7%", "0"]
    assert rows(page, "confused") == [["cat", "dog", "2 of 3"]]
    assert rows(page, "referral") == [
        ["20.0%", "0.85", "4", "75.0%", "30.1% to 95.4%"],
        ["60.0%", "0.95", "2", "50.0%", "9.5% to 90.5%"],
    ]
    assert rows(page, "never-learned") == [["fox", "dog", "1", "100.0%", "20.7% to 100.0%"]]
    assert rows(page, "unreadable") == [["photos/6.jpg", "the file is empty"]]
    assert section(page, "reliability").count("<circle") == 4
    galleries = [shown(page, name) for name in ("wrong", "uncertain", "unknown")]
    assert galleries == [[2, 1], [5, 1], [5, 4]]


def test_a_thumbnail_is_its_own_rows_image_and_small(render):
    table, truth = predictions(CASES)
    sources = list(iter_images(Image.new("L", (900, 450), 30 * row) for row in range(7)))
    page = render(table.set_axis(range(7, 0, -1)), truth, sources=sources)
    jpeg = re.search('base64,([^"]+)', section(page, "wrong")).group(1)
    thumbnail = Image.open(io.BytesIO(base64.b64decode(jpeg)))
    assert (thumbnail.size, thumbnail.getpixel((5, 5))) == ((160, 80), (60, 60, 60))


def test_predictions_without_truth(render):
    page = render(predictions(CASES)[0], None)
    assert "Accuracy" not in page
    assert rows(page, "classes")[0][:4] == ["dog", "pets", "4", "66.7%"]
    assert "<rect" in section(page, "confidence")
    assert shown(page, "confident") == [3, 0, 2]


def test_integer_labels_and_a_method_without_novelty(render):
    tasks = {0: "digits", 1: "digits"}
    cases = [(0, 0, 0.9, None, None, None), (1, 0, 0.7, None, None, None), CASES[5], CASES[6]]
    cases[2] = ("fox", 1, 0.9, None, None, None)
    table, truth = predictions(cases, tasks)
    page = render(table.astype({"label": "Int64", "unknown": "boolean"}), truth, tasks)
    assert rows(page, "confused") == [["1", "0", "1 of 1"]]
    assert "Unknown" not in figures(page)
    assert not re.search(r"\b(nan|None)\b", re.sub('base64,[^"]+', "", page))


@pytest.mark.parametrize("with_truth", [True, False])
@pytest.mark.parametrize(
    ("cases", "answered"),
    [([], "0"), (CASES[:1], "1"), (CASES[5:6], "1"), (CASES[6:], "0")],
    ids=["nothing", "one right", "only never learned", "only unreadable"],
)
def test_little_to_show(cases, answered, with_truth, render):
    table, truth = predictions(cases)
    assert figures(render(table, truth if with_truth else None))["Images answered"] == answered


@pytest.mark.posix("file names")
def test_a_file_that_has_gone_and_a_name_that_is_not_text(render, tmp_path):
    table, truth = predictions(CASES[1:2])
    table["path"] = pd.Series([os.fsdecode(b"caf\xe9\x1b.jpg")], dtype=object)
    page = render(table, truth, sources=list(iter_images(tmp_path / "gone.jpg")))
    assert "no longer readable" in page
    assert "caf\ufffd\ufffd.jpg" in page


def test_an_unwritable_path_is_named(tmp_path):
    cause = "directory" if os.name == "posix" else "denied"
    with pytest.raises(BayesGateError, match=f"cannot write .*{cause}"):
        write_report(tmp_path, predictions([])[0], [], None, TASKS)


@pytest.fixture
def large_page(render):
    """10,000 images of 100 classes, among which some names look like markup."""
    random = np.random.default_rng(0)
    names = [*MARKUP, *(f"class {number}" for number in range(100 - len(MARKUP)))]
    tasks = {name: MARKUP[index % len(MARKUP)] for index, name in enumerate(names)}
    cases = [
        (names[row % 100], names[(row + (draw > sure)) % 100], sure, draw, draw > 0.9, None)
        for row, (sure, draw) in enumerate(random.random((10_000, 2)))
    ]
    table, truth = predictions([*cases, (names[0], None, None, None, None, MARKUP[2])], tasks)
    table["path"] = MARKUP[2]
    return render(table, truth, tasks)


def test_a_large_report_is_bounded_and_self_contained(large_page):
    assert len(rows(large_page, "classes")) == 100
    assert large_page.count("<img") == 3 * 48
    assert len(large_page) < 1_000_000
    assert not re.search(r'<script|<b>|<link|url\(|(src|href)="(?!data:|#)', large_page)


PROBE = """<script>
function inspect(frame) {
  const page = frame.contentDocument, root = page.documentElement;
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.textContent,
    injected: page.querySelectorAll("b, script").length,
    drawn: [...page.images].filter(image => image.naturalWidth > 0).length,
    charts: [...page.querySelectorAll("svg")].map(svg => svg.getBoundingClientRect().height),
    styled: frame.contentWindow.getComputedStyle(page.querySelector(".gallery")).display,
    overflow: root.scrollWidth - root.clientWidth,
  });
}
</script><pre></pre><iframe width="400" onload="inspect(this)" srcdoc="%s"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_in_a_browser_as_narrow_as_a_phone(large_page, tmp_path):
    probe = tmp_path / "probe.html"
    probe.write_text('<meta charset="utf-8">' + PROBE % html.escape(large_page), "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root without it.
    command = ["chromium", *flags, "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.S).group(1)))
    assert all(name in seen["text"] for name in MARKUP)
    assert (seen["injected"], seen["drawn"], seen["overflow"]) == (0, 3 * 48, 0)
    assert seen["styled"] == "grid"
    assert len(seen["charts"]) == 2 and min(seen["charts"]) > 100
