"""The similarity-score rule that the slides compare with, as we read it. It trains nothing."""

import numpy as np

SAMPLES = 5  # images of each class


def similarity_score(base_answers: np.ndarray, labels: np.ndarray, seed: int) -> float:
    """How often the base network repeats itself on a few images of one new class, from 0 to 1.

    `base_answers` holds the base class that it gives each image. A class scores 1 when its samples
    all get the same answer and 0 when they all differ; one with a single image is left out.
    """
    random = np.random.default_rng(seed)
    samples = [random.permutation(base_answers[labels == c])[:SAMPLES] for c in np.unique(labels)]
    repeats = sum(len(sample) - len(set(sample)) for sample in samples)
    return repeats / max(sum(len(sample) - 1 for sample in samples), 1)


def similar_layers(base_answers: np.ndarray, labels: np.ndarray, depth: int, seed: int) -> int:
    """The slides give no table from score to layers, so the score is the share of layers."""
    return round(depth * similarity_score(base_answers, labels, seed))
