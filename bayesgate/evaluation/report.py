"""One self-contained HTML page about a table of predictions."""

import base64
import io
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import jinja2
import pandas as pd

from bayesgate.data.sources import ImageSource
from bayesgate.errors import BayesGateError, ImageError
from bayesgate.evaluation.findings import UNCERTAIN_BELOW, Gallery, find
from bayesgate.types import Label

_THUMBNAIL_PIXELS = 160
_DECODING_THREADS = 2  # Each may hold a full-size photo.
# Control and direction characters would hide or reorder text; surrogates cannot be written.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(
    path: str | os.PathLike[str],
    predictions: pd.DataFrame,
    sources: Sequence[ImageSource],
    truth: Sequence[Label] | None,
    task_of: Mapping[Label, str],
) -> None:
    """`sources` and `truth` follow the rows; `task_of` covers the learned classes."""
    findings = find(predictions, truth, task_of)
    page = _template().render(page=findings, thumbnails=_thumbnails(findings.galleries, sources))
    file = Path(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BayesGateError(f"cannot write the report {file}: {error.strerror}") from error


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = _percent
    environment.filters["number"] = "{:,}".format
    return environment.get_template("report.html", globals={"uncertain_below": UNCERTAIN_BELOW})


def _printable(value: object) -> object:
    if hasattr(value, "__html__") or not isinstance(value, str):  # A macro's output is finished.
        return value
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", value)


def _percent(share: float) -> str:
    return "\N{EN DASH}" if pd.isna(share) else f"{share:.1%}"


def _thumbnails(
    galleries: Sequence[Gallery], sources: Sequence[ImageSource]
) -> dict[int, str | None]:
    rows = sorted({card["row"] for gallery in galleries for card in gallery.cards.head})
    with ThreadPoolExecutor(_DECODING_THREADS) as pool:
        return dict(zip(rows, pool.map(_thumbnail, [sources[row] for row in rows]), strict=True))


def _thumbnail(source: ImageSource) -> str | None:
    try:
        image = source.open()
    except ImageError:  # The file has gone since it was classified.
        return None
    image.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
