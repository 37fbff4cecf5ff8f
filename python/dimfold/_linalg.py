"""Decompositions as plain functions."""

from typing import Any

from . import _checks, _core
from ._errors import warn_unconverged
from ._input import Array, cast, read_sized, require_kind


def power_iteration(
    A: Any,
    k: int,
    *,
    tol: float | None = None,
    max_iter: int = 100_000,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Find the eigenpairs of largest magnitude by power iteration with deflation.

    Parameters
    ----------
    A : array-like of shape (d, d)
        A symmetric matrix.
    k : int
        The number of eigenpairs, at most d.
    tol : float, optional
        A pair is done when ‖Av − λv‖ ≤ tol·|λ₁|. The default is 1e-5 for float32 results and 1e-9
        for float64.
    max_iter : int, default=100000
        The most steps for each pair; the pairs pool theirs. Running out emits `ConvergenceWarning`.
    n_threads : int, optional
        None uses the process-wide setting.

    Returns
    -------
    values : ndarray of shape (k,)
        Largest magnitude first.
    vectors : ndarray of shape (d, k)
        Orthonormal columns.
    """
    table = read_sized(A, rows=1)
    require_kind(table, ("dense",), "power_iteration")
    if table.shape[0] != table.shape[1]:
        raise ValueError(f"A must be square, got shape {table.shape}")
    if tol is None:
        tol = 1e-5 if table.single else 1e-9
    values, vectors, converged = _core.power_iteration(
        table.data,
        _checks.integer("k", k, 0, table.shape[0]),
        _checks.real("tol", tol),
        _checks.integer("max_iter", max_iter, 1),
        _core.Run(_checks.optional_count("n_threads", n_threads)),
    )
    if not converged:
        warn_unconverged("power_iteration", max_iter)
    return cast(values, table.dtype), cast(vectors, table.dtype)


def svd(
    X: Any, k: int | None = None, *, n_threads: int | None = None
) -> tuple[Array, Array, Array]:
    """Compute the thin singular value decomposition, or its top k terms.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        It is not centred.
    k : int, optional
        At most min(n, d), which is the default.
    n_threads : int, optional
        None uses the process-wide setting.

    Returns
    -------
    U : ndarray of shape (n, k)
    s : ndarray of shape (k,)
        Largest first.
    Vt : ndarray of shape (k, d)
        With all the terms, ``(U * s) @ Vt`` is X.
    """
    table = read_sized(X, rows=1)
    require_kind(table, ("dense", "sparse"), "svd")
    count = min(table.shape) if k is None else _checks.component_count("k", k, table.shape)
    run = _core.Run(_checks.optional_count("n_threads", n_threads))
    U, s, Vt = _core.svd(table.data, count, table.single, run)
    return U, cast(s, table.dtype), Vt
