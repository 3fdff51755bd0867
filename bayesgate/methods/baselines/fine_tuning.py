"""Fine-tuning (thesis 1.3): train on the new task alone, with the old classes' outputs frozen."""

import numpy as np

from bayesgate.learner import Learned
from bayesgate.methods.baselines.base import Baseline
from bayesgate.methods.baselines.increment import Step, network_files
from bayesgate.methods.baselines.losses import classification
from bayesgate.methods.baselines.settings import BaselineOptions


class FineTuning(Baseline[BaselineOptions]):
    def learn_step(self, step: Step) -> Learned:
        network = step.grown_network()
        body, head = network.body.weights, network.head.weights
        is_new = np.isin(np.arange(len(step.classes)), step.new)
        masks = [None] * len(body) + [np.broadcast_to(is_new, each.shape) for each in head]
        step.minimise(classification(network), body + head, step.data, masks=masks)
        return Learned(shared=network_files(network))
