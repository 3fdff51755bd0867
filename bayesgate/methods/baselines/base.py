"""What the comparison methods have in common as learners and as predictors."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, TypeVar

import numpy as np
from scipy.special import softmax

from bayesgate.errors import ModelError, OptionError
from bayesgate.features.images import Images
from bayesgate.learner import Forgotten, Learned, Learner, Lesson, Predictor, Scores
from bayesgate.methods.baselines.architectures import Architecture, choose_architecture
from bayesgate.methods.baselines.increment import Increment, stored_network
from bayesgate.methods.baselines.settings import BaselineOptions
from bayesgate.options import Options
from bayesgate.storage.knowledge import Knowledge, Task

OptionsT = TypeVar("OptionsT", bound=BaselineOptions)


class AllClassesPredictor(Predictor):
    """Answers from a logit for every class, as `logits` gives them for samples and a task."""

    def __init__(
        self,
        architecture: Architecture,
        knowledge: Knowledge,
        logits: Callable[[np.ndarray, Task | None], np.ndarray],
    ) -> None:
        self.architecture = architecture
        self.knowledge = knowledge
        self.logits = logits
        self.features, self.pixels = architecture.features, architecture.pixels

    def scores(self, images: Images, task: Task | None = None) -> Scores:
        logits = self.logits(self.architecture.samples(images), task).astype(np.float64)
        allowed = self.knowledge.columns(task.classes if task else self.knowledge.classes)
        probabilities = np.zeros_like(logits)
        probabilities[:, allowed] = softmax(logits[:, allowed], axis=1)
        return Scores(probabilities)


class Baseline(Learner[OptionsT]):
    """Unless a method says otherwise, one stored network answers for all classes."""

    options_type: ClassVar[type[Options]] = BaselineOptions
    takes_shared_layers = True

    def learn(self, lesson: Lesson, knowledge: Knowledge) -> Learned:
        cut = lesson.shared_layers
        if knowledge.tasks:
            cut = _shared_layers(knowledge)
            if lesson.shared_layers not in (None, self.backbone.depth if cut is None else cut):
                raise OptionError(
                    f"shared_layers={lesson.shared_layers} differs from the first task's "
                    f"({'all' if cut is None else cut}); this method has one network for all tasks"
                )
        architecture = choose_architecture(self.backbone, self.options, cut)
        learned = self.learn_increment(Increment(lesson, knowledge, architecture, self.seed))
        details = {"stored_images": 0, "cut": cut, **learned.details}
        return replace(learned, details=details)

    def predictor(self, knowledge: Knowledge) -> Predictor:
        architecture = choose_architecture(self.backbone, self.options, _shared_layers(knowledge))
        return self.answer_with(architecture, knowledge)

    def forget(self, task: Task, knowledge: Knowledge) -> Forgotten:
        if len(knowledge.tasks) == 1:
            return Forgotten(drop_shared=list(knowledge.shared))
        return self.take_out(task, knowledge)

    @abstractmethod
    def learn_increment(self, increment: Increment) -> Learned: ...

    def answer_with(self, architecture: Architecture, knowledge: Knowledge) -> Predictor:
        network = stored_network(architecture, knowledge)
        return AllClassesPredictor(
            architecture, knowledge, lambda samples, _: architecture.run(network, samples)
        )

    def take_out(self, task: Task, knowledge: Knowledge) -> Forgotten:
        """As `forget`, when other tasks remain."""
        raise ModelError(
            f"task {task.name!r} cannot be taken out: this method trains all tasks into the same "
            "weights; learn the others into a new model"
        )


def leave_body(task: Task) -> Forgotten:
    """For methods whose tasks are heads or masks on a body that the first task may have trained."""
    if not task.details["trained_body"]:
        return Forgotten()
    return Forgotten(notes=[f"The network trained on {task.name!r} stays: other tasks use it."])


def _shared_layers(knowledge: Knowledge) -> int | None:
    return knowledge.tasks[0].details["cut"]
