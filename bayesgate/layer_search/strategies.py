"""Every search strategy by name, and the loop that runs one."""

from collections.abc import Callable
from typing import Literal

from bayesgate.layer_search.bayesian import any_untried, closest_to_target, most_layers
from bayesgate.layer_search.curve import Curve
from bayesgate.layer_search.proposal import Proposal, Strategy
from bayesgate.layer_search.settings import SearchSettings, StrategyName

Stop = Literal["converged", "budget", "exhausted"]


def bisection(curve: Curve, seed: int) -> Proposal:
    """Halve the gap between the largest n that met the target and the next that missed it."""
    met, missed = curve.bracket
    if missed - met > 1:
        return Proposal((met + missed) // 2)
    return Proposal(int(curve.untried[-1]), converged=True)


def exhaustive(curve: Curve, seed: int) -> Proposal:
    """Every n, the cheapest first."""
    return Proposal(int(curve.untried[-1]))


STRATEGIES: dict[StrategyName, Strategy] = {
    "bayes": most_layers,
    "slides": closest_to_target,
    "bisection": bisection,
    "random": any_untried,
    "exhaustive": exhaustive,
}


def explore(
    measure: Callable[[int], float], depth: int, images: int, settings: SearchSettings, seed: int
) -> tuple[Curve, Stop]:
    """Measure n = 0, then what the strategy proposes. No n is measured twice."""
    curve = Curve(depth, settings.drop, images, {0: measure(0)})
    while len(curve.untried):
        proposal = STRATEGIES[settings.strategy](curve, seed)
        if proposal.converged:
            return curve, "converged"
        if curve.trials >= settings.budget and settings.strategy != "exhaustive":
            return curve, "budget"
        curve = curve.with_trial(proposal.shared_layers, measure(proposal.shared_layers))
    return curve, "exhausted"
