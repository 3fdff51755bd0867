"""The fixed mean and deviation that all of a model's autoencoders share (thesis 3.2)."""

import os
from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler

from bayesgate.backbones.backbone import Backbone
from bayesgate.features.images import Images
from experiments.datasets.load import load_dataset
from experiments.tasks import TaskData, data_digest

MOST_IMAGES = 10_000


def statistics_file(backbone: Backbone, data: str, folder: Path) -> Path:
    """Of the features of the training images of `data`. They are computed once."""
    images = load_dataset(data).train
    images = images.subset(range(0, len(images), -(-len(images) // MOST_IMAGES)))
    digest = data_digest([TaskData(data, images, images.subset([]))])
    file = folder / f"{backbone.key[:12]}-{digest[:12]}.npz"
    if not file.exists():
        scaler = StandardScaler()
        for features in Images(images.sources).iter_features(backbone):
            scaler.partial_fit(features)
        folder.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}.npz")
        np.savez(draft, mean=scaler.mean_, std=np.sqrt(scaler.var_))
        draft.replace(file)
    return file
