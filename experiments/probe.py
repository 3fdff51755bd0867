"""The reference that incremental methods are held against: a linear probe on all classes."""

import numpy as np
from pydantic import Field, PositiveFloat
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from bayesgate.backbones.backbone import Backbone
from bayesgate.data.splits import holdout
from bayesgate.errors import DataError, ModelError
from bayesgate.evaluation.table import ScoredTable
from bayesgate.features.images import Images
from bayesgate.learner import Learned, Learner, Lesson, Predictor, Scores
from bayesgate.options import Options
from bayesgate.storage.knowledge import Knowledge, Task
from bayesgate.types import Arrays

PROBE_NAME = "linear-probe"


class ProbeOptions(Options):
    inverse_penalties: tuple[PositiveFloat, ...] = Field(
        (0.001, 0.01, 0.1, 1.0), min_length=1, description="scikit-learn's C; the best is kept"
    )
    validation_share: float = Field(0.2, gt=0, lt=1, description="held out to choose C")
    iterations: int = Field(500, gt=0, description="most L-BFGS steps")


class LinearProbe(Learner[ProbeOptions]):
    """Logistic regression on standardised frozen features."""

    options_type = ProbeOptions

    def learn(self, lesson: Lesson, knowledge: Knowledge) -> Learned:
        if knowledge.tasks:
            raise ModelError(f"{PROBE_NAME} learns a single task: give it `at_once: true`")
        features, targets = lesson.images.features(self.backbone), lesson.targets
        kept, held = holdout(targets, self.options.validation_share, self.seed, lesson.groups)
        if len(lesson.classes) < 2 or len(held) == 0:
            raise DataError(f"{PROBE_NAME} needs two classes, and images enough to hold some out")
        accuracy = {}
        for candidate in self.options.inverse_penalties:
            layer = self._fit(features[kept], targets[kept], candidate)
            logits, columns = _logits(layer, features[held]), range(len(lesson.classes))
            accuracy[candidate] = ScoredTable.of_scores(logits, columns, targets[held]).accuracy
        best = max(accuracy, key=accuracy.__getitem__)
        return Learned(
            files={"layer": self._fit(features, targets, best)},
            details={"inverse_penalty": best},
            held_out_accuracy=accuracy[best],
        )

    def predictor(self, knowledge: Knowledge) -> Predictor:
        return _ProbePredictor(self.backbone, knowledge.tasks[0].files["layer"].read())

    def _fit(self, features: np.ndarray, targets: np.ndarray, inverse_penalty: float) -> Arrays:
        scaler = StandardScaler().fit(features)
        fitted = LogisticRegression(C=inverse_penalty, max_iter=self.options.iterations)
        fitted.fit(scaler.transform(features), targets)
        weights = fitted.coef_ / scaler.scale_
        bias = fitted.intercept_ - weights @ scaler.mean_
        if len(weights) == 1:  # of two classes, scikit-learn gives the second's log odds alone
            weights, bias = np.vstack([np.zeros_like(weights), weights]), np.append(0.0, bias)
        return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}


class _ProbePredictor(Predictor):
    def __init__(self, backbone: Backbone, layer: Arrays) -> None:
        self.features = (backbone,)
        self._layer = layer

    def scores(self, images: Images, task: Task | None = None) -> Scores:
        return Scores(softmax(_logits(self._layer, images.features(self.features[0])), axis=1))


def _logits(layer: Arrays, features: np.ndarray) -> np.ndarray:
    return features @ layer["weights"].T + layer["bias"]
