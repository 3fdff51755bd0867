"""Experts: the layers of a backbone after a cut, cloned, plus a classifying head."""
