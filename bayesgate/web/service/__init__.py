"""`bayesgate serve`: predictions over HTTP."""
