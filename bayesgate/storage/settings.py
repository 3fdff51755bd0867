"""What is fixed when a model is made."""

from pydantic import Field, JsonValue

from bayesgate.data.reading import FORMAT_1, Reading
from bayesgate.storage.record import Record
from bayesgate.storage.spec import FeatureSpec

MAX_SEED = 2**31 - 1


class Settings(Record):
    method: str
    options: dict[str, JsonValue]
    seed: int = Field(ge=0, le=MAX_SEED)
    backbone: FeatureSpec
    gate_backbone: FeatureSpec | None
    reading: Reading | None = None  # None is that of format 1

    def difference(self, other: "Settings") -> str | None:
        """The first setting in which two models differ, in words."""
        ours, theirs = self.comparable(), other.comparable()
        for name, value in ours.items():
            if value != theirs.get(name):
                return f"{name} ({value} and {theirs.get(name)})"
        return None

    def comparable(self) -> dict[str, object]:
        def identity(spec: FeatureSpec | None) -> str | None:
            return f"{spec.name} #{spec.key()[:12]}" if spec else None

        return {
            "method": self.method,
            "image size": self.backbone.image_size,
            "fast": self.backbone.fast,
            "backbone": identity(self.backbone),
            "gate backbone": identity(self.gate_backbone),
            "seed": self.seed,
            **(self.reading or FORMAT_1).flags(),
            "rule of reading": (self.reading or FORMAT_1).rule,
            **{f"option {name}": value for name, value in self.options.items()},
        }
