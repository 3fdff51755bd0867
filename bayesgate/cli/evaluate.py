"""The command `evaluate`."""

import sys

import click

from bayesgate.cli.common import (
    SOME_IMAGES_FAILED,
    Flag,
    cache_option,
    format_option,
    report_option,
    set_option,
)
from bayesgate.cli.output import print_json, print_table


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@format_option("table", "json")
@report_option
@set_option
@cache_option
def evaluate(
    model: str, data: tuple[str, ...], style: str, options: dict[str, str], **flags: Flag
) -> None:
    """Measure MODEL on labelled DATA: class folders or label tables."""
    from bayesgate.model.stored import load

    result = load(model, options=options).evaluate(data, **flags)
    if style == "json":
        print_json(result)
    else:
        figures = ["images", "accuracy", "task_accuracy", "ece", "unknown"]
        print_table(figures, [[dict(result)[name] for name in figures]])
        click.echo()
        print_table(["task", "images", "accuracy"], (list(t.values()) for t in result["tasks"]))
    if result["errors"]:
        sys.exit(SOME_IMAGES_FAILED)
