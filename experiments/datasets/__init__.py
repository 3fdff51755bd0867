"""The data sets of the experiments, as they lie on disk or from their official downloads."""
