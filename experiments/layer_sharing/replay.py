"""Replay the searches on a curve whose every point is known, and score them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesgate.layer_search.curve import POINT, standard_error
from bayesgate.layer_search.settings import SearchSettings, StrategyName
from bayesgate.layer_search.strategies import STRATEGIES, explore
from experiments.layer_sharing import synthetic

SLACK = 3  # layers
SEARCHES: tuple[StrategyName, ...] = ("bayes", "slides", "bisection", "random")


class Run(NamedTuple):
    search: str
    drop: float
    seed: int
    trials_to_succeed: float  # infinite if it never does
    trials_at_stop: int
    answer_at_stop: int
    succeeded_at_stop: bool


def succeeds(shared_layers: int, accuracies: Mapping[int, float], drop: float, images: int) -> bool:
    """It meets the target within one standard error, and no n much larger beats it by one."""
    target = accuracies[0] - drop * POINT
    error = standard_error(accuracies[0], images)
    larger = [accuracy for n, accuracy in accuracies.items() if n > shared_layers + SLACK]
    return accuracies[shared_layers] >= target - error and max(larger, default=0) <= target + error


def replay_measured(
    curve: pd.DataFrame, similarity: pd.DataFrame, drops: Sequence[float], seeds: int
) -> pd.DataFrame:
    """A row for each search, seed and drop, the similarity rule's single trial included."""
    accuracies = dict(zip(curve["shared_layers"], curve["accuracy"], strict=True))
    images = int(curve["images"].iloc[0])
    rows = [row for seed in range(seeds) for row in _replay(accuracies, images, drops, seed)]
    for seed, shared_layers in similarity[["seed", "shared_layers"]].to_numpy():
        for drop in drops:
            good = succeeds(shared_layers, accuracies, drop, images)
            rows.append(
                Run("similarity", drop, seed, 1 if good else np.inf, 1, shared_layers, good)
            )
    return pd.DataFrame(rows)


def replay_synthetic(drops: Sequence[float], curves: int) -> pd.DataFrame:
    """The same on a fresh made-up curve for each seed, none of which shaped the default."""
    seeds = range(synthetic.TUNING_SEEDS, synthetic.TUNING_SEEDS + curves)
    return pd.DataFrame(
        row
        for seed in seeds
        for row in _replay(synthetic.synthetic_curve(seed), synthetic.IMAGES, drops, seed)
    )


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each search and drop, and one for each search over all drops."""
    pooled = pd.concat([runs.assign(drop=runs["drop"].map("{:g}".format)), runs.assign(drop="all")])
    return (
        pooled.groupby(["search", "drop"], sort=False)
        .agg(
            runs=("seed", "size"),
            median_trials_to_succeed=("trials_to_succeed", "median"),
            median_trials_at_stop=("trials_at_stop", "median"),
            succeeded_at_stop=("succeeded_at_stop", "mean"),
        )
        .reset_index()
    )


def _replay(
    accuracies: Mapping[int, float], images: int, drops: Sequence[float], seed: int
) -> Iterator[Run]:
    for drop, strategy in itertools.product(drops, SEARCHES):
        yield from _score(accuracies, images, SearchSettings(drop=drop, strategy=strategy), seed)


def _score(
    accuracies: Mapping[int, float], images: int, settings: SearchSettings, seed: int
) -> Iterator[Run]:
    def good(shared_layers: int) -> bool:
        return succeeds(shared_layers, accuracies, settings.drop, images)

    stopped, _ = explore(accuracies.__getitem__, max(accuracies), images, settings, seed)
    answers: dict[str, str] = {settings.strategy: "recommended"}
    if settings.strategy == "slides":
        answers["slides, answering n*"] = "closest"
    curve = stopped
    for search, answer in answers.items():
        trials_to_succeed = np.inf
        for trials in range(curve.depth + 1):
            if trials > curve.trials:  # it goes on, so that no stopping rule decides the count
                proposed = STRATEGIES[settings.strategy](curve, seed).shared_layers
                curve = curve.with_trial(proposed, accuracies[proposed])
            if good(getattr(curve.first(trials), answer)):
                trials_to_succeed = trials
                break
        final = getattr(stopped, answer)
        yield Run(
            search, settings.drop, seed, trials_to_succeed, stopped.trials, final, good(final)
        )
