"""Figures from result tables. Lines are means over runs, and bands one standard deviation."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from experiments.tables import Results

SHARES = {
    "gate_accuracy": "right task",
    "accuracy": "accuracy",
    "accuracy_given_task": "accuracy with the task given",
}
PANEL = (4.4, 3.3)  # inches
DPI = 100


def accuracy_curves(*results: Results, metrics: Sequence[str] = tuple(SHARES)) -> Figure:
    """A row of panels for each of `results`: shares of the test images as tasks are added."""
    figure, axes = _panels(len(results), len(metrics), results[0])
    for result, row in zip(results, axes, strict=True):
        for metric, axis in zip(metrics, row, strict=True):
            _lines(axis, result, metric)
            axis.set_title(f"{result.task_count} tasks: {SHARES[metric]}")
            axis.yaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(figure)


def inference_curves(*results: Results) -> Figure:
    """A panel for each of `results`: the time to answer as tasks are added."""
    figure, (row,) = _panels(1, len(results), results[0])
    for result, axis in zip(results, row, strict=True):
        _lines(axis, result, "inference_ms")
        axis.set(title=f"{result.task_count} tasks: inference from cached features", ylim=(0, None))
        axis.set_ylabel(f"{result.clock} ms an image")
    return _with_legend(figure)


def task_matrices(results: Results) -> Figure:
    """A heat map a method: the accuracy on each task after each later one."""
    matrix = results.matrix[results.matrix["method"].isin(results.incremental()["method"])]
    methods = matrix.groupby("method", sort=False)
    columns = min(len(methods), 4)
    figure, axes = _panels(-(-len(methods) // columns), columns, results)
    panels = [axis for row in axes for axis in row]
    for (method, rows), axis in zip(methods, panels, strict=False):
        metric = "accuracy" if rows["accuracy"].notna().any() else "accuracy_given_task"
        cells = rows.pivot_table(metric, index="tasks_learned", columns="task")
        bar = {"format": PercentFormatter(1)}
        sns.heatmap(cells, vmin=0, vmax=1, cmap="viridis", ax=axis, cbar_kws=bar)
        axis.set(title=f"{method}: {SHARES[metric]}", xlabel="task tested", ylabel="tasks learned")
        axis.grid(False)
    for unused in panels[len(methods) :]:
        unused.remove()
    return figure


def threshold_histogram(results: Results, method: str) -> Figure:
    """Where `method`, an AutBay, put its first task's threshold (thesis figure 4.2)."""
    run = next(run for run in results.about["runs"] if run["setup"]["entry"]["label"] == method)
    found = run["first_task_details"]["histogram"]
    figure, ((axis,),) = _panels(1, 1, results)
    axis.stairs(found["counts"], found["edges"], fill=True, label="training images")
    axis.axvline(found["otsu"], color="black", linestyle=":", label="Otsu's split")
    axis.axvline(found["value"], color="black", linestyle="--", label="threshold")
    axis.set(title=f"{method}, task 1 of {results.task_count}", xlabel="uncertainty")
    return _with_legend(figure)


def standard_figures(results: Results) -> dict[str, Figure]:
    """What every experiment draws, by file name."""
    if results.incremental().empty:
        return {}
    return {
        "accuracy": accuracy_curves(results),
        "inference": inference_curves(results),
        "matrix": task_matrices(results),
    }


def save(figures: Mapping[str, Figure], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=DPI, bbox_inches="tight")
        plt.close(figure)


def _panels(rows: int, columns: int, results: Results) -> tuple[Figure, list[list[Axes]]]:
    size = (PANEL[0] * columns, PANEL[1] * rows + 0.4)
    with sns.axes_style("whitegrid"):
        figure, axes = plt.subplots(
            rows, columns, figsize=size, squeeze=False, layout="constrained"
        )
    caption = textwrap.fill(results.provenance, 55 * columns)
    figure.suptitle(caption, fontsize="medium", parse_math=False)
    return figure, axes.tolist()


def _lines(axis: Axes, results: Results, metric: str) -> None:
    """A method keeps its colour in every panel. One that learns all at once is a level line."""
    methods = list(results.metrics["method"].unique())
    palette = sns.color_palette("colorblind" if len(methods) <= 10 else "husl", len(methods))
    colours = dict(zip(methods, palette, strict=True))
    steps: pd.DataFrame = results.incremental()
    sns.lineplot(
        steps,
        x="tasks_learned",
        y=metric,
        hue="method",
        style="method",
        palette=colours,
        markers=results.task_count <= 20,
        errorbar="sd",
        ax=axis,
    )
    if metric == "accuracy":
        references = results.metrics.drop(steps.index).groupby("method")[metric].mean()
        for method, level in references.items():
            axis.axhline(level, color="black", linewidth=1, label=f"{method}, all at once")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axis.set(xlabel="tasks learned", ylabel="")


def _with_legend(figure: Figure) -> Figure:
    entries: dict[str, Artist] = {}
    for axis in figure.axes:
        handles, labels = axis.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        axis.legend().remove()
    figure.legend(entries.values(), entries.keys(), loc="outside right center", frameon=False)
    figure.set_figwidth(figure.get_figwidth() + 2)
    return figure
