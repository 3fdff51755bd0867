"""Experiments that compare the methods: `python -m experiments --help`."""
