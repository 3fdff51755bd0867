"""Feature extraction (thesis 1.3): the body is frozen, and each task adds a head.

A body that is not pretrained is trained on the first task.
"""

import numpy as np

from bayesgate.backbones.weights import weights_of
from bayesgate.baselines.architectures import Architecture
from bayesgate.baselines.base import AllClassesPredictor, Baseline, leave_body
from bayesgate.baselines.losses import classification
from bayesgate.baselines.settings import BaselineOptions
from bayesgate.baselines.step import BODY, HEAD, Step, head_arrays, restore, stored_body
from bayesgate.learner import Forgotten, Learned, Predictor
from bayesgate.storage.knowledge import Knowledge, Task


class FeatureExtraction(Baseline[BaselineOptions]):
    def learn_step(self, step: Step) -> Learned:
        network = step.task_network()
        if step.lacks_body:
            step.fit(network, step.own_data)
        else:
            loss = classification(network, frozen_statistics=True)
            step.minimise(loss, network.head.weights, step.own_data)
        body = weights_of(network.body) if step.lacks_body else {}
        return Learned(
            files={HEAD: head_arrays(network)},
            shared={BODY: body} if body else {},
            details={"trained_body": bool(body)},
        )

    def answer_with(self, architecture: Architecture, knowledge: Knowledge) -> Predictor:
        heads = [task.files[HEAD].read() for task in knowledge.tasks]
        side_by_side = {
            name: np.concatenate([head[name] for head in heads], axis=-1) for name in heads[0]
        }
        network = restore(architecture, stored_body(knowledge), side_by_side)
        columns = knowledge.columns(label for task in knowledge.tasks for label in task.classes)

        def highest_for_each_class(samples: np.ndarray) -> np.ndarray:
            logits = np.full((len(knowledge.classes), len(samples)), -np.inf, np.float32)
            np.maximum.at(logits, columns, architecture.run(network, samples).T)
            return logits.T

        return AllClassesPredictor(architecture, knowledge, highest_for_each_class)

    def take_out(self, task: Task, knowledge: Knowledge) -> Forgotten:
        return leave_body(task)
