"""The exceptions and warnings of the package."""

import sys
import warnings


class NotFittedError(ValueError, AttributeError):
    """A result was asked of a model that has not been fitted."""


class ConvergenceWarning(UserWarning):
    """An iteration stopped short of its tolerance."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_unconverged(method: str, iterations: int) -> None:
    warn(
        f"{method} stopped short of its tolerance after {iterations} iteration(s); "
        "raise max_iter or tol",
        ConvergenceWarning,
    )
