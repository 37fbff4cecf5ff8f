"""The truncated singular value decomposition as a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _solvers
from ._estimator import column_fields
from ._fields import Precise, Scalar
from ._input import read, squares
from ._linear import Affine, LinearModel
from ._stream import moments_of

if TYPE_CHECKING:
    from typing_extensions import Self


class TruncatedSVD(LinearModel):
    """The leading right singular vectors of uncentred data, as in latent semantic analysis.

    Parameters
    ----------
    n_components : int, default=2
        At most min(n, d).
    algorithm : str, default="auto"
        Any `svd_solver` of `PCA`. The default is exact, where scikit-learn's is "randomized".
    n_iter : int, default=5
        The power steps of "randomized".
    n_oversamples : int, default=10
        The extra directions that "randomized" carries.
    tol : float, default=0.0
        The relative residual at which an iterative solver stops; 0 for the documented accuracy.
    random_state : int, Generator or RandomState, optional
        Seeds the approximate solvers.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.
    power_iteration_normalizer
        Accepted for scikit-learn's sake. It has no effect.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        Orthonormal rows. The largest entry of each is positive.
    singular_values_ : ndarray of shape (k,)
        Largest first.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (k,)
        The variance of each score, divided by n, and its share of the total. They need not be in
        order, because the data is not centred.
    solver_ : str
        The solver that ran.
    n_components_, n_features_in_ : int
    """

    singular_values_ = Precise("k")
    explained_variance_ = Precise("k", finite=False)
    explained_variance_ratio_ = Precise("k")
    solver_ = Scalar(str)

    _kinds = ("dense", "sparse", "dask")

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "auto",
        n_iter: int = 5,
        n_oversamples: int = 10,
        tol: float = 0.0,
        random_state: Any = None,
        n_threads: int | None = None,
        verbose: bool = False,
        power_iteration_normalizer: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose
        self.power_iteration_normalizer = power_iteration_normalizer

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the singular vectors of X, and return the model.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d)
        y : ignored
        """
        table, threads = self._read_training(X), self._threads
        options = _solvers.solver_options(self.algorithm, self.random_state)
        _solvers.set_size(options, self.n_components, table.shape)
        options.center, options.ddof, options.tol = False, 0.0, float(self.tol)
        options.power_steps, options.oversamples = self.n_iter, self.n_oversamples
        with self._running() as run:
            fit = _solvers.fit_table(table, None, options, run, threads)
            fields = {"n_components_": options.count, "components_": fit.components}
            # Taking the mean's part out of σ² would cancel, so the scores are measured instead.
            draft = self._twin({**column_fields(table.shape[1], None), **fields})
            scores = read(draft._map_rows(LinearModel._transform, table, options.count))
            deviations = moments_of(scores, None, True, run, threads).deviations()
            columns = moments_of(table, None, True, run, threads).deviations()
        total = max(np.hypot.reduce(columns), np.hypot.reduce(deviations)) or 1.0
        return self._commit(
            table,
            **fields,
            singular_values_=fit.singular_values,
            explained_variance_=squares(deviations),
            explained_variance_ratio_=squares(deviations / total),
            solver_=fit.solver,
        )

    def _check_params(self) -> None:
        super()._check_params()
        _checks.integer("n_components", self.n_components, 1)
        _checks.choice("algorithm", self.algorithm, _solvers.SOLVERS)
        _checks.integer("n_iter", self.n_iter, 0)
        _checks.integer("n_oversamples", self.n_oversamples, 0)
        _checks.real("tol", self.tol)

    def _forward(self) -> Affine:
        return Affine(self.components_)

    def _backward(self) -> Affine:
        return Affine(self.components_.T)
