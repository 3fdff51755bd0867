"""The Classifier: its state, what it takes in, how it changes, and how it answers."""
