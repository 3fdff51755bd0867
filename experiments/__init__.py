"""Experiments that compare the methods: `python -m experiments --help`."""

from bayesgate.runtime import configure_environment

configure_environment()  # before any script imports Keras
