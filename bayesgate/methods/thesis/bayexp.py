"""BayExp (thesis 4.4): the least uncertain Bayesian network chooses the task's expert."""

from keras import ops

from bayesgate.experts.options import BayesianOptions
from bayesgate.experts.pool import EXPERT
from bayesgate.methods.thesis.gated import GatedLearner
from bayesgate.methods.thesis.gated_predictor import BAYESIAN, Evidence, Route
from bayesgate.vectors import first_least


class BayExp(GatedLearner[BayesianOptions]):
    options_type = BayesianOptions
    networks = (BAYESIAN, EXPERT)

    def route(self, evidence: Evidence) -> Route:
        opinions = evidence.ask(BAYESIAN, evidence.everyone)
        uncertainties = opinions.uncertainty(self.options.uncertainty)
        return Route(first_least(uncertainties), ops.min(uncertainties, axis=1), opinions)
