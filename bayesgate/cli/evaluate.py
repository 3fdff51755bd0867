"""The command `evaluate`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from bayesgate.cli.common import (
    SOME_IMAGES_FAILED,
    Flag,
    cache_option,
    format_option,
    report_option,
    set_option,
)
from bayesgate.cli.data_flags import data_flags
from bayesgate.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from bayesgate.evaluation.scoring import Accuracy, Evaluation


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@format_option("table", "json")
@report_option
@set_option
@cache_option
@data_flags
def evaluate(
    model: str, data: tuple[str, ...], style: str, options: dict[str, str], **flags: Flag
) -> None:
    """Measure MODEL on labelled DATA: class folders or label tables."""
    from bayesgate.model.stored import load

    result = load(model, options=options).evaluate(data, **flags)
    if style == "json":
        print_json(result)
    else:
        _print_tables(result)
    if result["errors"]:
        sys.exit(SOME_IMAGES_FAILED)


def _print_tables(result: Evaluation) -> None:
    accuracy = ["images", "accuracy", "95% interval"]
    others = ["balanced_accuracy", "task_accuracy", "ece", "unknown"]
    print_table([*accuracy, *others], [[*_cells(result), *(dict(result)[n] for n in others)]])
    if result["already_learned"] and (rest := result["without_already_learned"]):
        click.echo()
        print_table(
            ["already_learned", "other images", *accuracy[1:], "balanced_accuracy"],
            [[result["already_learned"], *_cells(rest), rest["balanced_accuracy"]]],
        )
    click.echo()
    print_table(["task", *accuracy], ([task["name"], *_cells(task)] for task in result["tasks"]))
    if result["classes"]:
        click.echo()
        print_table(
            ["class", "images", "recall", "95% interval", "precision"],
            ([each["label"], *_cells(each), each["precision"]] for each in result["classes"]),
        )
    if (groups := result["groups"]) == 1:
        say("The images are all of one group, which gives no interval.")
    elif groups:
        say(f"The intervals allow for the images being from {groups} groups.")
    if result["already_learned"] is None:
        say("The model has no ledger, so it cannot tell whether it has learned these images.")


def _cells(figures: Accuracy) -> list[object]:
    ends = figures["accuracy_interval"]
    return [figures["images"], figures["accuracy"], ends and "{:.3f} to {:.3f}".format(*ends)]
