"""The default method as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from bayesgate.backbones.backbone import open_backbone
from bayesgate.backbones.presets import DEFAULT_BACKBONE
from bayesgate.data.sources import iter_images
from bayesgate.errors import OptionError
from bayesgate.features.cache import FeatureCache
from bayesgate.features.images import Images
from bayesgate.gates.class_sums import ClassSums
from bayesgate.gates.constants import Constants, constants_for
from bayesgate.gates.gaussian import GaussianGate
from bayesgate.gates.gaussian_tasks import embed, sum_up

PRECOMPUTED = "precomputed"


class Estimator(ClassifierMixin, BaseEstimator):
    """X is a list or array of images or paths, or embeddings when `backbone` is "precomputed".

    Embeddings (samples, dimensions) are scaled to unit length. `prior_images` (how far the
    covariance is shrunk) and `power` (how sharp the probabilities are) default to the backbone's.
    """

    def __init__(
        self,
        backbone: str = DEFAULT_BACKBONE,
        image_size: int | None = None,
        prior_images: float | None = None,
        power: float | None = None,
    ) -> None:
        self.backbone = backbone
        self.image_size = image_size
        self.prior_images = prior_images
        self.power = power

    def fit(self, X: Any, y: Any) -> Self:
        return self._learn(X, y, first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add examples, of old classes or new ones. `classes` is not needed, and is ignored."""
        return self._learn(X, y, first=not hasattr(self, "classes_"))

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.gate_.probabilities(self.gate_.distances(self._embedded(X, first=False)))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _learn(self, X: Any, y: Any, first: bool) -> Self:
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        constants = self._constants()
        embedded = self._embedded(X, first)
        check_consistent_length(embedded, labels)
        present, targets = np.unique(labels, return_inverse=True)
        self.classes_: np.ndarray = present if first else unique_labels(self.classes_, present)
        added = sum_up(present.tolist(), targets, [embedded])
        self.sums_: ClassSums = added if first else ClassSums.total([self.sums_, added])
        self.gate_ = GaussianGate(self.sums_, constants)
        return self

    def _embedded(self, X: Any, first: bool) -> np.ndarray:
        if self.backbone == PRECOMPUTED:
            return embed(validate_data(self, X, reset=first))
        images = Images(list(iter_images(X)), FeatureCache.from_environment())
        return embed(images.features(open_backbone(self.backbone, self.image_size)))

    def _constants(self) -> Constants:
        settable = {"prior_images": self.prior_images, "power": self.power}
        given = {name: value for name, value in settable.items() if value is not None}
        for name, value in given.items():
            if value <= 0:
                raise OptionError(f"{name} must be above 0, got {value}")
        backbone = DEFAULT_BACKBONE if self.backbone == PRECOMPUTED else self.backbone
        return replace(constants_for(open_backbone(backbone).spec), **given)
