"""Accuracy against speed, from the committed tables of the benchmarks `qualities` and `peers`."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

from experiments.benchmarks.data import FIELD
from experiments.figures import WIDTH, save
from experiments.folders import DOC_FIGURES, RESULTS

LABELS = {
    "fast": "fast",
    "balanced": "balanced",
    "best": "best",
    "probe": "linear probe, DINOv2-S",
    "probe-large": "linear probe, DINOv2-L",
    "avalanche": "Avalanche, DINOv2-S",
    "avalanche-large": "Avalanche, DINOv2-L",
}


def accuracy_against_speed(folder: Path = RESULTS / "benchmarks") -> Figure:
    """A contestant whose accuracy on the field sets was not measured is a vertical line."""
    runs = pd.concat(map(pd.read_csv, sorted(folder.glob("peers*.2.csv"))))
    speeds = runs.groupby("model")["predicting, images/s"].mean()
    scores = pd.concat(map(pd.read_csv, sorted(folder.glob("qualities*.csv"))))
    scores = scores[scores["data"].isin([Path(name).name for name in FIELD])]
    accuracies = scores["accuracy"].str.rstrip("%").astype(float).groupby(scores["model"]).mean()
    with sns.axes_style("whitegrid"):
        figure, axis = plt.subplots(figsize=(WIDTH, 3.6), layout="constrained")
    for name in (name for name in LABELS if name in speeds):
        colour = "C0" if name == LABELS[name] else "grey"
        if name in accuracies:
            place = speeds[name], accuracies[name]
            axis.plot(*place, "o", color=colour)
            axis.annotate(LABELS[name], place, (6, 4), textcoords="offset points", color=colour)
        else:
            axis.axvline(speeds[name], color=colour, linestyle=":")
            on_axis = axis.get_xaxis_transform()
            place = speeds[name], 0.5
            axis.annotate(
                LABELS[name], place, xycoords=on_axis, rotation=90, ha="right", color=colour
            )
    axis.set(xscale="log", xlabel="images predicted a second", ylabel="accuracy, field sets")
    axis.set_xticks([1, 2, 5, 10, 20, 50, 100])
    axis.margins(y=0.25)
    axis.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axis.yaxis.set_major_formatter(PercentFormatter(decimals=1))
    return figure


if __name__ == "__main__":
    save({"qualities": accuracy_against_speed()}, DOC_FIGURES)
