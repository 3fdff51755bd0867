"""What `info` shows of a model."""

from collections.abc import Iterable
from typing import TypedDict

from pydantic import JsonValue

from bayesgate.storage.blob import Blob
from bayesgate.storage.manifest import Manifest, TaskRecord
from bayesgate.types import Label


class TaskInfo(TypedDict):
    name: str
    classes: list[Label]
    counts: list[int]
    details: dict[str, JsonValue]
    date: str
    data_digest: str
    library_version: str
    images: int


class ModelInfo(TypedDict):
    format_version: int
    method: str
    backbone: str
    image_size: int
    gate_backbone: str | None
    fast: bool
    seed: int
    options: dict[str, JsonValue]
    features: dict[str, JsonValue]
    calibrated: bool
    bytes: int
    tasks: list[TaskInfo]


def describe(manifest: Manifest, files: Iterable[Blob]) -> ModelInfo:
    settings = manifest.settings
    return {
        "format_version": manifest.format_version,
        "method": settings.method,
        "backbone": settings.backbone.name,
        "image_size": settings.backbone.image_size,
        "gate_backbone": settings.gate_backbone.name if settings.gate_backbone else None,
        "fast": settings.backbone.fast,
        "seed": settings.seed,
        "options": settings.options,
        "features": settings.backbone.model_dump(mode="json"),
        "calibrated": manifest.calibration is not None,
        "bytes": sum(file.size for file in files),
        "tasks": [_task(task) for task in manifest.tasks],
    }


def _task(task: TaskRecord) -> TaskInfo:
    return {
        "name": task.name,
        "classes": list(task.classes),
        "counts": list(task.counts),
        "details": task.model_dump(mode="json")["details"],
        "date": task.date,
        "data_digest": task.data_digest,
        "library_version": task.library_version,
        "images": sum(task.counts),
    }
