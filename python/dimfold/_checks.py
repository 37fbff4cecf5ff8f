"""Checks of scalar arguments. Each error names the argument, its value and the valid range."""

import math
import os
from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

_LARGEST = 2**63 - 1  # what the core's integers hold


def refuse(name: str, value: object, valid: str) -> NoReturn:
    raise ValueError(f"{name} must be {valid}, got {value!r}")


def is_integer(value: object) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, bool)


def is_real(value: object) -> bool:
    return isinstance(value, (float, np.floating)) or is_integer(value)


def integer(name: str, value: Any, low: int, high: int = _LARGEST) -> int:
    if not (is_integer(value) and low <= int(value) <= high):
        limits = f"of at least {low}" if high == _LARGEST else f"from {low} to {high}"
        refuse(name, value, f"an integer {limits}")
    return int(value)


def optional_count(name: str, value: Any) -> int:
    """A positive integer, or 0 for None, which is how the core is asked for its default."""
    return 0 if value is None else integer(name, value, 1)


def real(name: str, value: Any, low: float = 0.0) -> float:
    if not (is_real(value) and low <= value < math.inf):
        refuse(name, value, f"a finite number of at least {low:g}")
    return float(value)


def positive(name: str, value: Any, others: str = "") -> None:
    if not (is_real(value) and 0 < value < math.inf):
        refuse(name, value, f"{others}a finite number above 0")


def fraction(name: str, value: Any) -> float:
    if not (is_real(value) and 0 < value < 1):
        refuse(name, value, "in (0, 1)")
    return float(value)


def share(name: str, value: Any) -> None:
    if not (is_real(value) and 0 <= value <= 1):
        refuse(name, value, "a number from 0 to 1")


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        refuse(name, value, "True or False")
    return bool(value)


def choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        refuse(name, value, "one of " + ", ".join(map(repr, choices)))


def component_count(name: str, value: Any, shape: tuple[int, int]) -> int:
    """A count that data of this shape can supply."""
    n, d = shape
    if not (is_integer(value) and 0 <= value <= min(n, d)):
        refuse(name, value, f"from 0 to min(n_samples={n}, n_features={d}) = {min(n, d)}")
    return int(value)


def degrees_of_freedom(weight: float, ddof: float) -> float:
    """The divisor of a variance."""
    if not weight > ddof * (1 + 1e-6):  # weights that were made to sum to 1 may round either way
        raise ValueError(
            f"a variance with ddof={ddof:g} needs more than {ddof:g} sample(s), or that much "
            f"weight, got n_samples={weight:g}; for weights that sum to 1, use ddof=0"
        )
    return weight - ddof


def seed(random_state: Any) -> int:
    """The 64-bit seed of the core: the integer itself, or one drawn afresh or from a generator."""
    if random_state is None:
        return int.from_bytes(os.urandom(8), "little")
    if is_generator(random_state):
        return int.from_bytes(random_state.bytes(8), "little")
    return integer("random_state", random_state, 0, 2**64 - 1)


def is_generator(value: object) -> bool:
    # Integers go first, because touching np.random imports it.
    return not is_integer(value) and isinstance(value, (np.random.RandomState, np.random.Generator))
