"""The JSON files that Hugging Face's libraries save beside a network's weights."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

Json: TypeAlias = dict[str, Any]  # as another program wrote it


@dataclass(frozen=True)
class Description:
    config: Json
    processor: Json | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        processor = folder / "preprocessor_config.json"
        return cls(
            json.loads((folder / "config.json").read_bytes()),
            json.loads(processor.read_bytes()) if processor.exists() else None,
        )

    @property
    def kind(self) -> str:
        """The `model_type` of transformers, or the `architecture` of timm."""
        return str(self.config.get("model_type") or self.config["architecture"])
