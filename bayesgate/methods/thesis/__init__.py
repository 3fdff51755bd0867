"""The thesis's four methods: a gate chooses among experts."""
