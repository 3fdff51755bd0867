"""The base of every method's settings: typed, immutable, and stored with the model."""

from typing import ClassVar, Self

import pydantic

from bayesgate.errors import OptionError
from bayesgate.types import OptionValues


class Options(pydantic.BaseModel):
    """Subclass this with one field for each setting, its default and its description."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Settings that only affect prediction, and so may be changed when a model is loaded.
    adjustable: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def parse(cls, values: OptionValues) -> Self:
        """Validate `values`, which may be text from the command line."""
        try:
            return cls.model_validate(dict(values))
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                known = ", ".join(sorted(cls.model_fields)) or "none"
                raise OptionError(f"unknown option {name!r}; this method has: {known}") from None
            subject = f"option {name}={problem['input']!r}" if name else "options"
            raise OptionError(f"{subject}: {problem['msg']}") from None
