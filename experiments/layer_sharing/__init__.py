"""Clone and branch: the slides' CIFAR-100 cases, and the searches replayed on a whole curve."""
