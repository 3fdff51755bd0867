"""The base network of a case, with its image size and schedule chosen on validation images."""

import hashlib
import json
import logging
from pathlib import Path
from typing import NamedTuple

import bayesgate
from bayesgate.data.labelled import LabelledImages
from bayesgate.training.checkpoints import keep_checkpoints
from bayesgate.types import Devices
from experiments.layer_sharing.config import CasesSetup, Setup
from experiments.measure import scored

log = logging.getLogger(__name__)


class Base(NamedTuple):
    model: bayesgate.Classifier
    tried: list[dict[str, object]]  # a row for each schedule


def chosen_base(
    setup: CasesSetup,
    train: LabelledImages,
    validation: LabelledImages,
    work: Path,
    devices: Devices,
) -> Base:
    """The first candidate that is accurate enough, or else the best."""
    models, accuracies, tried = [], [], []
    for candidate in setup.candidates():
        models.append(_trained(candidate, train, work, devices))
        accuracies.append(scored(models[-1], validation, cache=False).accuracy)
        log.info("base at %d px: %.1f%% on validation", candidate.image_size, 100 * accuracies[-1])
        settings = {"image_size": candidate.image_size, "options": json.dumps(candidate.options)}
        tried.append(settings | {"validation": accuracies[-1], "images": len(validation)})
        if accuracies[-1] >= setup.least_base_accuracy:
            break
    else:
        log.warning("no base reached %.0f%%; taking the best", 100 * setup.least_base_accuracy)
    best = accuracies.index(max(accuracies))
    return Base(models[best], [row | {"chosen": n == best} for n, row in enumerate(tried)])


def _trained(
    setup: Setup, images: LabelledImages, work: Path, devices: Devices
) -> bayesgate.Classifier:
    """Trained once for all the cases that have this base, and for a run that resumes."""
    digests = [source.digest() for source in images.sources]
    content = json.dumps([setup.model_dump(), images.labels, digests])
    name = f"base-{len(set(images.labels))}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"
    if not (work / name / "manifest.json").exists():
        model = setup.classifier()
        with keep_checkpoints(work / "checkpoints" / name):
            model.learn(images, task="base", cache=False, devices=devices)
        model.save(work / name)
    return bayesgate.load(work / name)
