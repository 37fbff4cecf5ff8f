"""Asks the core for principal components, by the route that suits the kind of input."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _checks, _core
from ._errors import warn_unconverged
from ._input import Array, Table
from ._stream import WIDEST_SQUARE, moments_of

# These need only products with the covariance, so they also work on streams and on Dask arrays.
COVARIANCE_SOLVERS = ("auto", "power", "covariance_eigh", "krylov", "arpack", "randomized")
SOLVERS = (*COVARIANCE_SOLVERS, "gram_eigh", "full", "oja")


def solver_options(solver: str, random_state: Any) -> _core.PcaOptions:
    options = _core.PcaOptions()
    options.solver = "krylov" if solver == "arpack" else solver
    if solver in ("randomized", "oja"):  # an exact solver draws nothing from the user's generator
        options.seed = _checks.seed(random_state)
    return options


def check_size(n_components: Any) -> None:
    """Check PCA's `n_components`, as far as is possible without the data."""
    if n_components is None:
        return
    if isinstance(n_components, str):
        valid = n_components == "mle"
    elif _checks.is_integer(n_components):
        valid = n_components >= 0
    else:
        valid = _checks.is_real(n_components) and 0 < n_components < 1
    if not valid:
        _checks.refuse("n_components", n_components, "a count, a fraction in (0, 1), 'mle' or None")


def set_size(options: _core.PcaOptions, n_components: Any, shape: tuple[int, int]) -> None:
    if isinstance(n_components, str):
        if shape[0] < shape[1]:
            raise ValueError(f"n_components='mle' needs n_samples >= n_features, got shape {shape}")
        options.mle = True
    elif _checks.is_integer(n_components):
        options.count = _checks.component_count("n_components", n_components, shape)
    elif n_components is not None:
        options.fraction = float(n_components)


def fit_table(
    table: Table, weights: Array | None, options: _core.PcaOptions, run: _core.Run, threads: int
) -> _core.PcaFit:
    """Fit any kind of table. `threads` is the count for each Dask task."""
    options.single = table.single
    if table.kind != "dask":
        return checked(_core.fit_pca(table.data, weights, options, run), options.impute)
    _checks.choice("the solver for a Dask array", options.solver, COVARIANCE_SOLVERS)
    if table.shape[1] <= WIDEST_SQUARE or options.solver == "covariance_eigh":
        moments = moments_of(table, weights, False, run, threads)
        return checked(moments.fit(options, run))

    from ._dask import scatter_product

    diagonal = moments_of(table, weights, True, run, threads)
    mean = diagonal.mean if options.center else np.zeros(table.shape[1])
    if options.solver == "auto":
        options.solver = "krylov"
    fit = _core.fit_pca_to_operator(
        diagonal, lambda block: scatter_product(table, weights, mean, block, threads), options, run
    )
    return checked(fit)


def checked(fit: _core.PcaFit, imputed: bool = False) -> _core.PcaFit:
    if not fit.converged:
        warn_unconverged(
            "the imputation" if imputed else f"the solver {fit.solver!r}", fit.iterations
        )
    return fit
