"""Ways to use a model without the Classifier: exported graphs and scikit-learn."""
