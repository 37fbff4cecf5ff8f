from typing import TypeAlias

from .._core import Array, Data, Run

# mean, scale, then weights, rotations and loadings with one row per pair, then the rank
_Directions: TypeAlias = tuple[Array, Array, Array, Array, Array, int]

def fit_cca(
    x: Data,
    x_single: bool,
    x_ridge: float,
    y: Data,
    y_single: bool,
    y_ridge: float,
    count: int,
    scale: bool,
    run: Run,
    /,
) -> tuple[_Directions, _Directions, Array]:
    """The directions of x and of y, and the correlations."""
