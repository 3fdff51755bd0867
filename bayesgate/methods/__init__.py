"""The methods: which gate, which expert, which decision rule."""
