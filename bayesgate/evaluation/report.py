"""One self-contained HTML page about a table of predictions."""

from collections.abc import Mapping, Sequence
from typing import cast

import pandas as pd

from bayesgate.data.reading import DEFAULT, Reading
from bayesgate.data.sources import ImageSource
from bayesgate.evaluation.findings import UNCERTAIN_BELOW, find
from bayesgate.evaluation.pages import environment, thumbnails, write_page
from bayesgate.evaluation.scoring import Evaluation, flattering
from bayesgate.types import Label, PathLike


def write_report(
    path: PathLike,
    predictions: pd.DataFrame,
    sources: Sequence[ImageSource],
    truth: Sequence[Label] | None,
    task_of: Mapping[Label, str],
    *,
    model: str = "",
    reading: Reading = DEFAULT,
    evaluation: Evaluation | None = None,
) -> None:
    """`sources` and `truth` follow the rows; `task_of` covers the learned classes."""
    findings = find(predictions, truth, task_of)
    cards = [card for gallery in findings.galleries for card in gallery.cards.head]
    rows = sorted({cast(int, card["row"]) for card in cards})
    pictures = dict(zip(rows, thumbnails([sources[row] for row in rows], reading), strict=True))
    template = environment().get_template(
        "report.html", globals={"uncertain_below": UNCERTAIN_BELOW}
    )
    page = template.render(
        page=findings,
        thumbnails=pictures,
        model=model,
        evaluation=evaluation,
        cautions=flattering(evaluation) if evaluation else [],
        by_task={task["name"]: task for task in evaluation["tasks"]} if evaluation else {},
        by_class={each["label"]: each for each in evaluation["classes"]} if evaluation else {},
    )
    write_page(path, page)
