"""A module for each measurement in the docs: `python -m experiments benchmark` lists them.

Any module here that defines `main` is a benchmark; `saving.Benchmark` shows the form.
"""
