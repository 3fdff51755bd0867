"""The slides' figure 1: the GP, the distance between consecutive trials, and the best so far."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesgate.layer_search.curve import POINT, Curve
from bayesgate.layer_search.settings import StrategyName
from bayesgate.layer_search.strategies import STRATEGIES

_BLUE, _GREEN, _RED = "#0072b2", "#009e73", "#d55e00"
_BAND = 1.96  # standard deviations


def search_figure(searches: Mapping[str, tuple[Curve, StrategyName]], seed: int) -> Figure:
    """Three panels for each search, under its title."""
    figure = Figure(figsize=(7, 4.6 * len(searches)), layout="constrained")
    rows = figure.subfigures(len(searches), squeeze=False)[:, 0]
    for row, (title, (curve, strategy)) in zip(rows, searches.items(), strict=True):
        row.suptitle(title, parse_math=False)
        panels = list(row.subplot_mosaic("AB;AC", width_ratios=[5, 2]).values())
        _draw_process(panels[0], curve, strategy, seed)
        _draw_steps(panels[1], curve)
        _draw_best(panels[2], curve)
        for panel in panels:
            panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        row.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw_process(axes: Axes, curve: Curve, strategy: StrategyName, seed: int) -> None:
    # A search with nothing left to gain, or one without a GP, has observations only.
    open_ended = len(curve.untried) > 0 and curve.recommended < curve.depth
    belief = STRATEGIES[strategy](curve, seed).belief if open_ended else None
    on_distance = strategy == "slides"
    tried = list(curve.accuracies)
    observed = {
        n: (curve.distance(n) if on_distance else curve.accuracies[n]) / POINT for n in tried
    }
    if belief is not None:
        layers = np.arange(curve.depth + 1)
        mean, band = belief.mean / POINT, _BAND * belief.deviation / POINT
        axes.plot(layers, mean, color=_BLUE, label="GP mean")
        axes.fill_between(
            layers, mean - band, mean + band, color=_BLUE, alpha=0.15, lw=0, label="95% band"
        )
        improvement = belief.expected_improvement / (POINT if on_distance else 1)
        twin = axes.twinx()
        twin.fill_between(layers, improvement, color=_GREEN, alpha=0.5, lw=0, label="acquisition")
        unit = "points" if on_distance else "layers"
        twin.set_ylabel(f"expected improvement ({unit})", color=_GREEN)
        twin.set_ylim(0, 4 * improvement.max() or 1)
    level = 0 if on_distance else curve.target / POINT
    axes.axhline(level, color="grey", linestyle="--", label="target")
    axes.plot(tried, list(observed.values()), "o", color="black", label="trials, numbered")
    for number, point in enumerate(observed.items()):
        axes.annotate(str(number), point, xytext=(0, 8), textcoords="offset points", ha="center")
    best = curve.recommended
    axes.plot(best, observed[best], "o", ms=12, mfc="none", mew=2, color=_RED, label="recommended")
    axes.margins(y=0.15)
    axes.set(
        xlabel="shared layers n",
        ylabel="|accuracy - target| (points)" if on_distance else "validation accuracy (%)",
    )


def _draw_steps(axes: Axes, curve: Curve) -> None:
    steps = np.abs(np.diff(list(curve.accuracies)))
    axes.plot(np.arange(1, curve.trials + 1), steps, "o-", color=_BLUE)
    axes.set(xlabel="trial", ylabel="layers from the\nprevious trial")
    axes.set_ylim(0, 1.05 * curve.depth)


def _draw_best(axes: Axes, curve: Curve) -> None:
    best = np.minimum.accumulate([curve.distance(n) for n in curve.accuracies]) / POINT
    axes.step(np.arange(len(best)), best, "o-", where="post", color=_BLUE)
    axes.set(xlabel="trial", ylabel="least distance to\nthe target (points)")
    axes.set_ylim(0, 1.05 * best[0] or 1)
