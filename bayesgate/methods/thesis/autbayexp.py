"""AutBayExp (thesis chapter 5): AutBay chooses the task, and a plain expert names the class."""

from bayesgate.experts.pool import EXPERT
from bayesgate.methods.thesis.autbay import AutBay
from bayesgate.methods.thesis.gated_predictor import BAYESIAN


class AutBayExp(AutBay):
    networks = (BAYESIAN, EXPERT)
