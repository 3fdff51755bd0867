"""Looking after data: what is wrong with it, what to label next, and why an answer was given."""
