"""One file for each method: which gate, which expert, which decision rule."""
