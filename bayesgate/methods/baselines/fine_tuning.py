"""Fine-tuning (thesis 1.3): train on the new task alone, with the old classes' outputs frozen."""

import numpy as np

from bayesgate.learner import Learned
from bayesgate.methods.baselines.base import Baseline
from bayesgate.methods.baselines.increment import Increment, network_files
from bayesgate.methods.baselines.losses import classification
from bayesgate.methods.baselines.settings import BaselineOptions


class FineTuning(Baseline[BaselineOptions]):
    def learn_increment(self, increment: Increment) -> Learned:
        network = increment.grown_network()
        body, head = network.body.weights, network.head.weights
        is_new = np.isin(np.arange(len(increment.classes)), increment.new)
        masks = [None] * len(body) + [np.broadcast_to(is_new, each.shape) for each in head]
        increment.minimise(classification(network), body + head, increment.data, masks=masks)
        return Learned(shared=network_files(network))
