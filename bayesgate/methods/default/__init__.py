"""The default method: a Bayesian model built from additive sums."""
