"""Writes a model as one artefact that runs without bayesgate."""

import os
import tempfile
from pathlib import Path

from bayesgate.errors import ModelError, OptionError, warn
from bayesgate.learner import Exportable
from bayesgate.model.classifier import Classifier, handle_of
from bayesgate.model.stored import load
from bayesgate.runtime import native_output_muted, start_keras
from bayesgate.types import PathLike


def export(model: PathLike | Classifier, out: PathLike, format: str = "savedmodel") -> None:
    """`format` is savedmodel, onnx or litert. docs/deploying.md gives the inputs and outputs."""
    state = handle_of(model if isinstance(model, Classifier) else load(model)).state
    target = Path(out)
    if os.path.lexists(target):
        raise ModelError(f"{target} exists; export does not overwrite")
    if state.settings.backbone.fast:
        warn("a fast model is exported at full precision, so its answers will differ a little")
        state = state.at_full_precision()
    predictor = state.predictor
    if not isinstance(predictor, Exportable):
        raise ModelError(f"models of the method {state.settings.method} cannot be exported")
    start_keras()
    from bayesgate.deploy.formats import WRITERS, serving_function

    if format not in WRITERS:
        raise OptionError(f"format must be one of {', '.join(WRITERS)}, got {format!r}")
    resize = state.learner.backbone.resize
    about: dict[str, object] = {
        "labels": state.knowledge.classes,
        "image_size": resize.size,
        "resize": resize.interpolation,
    }
    rescaled = any(task.reading_rule == 2 for task in state.snapshot.manifest.tasks)
    if rescaled or not state.reading.is_plain:
        about |= state.reading.about()
    function = serving_function(predictor.symbolic(), about)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as folder:
            with native_output_muted():
                WRITERS[format](function, Path(folder, target.name))
            Path(folder, target.name).rename(target)
    except OSError as error:
        raise ModelError(f"cannot write {target}: {error.strerror}") from error
