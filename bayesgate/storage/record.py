"""The base of what the manifest holds."""

from typing import Annotated

import pydantic

Digest = Annotated[str, pydantic.Field(pattern=r"^[0-9a-f]{64}$")]


class Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")
