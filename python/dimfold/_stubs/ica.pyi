from collections.abc import Callable

from .._core import Array, Data, Run

def fit_ica(
    data: Data,
    single: bool,
    count: int,
    whiten: bool,
    deflation: bool,
    contrast: str | Callable[[Array], tuple[Array, Array]],
    alpha: float,
    max_iter: int,
    tol: float,
    start: Array,
    seed: int,
    run: Run,
    /,
) -> tuple[Array, Array, Array, Array, int, bool]:
    """(unmixing, mixing.T, whitening, mean, iterations, converged), for sources of unit variance.

    A lower rank gives fewer than `count` rows. An empty `start` is drawn from `seed`.
    A callable maps sources in rows to their g, and to the mean of g' for each.
    """
