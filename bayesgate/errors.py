"""The failures that bayesgate expects, each with a one-line message that names the cause."""

import warnings


class BayesGateError(Exception):
    """Base of every expected failure."""


class DataError(BayesGateError, ValueError):
    """Images or labels cannot be used as given."""


class ImageError(DataError):
    """One image cannot be read."""


class ShortageError(BayesGateError):
    """The machine ran out of memory or file handles, through no fault of the data."""


class OptionError(BayesGateError, ValueError):
    """A setting is unknown, out of range, or contradicts the model."""


class WeightsError(BayesGateError):
    """A backbone's weights are missing, unreadable, or not those the model was built on."""


class ModelError(BayesGateError):
    """A model cannot be read, written or changed as asked."""


class ConflictError(ModelError):
    """Another process changed the model in a way that cannot be combined with this change."""


class TrainingError(BayesGateError):
    """Training could not finish."""


class BayesGateWarning(UserWarning):
    """Something worked, but probably not as the user meant it."""


def warn(message: str) -> None:
    warnings.warn(message, BayesGateWarning, stacklevel=3)
