"""The slides' figure and tables, from the tables that a run wrote. It needs no TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesgate.errors import DataError
from bayesgate.layer_search.curve import POINT, Curve, standard_error
from bayesgate.layer_search.figures import search_figure
from bayesgate.layer_search.settings import SearchSettings
from bayesgate.layer_search.strategies import explore
from experiments.figures import DPI, WIDTH
from experiments.folders import LAYER_SHARING_RESULTS as RESULTS
from experiments.layer_sharing.config import BY_THE_NEW_TASK
from experiments.layer_sharing.replay import summarise

DEPTH = 53

# As published in the slides' tables 1 and 2. They give no drop for the cases of table 2.
SLIDES = pd.DataFrame(
    [
        ("70+30", "unshared", None, 0, None, 81.73, 84.40, 69.74),
        ("70+30", "n*", 2, 39, 6, 81.73, 83.33, 67.84),
        ("70+30", "n*", 3, 47, 6, 81.73, 81.17, 67.03),
        ("60+30", "unshared", None, 0, None, 80.90, None, 68.96),
        ("60+30", "n*", None, 45, 4, 80.90, None, 66.73),
        ("60+10", "unshared", None, 0, None, 80.90, None, 70.34),
        ("60+10", "n*", None, 46, 9, 80.90, None, 68.74),
    ],
    columns=[
        *("case", "answer", "drop", "shared_layers", "trials"),
        *("base_alone", "new_alone", "combined"),
    ],
).assign(strategy="published")


@dataclass(frozen=True)
class Report:
    folder: Path = RESULTS / "quick"

    def read(self, name: str) -> pd.DataFrame:
        try:
            return pd.read_csv(self.folder / f"{name}.csv")
        except OSError as error:
            raise DataError(f"cannot read {error.filename}; run the step that writes it") from error

    def case_table(self, *cases: str) -> pd.DataFrame:
        """The slides' rows, then ours: test accuracies in percent."""
        ours = self.read("cases").drop(columns="test_images")
        ours.loc[:, "combined":] /= POINT
        ours.loc[ours["answer"] == "unshared", ["drop", "trials", "strategy"]] = [None, None, ""]
        table = pd.concat([SLIDES, ours.drop_duplicates()])
        table = pd.concat(table[table["case"] == case] for case in cases)
        return table.set_index(["case", "strategy", "answer"]).round(2)

    def search_table(self, name: str = "replay") -> pd.DataFrame:
        """A row for each search: its median trials to succeed at each drop, and how it stopped."""
        summary = summarise(self.read(name))
        overall = summary[summary["drop"] == "all"].set_index("search")
        trials = summary.pivot(index="search", columns="drop", values="median_trials_to_succeed")
        at_stop = overall[["median_trials_at_stop", "succeeded_at_stop"]]
        return trials.loc[overall.index].add_prefix("drop ").join(at_stop).round(2)

    def case_figure(self, case: str = "70+30") -> Figure:
        trials = self.read("case-trials").query("case == @case")
        searches = {}
        for _, rows in trials.groupby(["strategy", "drop"], sort=False):
            first = rows.iloc[0]
            curve = Curve(DEPTH, first["drop"], first["images"], _accuracies(rows))
            title = f"CIFAR-100 {case}, drop {curve.drop:g}, strategy {first['strategy']}"
            searches[title] = curve, first["strategy"]
        return search_figure(searches, seed=0)

    def replay_figure(self, drop: float = 2) -> Figure:
        """The default search and the slides' on the measured curve."""
        table = self.read("curve")
        measure, images = _accuracies(table).__getitem__, table["images"].iloc[0]
        searches = {}
        for settings in SearchSettings(drop=drop), SearchSettings(drop=drop, strategy="slides"):
            curve, _ = explore(measure, DEPTH, images, settings, seed=0)
            searches[f"Drop {drop:g}, strategy {settings.strategy}"] = curve, settings.strategy
        return search_figure(searches, seed=0)

    def curve_figure(self) -> Figure:
        table = self.read("curve")
        layers, accuracy = table["shared_layers"], table["accuracy"] / POINT
        errors = list(map(standard_error, table["accuracy"], table["images"]))
        figure = Figure(figsize=(WIDTH, 5.2), layout="constrained")
        panels = list(figure.subplot_mosaic("AA;BC", height_ratios=[3, 2]).values())
        panels[0].errorbar(layers, accuracy, [e / POINT for e in errors], fmt="o", ms=4, lw=1)
        panels[1].plot(layers, table["bytes"] / 1e6, ".")
        panels[2].plot(layers, table["cpu_seconds"], ".")
        names = "validation accuracy (%)\n± standard error", "branch (MB)", "training (CPU s)"
        for panel, name in zip(panels, names, strict=True):
            panel.set(xlabel="shared layers n", ylabel=name)
        return figure

    def tradeoff_table(self) -> pd.DataFrame:
        """Test accuracies in percent, and their gains over a head with paired standard errors."""
        table = self.read("case-curve").set_index(["case", "shared_layers"])
        shares = table.drop(columns=["bytes", "cpu_seconds", *table.filter(like="_images")])
        return (shares / POINT).round(2)

    def tradeoff_figure(self) -> Figure:
        cases = self.read("case-curve").sort_values("shared_layers").groupby("case")
        figure = Figure(figsize=(WIDTH, 2.8 * len(cases)), layout="constrained")
        titles = {"new_alone": "the new task alone", "combined": "both tasks"}
        grid = figure.subplots(len(cases), len(titles), squeeze=False)
        for panels, (case, rows) in zip(grid, cases, strict=True):
            pair = str(case).removesuffix(BY_THE_NEW_TASK)  # a curve is the same however judged
            for panel, (name, title) in zip(panels, titles.items(), strict=True):
                errors = np.array(list(map(standard_error, rows[name], rows[f"{name}_images"])))
                panel.errorbar(rows["shared_layers"], rows[name] / POINT, errors / POINT, fmt="o-")
                panel.set_title(f"{pair}\n{title}", fontsize="medium", parse_math=False)
                panel.set(xlabel="shared layers n", ylabel="test accuracy (%)\n± standard error")
        return figure

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.csv").exists()

    def markdown(self) -> str:
        """The tables of the steps that have run."""
        makers: dict[str, tuple[str, Callable[[], pd.DataFrame]]] = {
            "Bases": ("bases", lambda: self.read("bases").set_index("case")),
            "Accuracy against shared layers": ("case-curve", self.tradeoff_table),
            "The cases": ("cases", lambda: self.case_table(*self.read("cases")["case"].unique())),
            "Searches on the measured curve": ("replay", self.search_table),
            "Searches on synthetic curves": ("synthetic", lambda: self.search_table("synthetic")),
        }
        tables = {title: make() for title, (name, make) in makers.items() if self.has(name)}
        if not tables:
            raise DataError(f"{self.folder} holds no tables; run the steps that write them")
        return "\n\n".join(
            f"{title}\n\n{table.reset_index().astype(object).fillna('').to_markdown(index=False)}"
            for title, table in tables.items()
        )

    def save_figures(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if self.has("curve"):
            self.curve_figure().savefig(folder / "layer-sharing-curve.png", dpi=DPI)
            self.replay_figure().savefig(folder / "layer-sharing-search.png", dpi=DPI)
        if self.has("case-curve"):
            self.tradeoff_figure().savefig(folder / "layer-sharing-tradeoff.png", dpi=DPI)


def _accuracies(rows: pd.DataFrame) -> dict[int, float]:
    return dict(zip(rows["shared_layers"], rows["accuracy"], strict=True))
