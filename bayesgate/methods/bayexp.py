"""BayExp (thesis 4.4): the least uncertain Bayesian network chooses the task's expert."""

from keras import ops

from bayesgate.experts.head import Tensor
from bayesgate.experts.options import BayesianOptions
from bayesgate.experts.pool import EXPERT
from bayesgate.methods.gated import GatedLearner
from bayesgate.methods.gated_predictor import BAYESIAN, Evidence, Route


def least_uncertain(uncertainties: Tensor) -> Tensor:
    """Weights (images, tasks) that give each image to one task."""
    return ops.one_hot(ops.argmin(uncertainties, axis=1), uncertainties.shape[1])


class BayExp(GatedLearner[BayesianOptions]):
    options_type = BayesianOptions
    networks = (BAYESIAN, EXPERT)

    def route(self, evidence: Evidence) -> Route:
        opinions = evidence.ask(BAYESIAN, evidence.everyone)
        uncertainties = opinions.uncertainty(self.options.uncertainty)
        return Route(least_uncertain(uncertainties), ops.min(uncertainties, axis=1), opinions)
