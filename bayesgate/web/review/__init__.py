"""`bayesgate review`: labelling in the browser."""
