"""One script for each measurement in the docs; run them with `python -m`."""
