"""A real training at every n, to replay the searches on."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayesgate
from bayesgate.model.classifier import handle_of
from bayesgate.types import Devices
from experiments.datasets.load import load_dataset
from experiments.layer_sharing.config import CurveSetup
from experiments.layer_sharing.images import pick
from experiments.layer_sharing.similarity import similar_layers


def measure_curve(setup: CurveSetup, work: Path, devices: Devices) -> dict[str, pd.DataFrame]:
    """The curve, and the n that the similarity rule picks with each seed."""
    model = setup.classifier()
    depth = handle_of(model).state.learner.backbone.depth
    base = pick(load_dataset(setup.base_data).train, setup.base_per_class)
    model.learn(base, task="base", shared_layers=depth)
    images = load_dataset(setup.data).train
    train = pick(images, setup.train_per_class)
    validation = pick(images, setup.validation_per_class, after=setup.train_per_class)
    result = bayesgate.search_layers(
        model,
        train,
        task="new",
        validation=validation,
        strategy="exhaustive",
        trials=work / "trials",
        dry_run=True,
        devices=devices,
    )
    curve = result.trials.sort_values("shared_layers").assign(images=len(validation))
    columns = ["shared_layers", "accuracy", "images", "parameters", "bytes", "cpu_seconds"]
    answers = model.predict_proba(train.sources, cache=True).argmax(axis=1)
    seeds = range(setup.seeds)
    picked = [similar_layers(answers, np.array(train.labels), depth, seed) for seed in seeds]
    return {
        "curve": curve[columns],
        "similarity": pd.DataFrame({"seed": seeds, "shared_layers": picked}),
    }
