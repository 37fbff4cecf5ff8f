"""Upper quantiles of the χ² and F distributions, without SciPy."""

import math
from collections.abc import Callable, Iterator
from itertools import count

_TINY = 1e-300
_ENDLESS = 1e8  # beyond this many degrees of freedom, the limit is closer than `lgamma`'s rounding


def chi_squared(alpha: float, freedom: float) -> float:
    """The value that χ² exceeds with probability alpha."""
    return 2 * _invert(lambda x: _gamma_tail(freedom / 2, x), alpha, freedom / 2)


def fisher(alpha: float, upper: float, lower: float) -> float:
    """The value that F, with these degrees of freedom, exceeds with probability alpha."""
    if lower > _ENDLESS:
        return chi_squared(alpha, upper) / upper
    return _invert(lambda f: _beta_tail(upper / 2, lower / 2, f * upper / lower), alpha, 1.0)


def _invert(tail: Callable[[float], float], alpha: float, start: float) -> float:
    """Where a falling function meets alpha, by bisection of the logarithm."""
    low = high = start
    while tail(low) < alpha and low > _TINY:
        low, high = low / 4, low
    while tail(high) > alpha:
        low, high = high, high * 4
        if high > 1 / _TINY:
            return math.inf
    for _ in range(44):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if tail(middle) > alpha else (low, middle)
    return high


def _fraction(terms: Iterator[tuple[float, float]], first: float) -> float:
    """first + a₁/(b₁ + a₂/(b₂ + …)), by Lentz's method."""
    value = above = first
    below, settled = 0.0, 0
    while settled < 2:  # odd and even terms can differ greatly in size
        a, b = next(terms)
        above, below = (b + a / above) or _TINY, 1 / ((b + a * below) or _TINY)
        value *= above * below
        settled = 0 if abs(above * below - 1) > 1e-15 else settled + 1
    return value


def _gamma_tail(a: float, x: float) -> float:
    """The chance that a gamma variable of shape a exceeds x."""
    front = math.exp(a * math.log(x) - x - math.lgamma(a))
    if x > a + 1:
        return front / _fraction(((i * (a - i), x - a + 2 * i + 1) for i in count(1)), x - a + 1)
    term = total = 1 / a
    while term > 1e-17 * total:
        a += 1
        term *= x / a
        total += term
    return 1 - front * total


def _beta_tail(a: float, b: float, odds: float) -> float:
    """The chance that B/(1 − B) exceeds `odds`, for a beta variable B."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(-a * math.log1p(1 / odds) - b * math.log1p(odds) - log_beta)
    if odds < (a + 1) / (b + 1):
        return 1 - front / a / _fraction(_beta_terms(a, b, odds / (1 + odds)), 1.0)
    return front / b / _fraction(_beta_terms(b, a, 1 / (1 + odds)), 1.0)


def _beta_terms(a: float, b: float, x: float) -> Iterator[tuple[float, float]]:
    for m in count():
        yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), 1.0
        yield (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), 1.0
