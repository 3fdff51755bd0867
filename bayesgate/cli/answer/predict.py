"""The command `predict`."""

import sys
from collections.abc import Iterable, Mapping
from typing import BinaryIO, cast

import click

from bayesgate.cli.common import (
    SOME_IMAGES_FAILED,
    Flag,
    format_option,
    report_option,
    set_option,
)
from bayesgate.cli.data_flags import source_flags
from bayesgate.cli.decision_flags import situation_flags
from bayesgate.cli.engine_flag import engine_option
from bayesgate.cli.help_groups import Grouped
from bayesgate.cli.label_output import as_shown
from bayesgate.cli.output import print_rows, say
from bayesgate.cli.region_flags import region_output_flags
from bayesgate.model.keywords import PredictKeywords
from bayesgate.types import counted


@click.command(cls=Grouped)
@click.argument("model")
@click.argument("images", metavar="IMAGE_OR_FOLDER...", nargs=-1)
@click.option(
    "--paths-from",
    type=click.File("rb"),
    metavar="FILE",
    help="Read more paths from FILE, one a line; - is standard input.",
)
@format_option("table", "csv", "json", "jsonl")
@click.option(
    "--output",
    metavar="FILE",
    help="Write to FILE (.csv, .jsonl or .parquet) as it goes. The same command again resumes.",
)
@report_option
@click.option("--task", metavar="NAME", help="Answer among this task's classes only.")
@click.option("--top-k", type=int, default=1, metavar="K", help="Also give the runners-up.")
@click.option(
    "--coverage",
    type=float,
    metavar="SHARE",
    help="Add a set of labels that holds the true one this often. Needs calibrate.",
)
@click.option(
    "--each-class", is_flag=True, help="Hold that coverage for every class, and not on average."
)
@click.option(
    "--sort-into", metavar="FOLDER", help="Link or copy each image into a folder for its class."
)
@click.option(
    "--min-confidence",
    type=float,
    metavar="P",
    help="Less confident images are sorted into _review, or climb the taxonomy.",
)
@situation_flags
@set_option
@click.option(
    "--cache/--no-cache",
    default=None,
    help="Also write the feature cache, or do not even read it.",
)
@engine_option
@source_flags
@region_output_flags
def predict(
    model: str,
    images: tuple[str, ...],
    paths_from: BinaryIO | None,
    style: str,
    options: dict[str, str],
    **flags: Flag,
) -> None:
    """Say what each image shows, and how far to trust the answer."""
    if not images and paths_from is None and not flags["boxes"]:
        raise click.UsageError("give images or folders, or --paths-from")
    from bayesgate.model.handle import Handle
    from bayesgate.model.predict.region_outputs import with_same_columns
    from bayesgate.model.predict.run import Run

    # As a stream, `listed` gives an error row for an odd path, where an argument ends the run.
    lines = (line.rstrip(b"\r\n") for line in paths_from or () if line.strip())
    listed = (line.decode("utf-8-sig", "surrogateescape") for line in lines)
    keywords = cast(PredictKeywords, flags)
    run = Run(Handle.open(model, options), [*images, listed], keywords, listing=not paths_from)
    rows: Iterable[Mapping[str, object]] = run.rows()
    if run.output:
        say(f"Wrote {counted(sum(1 for _ in rows), 'row')} to {flags['output']}.", error=True)
        run.failed += run.output.failed_earlier
        run.answered += run.output.earlier - run.output.failed_earlier
    else:
        if not flags["per_file"]:
            rows = map(run.with_predicted, rows) if style == "csv" else rows
            rows = map(as_shown, rows) if style == "table" else rows
        print_rows(with_same_columns(rows) if style in ("csv", "table") else rows, style)
    if run.failed:
        say(f"{run.failed} of {run.failed + run.answered} images could not be read", error=True)
        sys.exit(SOME_IMAGES_FAILED if run.answered else 1)
