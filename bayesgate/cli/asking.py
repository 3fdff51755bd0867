"""The commands that read a model."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import click

from bayesgate.cli.common import (
    SOME_IMAGES_FAILED,
    cache_option,
    format_option,
    report_option,
    set_option,
)
from bayesgate.cli.output import print_json, print_rows, print_table, say


@click.command()
@click.argument("model")
@click.argument("images", metavar="IMAGE_OR_FOLDER...", nargs=-1)
@click.option(
    "--paths-from",
    type=click.File("rb"),
    metavar="FILE",
    help="Read more paths from FILE, one a line; - is standard input.",
)
@format_option("table", "csv", "json", "jsonl")
@report_option
@click.option("--task", metavar="NAME", help="Answer among this task's classes only.")
@click.option("--top-k", type=int, default=1, metavar="K", help="Also give the runners-up.")
@click.option(
    "--coverage",
    type=float,
    metavar="SHARE",
    help="Add a set of labels that holds the true one this often. Needs calibrate.",
)
@set_option
@click.option(
    "--cache/--no-cache",
    default=None,
    help="Also write the feature cache, or do not even read it.",
)
def predict(
    model: str,
    images: tuple[str, ...],
    paths_from: BinaryIO | None,
    style: str,
    report: str | None,
    options: dict[str, str],
    **flags: Any,
) -> None:
    """Say what each image shows, and how far to trust the answer."""
    if not images and paths_from is None:
        raise click.UsageError("give images or folders, or --paths-from")
    from bayesgate.data.sources import iter_images
    from bayesgate.model.stored import load

    classifier = load(model, options=options)
    listed = (os.fsdecode(line.rstrip(b"\r\n")) for line in paths_from or () if line.strip())
    sources: Any = iter_images(itertools.chain(images, listed))
    if report or paths_from is None:
        sources = list(sources)  # so that the progress bar knows the time left
    if report:
        table = classifier.predict(sources, report=report, **flags)
        rows: Any = table.astype(object).where(table.notna(), None).to_dict("records")
    else:
        rows = classifier.predict_iter(sources, **flags)
    failed = answered = 0

    def counting(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        nonlocal failed, answered
        for row in rows:
            failed += row["error"] is not None
            answered += row["error"] is None
            yield row

    print_rows(counting(rows), style)
    if failed:
        say(f"{failed} of {failed + answered} images could not be read", error=True)
        sys.exit(SOME_IMAGES_FAILED if answered else 1)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@format_option("table", "json")
@report_option
@set_option
@cache_option
def evaluate(
    model: str, data: tuple[str, ...], style: str, options: dict[str, str], **flags: Any
) -> None:
    """Measure MODEL on labelled DATA: class folders or label tables."""
    from bayesgate.model.stored import load

    result = load(model, options=options).evaluate(data, **flags)
    if style == "json":
        print_json(result)
    else:
        figures = ["images", "accuracy", "task_accuracy", "ece", "unknown"]
        print_table(figures, [[result[name] for name in figures]])
        click.echo()
        print_table(["task", "images", "accuracy"], (list(t.values()) for t in result["tasks"]))
    if result["errors"]:
        sys.exit(SOME_IMAGES_FAILED)


@click.command()
@click.argument("model")
@format_option("table", "json")
def info(model: str, style: str) -> None:
    """Show MODEL's settings and tasks."""
    from bayesgate.storage.folder import ModelFolder
    from bayesgate.types import listed

    manifest, blobs = ModelFolder(model).open()
    about = manifest.describe(blobs.values())
    if style == "json":
        return print_json(about)
    features = about["features"]
    say(f"method    {about['method']}, seed {about['seed']}")
    say(f"options   {', '.join(f'{name}={value}' for name, value in about['options'].items())}")
    say(
        f"backbone  {features['name']} at {features['image_size']} px, {features['resize']}, "
        f"{features['pooling']}, {features['precision']}"
    )
    if about["gate_backbone"]:
        say(f"gate      {about['gate_backbone']}")
    origin = f"revision {features['revision']}" if features["revision"] else "stored in the model"
    say(f"weights   sha256 {features['weights_digest'][:16]}, {origin}")
    calibrated = ", calibrated for prediction sets" * about["calibrated"]
    say(f"folder    format {about['format_version']}, {about['bytes'] / 1e6:.1f} MB{calibrated}")
    click.echo()
    print_table(
        ["task", "images", "classes", "learned", "data digest", "version"],
        (
            [
                task["name"],
                task["images"],
                f"{len(task['classes'])}: {listed(task['classes'])}",
                task["date"],
                task["data_digest"][:12],
                task["library_version"],
            ]
            for task in about["tasks"]
        ),
    )


@click.command()
@click.argument("model")
@click.argument("out")
@format_option("savedmodel", "onnx", "litert")
def export(model: str, out: str, style: str) -> None:
    """Write MODEL as one artefact, from pixels to class probabilities and novelty."""
    from bayesgate.deploy.export import export as write

    write(model, out, style)
    say(f"Wrote {out}.")
