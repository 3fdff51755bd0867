"""bayesgate against its alternatives: `make benchmark`."""
