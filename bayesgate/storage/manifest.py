"""manifest.json: what a model is, and which files hold it."""

import hashlib
import json
from typing import Literal, Self

import pydantic
from pydantic import Field, JsonValue, PositiveInt, StrictInt, StrictStr

from bayesgate.errors import ModelError
from bayesgate.storage.record import Digest, Record
from bayesgate.storage.settings import Settings

FORMAT = "bayesgate-model"
FORMAT_VERSION = 1
MAX_MANIFEST_BYTES = 32 * 2**20


class TaskRecord(Record):
    name: str
    classes: tuple[StrictStr | StrictInt, ...] = Field(min_length=1)
    counts: tuple[PositiveInt, ...]
    files: dict[str, Digest]
    details: dict[str, JsonValue]
    date: str
    data_digest: Digest
    library_version: str

    @pydantic.model_validator(mode="after")
    def _one_count_a_class(self) -> Self:
        if not len(self.classes) == len(set(self.classes)) == len(self.counts):
            raise ValueError("each class must stand once, with one count")
        return self


class Calibration(Record):
    """Conformal scores, which hold only for the tasks that they were measured on."""

    tasks_digest: Digest
    file: Digest


class Manifest(Record):
    format: Literal["bayesgate-model"] = "bayesgate-model"
    format_version: int = FORMAT_VERSION
    settings: Settings
    shared: dict[str, Digest] = Field(default_factory=dict)
    tasks: tuple[TaskRecord, ...] = ()
    calibration: Calibration | None = None

    @classmethod
    def parse(cls, text: bytes, origin: str) -> Self:
        if len(text) > MAX_MANIFEST_BYTES:
            raise ModelError(f"{origin} is larger than the limit of {MAX_MANIFEST_BYTES} bytes")
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{origin} is damaged: {error}") from error
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise ModelError(f"{origin} is not the manifest of a bayesgate model")
        version = fields.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ModelError(
                f"{origin} has format version {version}, newer than the version "
                f"{FORMAT_VERSION} that this bayesgate reads; upgrade bayesgate"
            )
        try:
            return cls.model_validate(fields)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise ModelError(f"{origin} is damaged at {place}: {problem['msg']}") from None

    def serialise(self) -> bytes:
        text = json.dumps(self.model_dump(mode="json"), indent=1).encode()
        if len(text) > MAX_MANIFEST_BYTES:
            raise ModelError(f"the manifest would pass the limit of {MAX_MANIFEST_BYTES} bytes")
        return text

    def digests(self) -> set[str]:
        """Every file of the model."""
        specs = [self.settings.backbone, self.settings.gate_backbone]
        return {
            *(spec.weights_digest for spec in specs if spec and spec.revision is None),
            *self.shared.values(),
            *(digest for task in self.tasks for digest in task.files.values()),
            *([self.calibration.file] if self.calibration else []),
        }

    def tasks_digest(self) -> str:
        learned = sorted(task.model_dump_json() for task in self.tasks)
        return hashlib.sha256(json.dumps([learned, self.shared]).encode()).hexdigest()

    def without_stale_calibration(self) -> "Manifest":
        if self.calibration and self.calibration.tasks_digest != self.tasks_digest():
            return self.model_copy(update={"calibration": None})
        return self
