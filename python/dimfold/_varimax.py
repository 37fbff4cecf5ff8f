"""The varimax rotation."""

from typing import Any

from . import _checks, _core
from ._errors import warn_unconverged
from ._input import Array, cast, read_sized, require_kind


def varimax(
    loadings: Any,
    *,
    normalize: bool = False,
    tol: float = 1e-9,
    max_iter: int = 10_000,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Rotate loadings so that each factor has a few large entries and many near zero.

    It maximises the variance of the squared entries within each column, by turning one pair of
    columns at a time. With more than two columns the maximum can be a local one.

    Parameters
    ----------
    loadings : array-like of shape (d, k)
        One factor per column, such as ``PCA.loadings_``.
    normalize : bool, default=False
        Kaiser's normalisation: choose the rotation as if every row had length 1.
    tol : float, default=1e-9
        The relative slope of the criterion at which a pair counts as settled.
    max_iter : int, default=10000
        The most sweeps over all pairs. Reaching it emits `ConvergenceWarning`.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.

    Returns
    -------
    rotated : ndarray of shape (d, k)
        ``loadings @ rotation``. The longest column is first, and each largest entry is positive.
    rotation : ndarray of shape (k, k)
        Orthogonal.

    Examples
    --------
    >>> import dimfold
    >>> rotated, rotation = dimfold.varimax([[2.0, 2.0], [1.0, -1.0]])
    >>> abs(rotated).round(2).tolist()
    [[2.83, 0.0], [0.0, 1.41]]
    """
    table = read_sized(loadings, rows=1)
    require_kind(table, ("dense",), "varimax")
    rotated, rotation, converged = _core.varimax(
        table.data,
        _checks.flag("normalize", normalize),
        max(_checks.real("tol", tol), 1e-14),
        _checks.integer("max_iter", max_iter, 1),
        _core.Run(_checks.optional_count("n_threads", n_threads)),
    )
    if not converged:
        warn_unconverged("varimax", max_iter)
    return cast(rotated, table.dtype), cast(rotation, table.dtype)
