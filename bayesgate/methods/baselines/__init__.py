"""The thesis's comparison methods: other ways to learn incrementally, on the same protocol."""
