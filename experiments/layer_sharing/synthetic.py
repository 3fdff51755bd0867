"""Made-up accuracy curves, to develop a search on without spending the measured one."""

import numpy as np
from scipy.special import expit

from bayesgate.layer_search.curve import POINT, standard_error

DEPTH = 53
IMAGES = 3000
TUNING_SEEDS = 100  # the default search's constants were chosen on the seeds below this


def synthetic_curve(seed: int) -> dict[int, float]:
    """A slope, a cliff or both, at times with an early rise, plus noise: accuracy for every n."""
    random = np.random.default_rng(seed)
    share = np.arange(DEPTH + 1) / DEPTH
    slope = share ** np.exp(random.uniform(0, np.log(8)))
    cliff = expit((share - random.uniform(0.3, 0.95)) / random.uniform(0.02, 0.12))
    cliff = (cliff - cliff[0]) / (cliff[-1] - cliff[0])
    fall = random.uniform(5, 20) * POINT * (slope + random.beta(0.5, 1) * (cliff - slope))
    rise = random.choice([0, 0, 1]) * POINT * np.sin(np.pi * share)
    unshared = random.uniform(0.65, 0.95)
    noise = random.uniform(0.3, 1) * standard_error(unshared, IMAGES)
    return dict(enumerate((unshared - fall + rise + random.normal(0, noise, DEPTH + 1)).tolist()))
