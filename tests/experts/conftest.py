import numpy as np
import pytest

from bayesgate.backbones.backbone import open_backbone
from bayesgate.data.sources import iter_images
from bayesgate.features.images import Images
from bayesgate.learner import Lesson


@pytest.fixture(scope="package")
def resnet():
    return open_backbone("resnet18", 32)


@pytest.fixture(scope="package")
def lesson_of(real_digits):
    """Makes a lesson of real handwritten digits: `count` of each class, after `skip` others."""

    def make(classes, count=30, skip=0, shared_layers=None):
        images = Images(list(iter_images(real_digits.take(classes, count, skip)[0])))
        targets = np.repeat(np.arange(len(classes)), count)
        return Lesson(str(classes), images, tuple(classes), targets, shared_layers=shared_layers)

    return make
