"""The values that T² and the squared error of a new Gaussian row exceed with a given chance."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from . import _quantiles
from ._input import Array


class Training(NamedTuple):
    """How much data a fit rests on. Its own errors make new rows lie further out than old ones."""

    weight: float
    divisor: float  # of the variances
    centred: bool

    @property
    def freedom(self) -> float:
        return self.weight - self.centred

    @property
    def inflation(self) -> float:
        """The variance of a new row about the estimated mean, over that about the true one."""
        return 1 + self.centred / self.weight


def t2_limit(alpha: float, rank: int, training: Training | None) -> float:
    """By Hotelling's distribution, or by χ² for a known covariance."""
    if rank == 0:
        return 0.0
    if training is None:
        return _quantiles.chi_squared(alpha, rank)
    spare = training.freedom - rank + 1
    if spare <= 0:
        return math.inf
    factor = training.divisor * training.inflation * rank / spare
    return factor * _quantiles.fisher(alpha, rank, spare)


def error_limit(
    alpha: float, mean: float, shape: Array, rank: int, width: int, training: Training | None
) -> float:
    """By the shifted χ² that has the same first three moments (Pearson).

    The error is Σ λᵢ χ²₁ over the eigenvalues that were left out. `mean` is Σ λᵢ, and `shape` holds
    estimates of Σ λᵢ² and Σ λᵢ³ for eigenvalues scaled to a sum of 1.
    """
    if rank == width:
        return 0.0
    second = min(max(float(shape[0]), 1 / (width - rank)), 1.0)
    third = min(max(float(shape[1]), second**2), second**1.5)
    spare = math.inf
    if training:
        # As in a regression on `rank` scores: the training residuals lost that many degrees of
        # freedom, and the errors of the components grow that of a row by 1 + tilt·χ²(rank).
        spare = training.freedom - rank
        if spare <= 1:
            return math.inf
        tilt = 1 / (spare - 1)
        growth = 1 + rank * tilt
        mean *= training.divisor / spare * training.inflation * growth
        # The moments of a product of independent factors: the true error, and that growth.
        wobble, skew = rank * (tilt / growth) ** 2, rank * (tilt / growth) ** 3
        second, third = second + wobble + 2 * second * wobble, third + skew + 3 * second * wobble
    freedom = second**3 / third**2
    # F in place of χ², because `mean` is itself an estimate. For equal eigenvalues this is exact.
    excess = _quantiles.fisher(alpha, freedom, spare * freedom) - 1
    return mean * (1 + second**2 / third * excess)


def observed_limit(alpha: float, values: Array) -> float:
    """The order statistic that one more value of the same law exceeds with a chance of ≤ alpha."""
    above = math.floor(alpha * (len(values) + 1) * (1 + 1e-12))
    if above < 1:
        raise ValueError(
            f"alpha={alpha} needs at least {math.ceil(1 / alpha) - 1} rows in X, got {len(values)}"
        )
    place = max(len(values) - above, 0)
    return float(np.partition(values, place)[place])
