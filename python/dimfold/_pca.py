"""Principal component analysis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core, _solvers
from ._covariance import Covariance
from ._errors import NotFittedError
from ._estimator import column_fields
from ._input import Table, read_sized, require_kind
from ._principal import checked_weights, fields_of
from ._probabilistic import ProbabilisticModel
from ._stream import Stream, exact_stream

if TYPE_CHECKING:
    from typing_extensions import Self


class PCA(ProbabilisticModel):
    """Principal component analysis: the directions of greatest variance.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        A count; a fraction in (0, 1), for the fewest components that reach that share of the
        variance; "mle" for Minka's estimate; or None for min(n, d).
    svd_solver : str, default="auto"
        "auto" takes the cheapest exact route. The exact solvers are "power" (power iteration with
        deflation), "covariance_eigh" (XᵀX), "gram_eigh" (XXᵀ), "full" (the SVD of X) and "krylov"
        or "arpack" (block Lanczos). "randomized" and "oja" are approximate. `partial_fit` keeps a
        d×d matrix and is exact, except with "oja", which needs only O(dk) memory.
    whiten : bool or "zca", default=False
        Scale the scores to unit variance. A component without variance gives 0. "zca" then turns
        them back to the axes of the data, so that `transform` gives d columns.
    center : bool, default=True
        Subtract the mean of each column. Sparse input stays sparse.
    scale : bool, default=False
        Divide each column by its standard deviation, for the PCA of the correlation matrix.
    ddof : float, default=1
        Variances are divided by ``n - ddof``.
    missing : {"raise", "impute"}, default="raise"
        "impute" fits and transforms around NaN and masked entries. The fit needs dense input in
        memory and an integer `n_components`.
    tol : float, default=0.0
        The relative residual at which an iterative solver stops; 0 for the documented accuracy.
    max_iter : int, optional
        The most iterations, or the epochs of "oja".
    iterated_power : int or "auto", default="auto"
        The power steps of "randomized".
    n_oversamples : int, default=10
        The extra directions that "randomized" and "oja" carry.
    batch_size : int, optional
        The rows in one update of "oja".
    random_state : int, Generator or RandomState, optional
        Seeds "randomized" and "oja". The other solvers are deterministic.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.
    copy, power_iteration_normalizer
        Accepted for scikit-learn's sake. They have no effect: X is never modified.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        Orthonormal rows, largest variance first. The largest entry of each is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray of shape (k,)
    mean_ : ndarray of shape (d,)
        Zeros with ``center=False``.
    scale_ : ndarray of shape (d,) or None
        With ``scale=True``, the standard deviations; 1 for a constant column.
    loadings_ : ndarray of shape (d, k)
        The components times the standard deviations of their scores.
    total_variance_, noise_variance_, reconstruction_error_ : float
        The variance of all components, the mean of those left out, and the mean squared error per
        training row.
    total_weight_, degrees_of_freedom_ : float
        The number of rows or their total weight, and that less `ddof`.
    solver_ : str
        The solver that ran.
    n_iter_, n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only after a fit on a data frame.

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> X = np.random.default_rng(0).normal(size=(500, 3)) * [10, 3, 0.1]
    >>> dimfold.PCA(0.99).fit_transform(X).shape
    (500, 2)
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        svd_solver: str = "auto",
        whiten: bool | str = False,
        center: bool = True,
        scale: bool = False,
        ddof: float = 1,
        missing: str = "raise",
        tol: float = 0.0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        batch_size: int | None = None,
        random_state: Any = None,
        n_threads: int | None = None,
        verbose: bool = False,
        copy: bool = True,
        power_iteration_normalizer: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.svd_solver = svd_solver
        self.whiten = whiten
        self.center = center
        self.scale = scale
        self.ddof = ddof
        self.missing = missing
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.batch_size = batch_size
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose
        self.copy = copy
        self.power_iteration_normalizer = power_iteration_normalizer

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components of X, and return the model.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            A weight of w counts as w copies of the row.
        """
        table, options = self._read_training(X), self._options()
        if self._allows_gaps:
            require_kind(table, ("dense",), "missing='impute'")
            options.impute = True
        _solvers.set_size(options, self.n_components, table.shape)
        weights = checked_weights(sample_weight, table.shape[0], self.ddof)
        with self._running() as run:
            fit = _solvers.fit_table(table, weights, options, run, self._threads)
        return self._commit(table, **fields_of(fit, table.shape[0], self.ddof))

    def fit_covariance(self, cov: Any) -> Self:
        """Find the components of a known covariance, and return the model.

        Parameters
        ----------
        cov : Covariance or array-like of shape (d, d)
            An accumulator gives the fit of its rows. A symmetric matrix has no mean or count:
            `mean_` is zero, `n_samples_` is None, and `singular_values_` are the standard
            deviations of the scores.
        """
        self._check_params()
        _checks.choice("svd_solver for a covariance", self.svd_solver, _solvers.COVARIANCE_SOLVERS)
        if isinstance(cov, Covariance):
            with self._running() as run:
                fields = self._solve(cov._filled(), run)
            return self._install({**column_fields(cov._width, cov._names), **fields})

        table, options = read_sized(cov, rows=1), self._options()
        require_kind(table, ("dense",), "fit_covariance")
        if table.shape[0] != table.shape[1]:
            raise ValueError(f"cov must be square, got shape {table.shape}")
        if self.n_components == "mle":
            raise ValueError("n_components='mle' needs the number of rows; pass a Covariance")
        options.single, options.ddof, options.count = table.single, 0.0, table.shape[1]
        _solvers.set_size(options, self.n_components, table.shape)
        with self._running() as run:
            moments = _core.Moments.from_covariance(table.data, run)
            fit = _solvers.checked(moments.fit(options, run))
        if np.hypot.reduce(fit.singular_values, initial=0) > 1.001 * fit.norm:
            raise ValueError("cov must be positive semidefinite, but it has negative eigenvalues")
        return self._commit(table, **fields_of(fit, None, 0.0))

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """Return a copy of a fitted scikit-learn `PCA`, ready to serve or save without a refit."""
        if not hasattr(model, "components_"):
            raise NotFittedError(f"this {type(model).__name__} is not fitted yet; call fit first")
        if not hasattr(model, "n_samples_"):
            raise TypeError(f"from_sklearn takes a PCA, got {type(model).__name__}")
        k, d = model.components_.shape
        n, share = int(model.n_samples_), float(model.explained_variance_ratio_.sum())
        total = float(model.explained_variance_.sum()) / share if share > 0 else 0.0
        arrays = ["components_", "mean_", "singular_values_", "explained_variance_"]
        return cls(k, whiten=model.whiten)._install(
            {
                **column_fields(d, getattr(model, "feature_names_in_", None)),
                **{name: np.array(getattr(model, name)) for name in arrays},
                "explained_variance_ratio_": np.nan_to_num(model.explained_variance_ratio_),
                "total_variance_": total,
                "scale_": None,
                "n_components_": k,
                "n_samples_": n,
                "total_weight_": float(n),
                "degrees_of_freedom_": n - 1.0,
                "solver_": "sklearn",
                "n_iter_": 1,
            }
        )

    def _check_params(self) -> None:
        super()._check_params()
        _solvers.check_size(self.n_components)
        _checks.choice("svd_solver", self.svd_solver, _solvers.SOLVERS)
        _checks.flag("center", self.center)
        _checks.flag("scale", self.scale)
        _checks.real("ddof", self.ddof)
        _checks.choice("missing", self.missing, ("raise", "impute"))
        _checks.real("tol", self.tol)
        _checks.optional_count("max_iter", self.max_iter)
        _checks.optional_count("batch_size", self.batch_size)
        _checks.integer("n_oversamples", self.n_oversamples, 0)
        if self.iterated_power != "auto":
            _checks.integer("iterated_power", self.iterated_power, 0)
        if self._allows_gaps:
            _checks.integer("n_components with missing='impute'", self.n_components, 1)

    def _options(self) -> _core.PcaOptions:
        options = _solvers.solver_options(self.svd_solver, self.random_state)
        options.whiten = bool(self.whiten)
        options.leftover = True
        options.center = bool(self.center)
        options.scale = bool(self.scale)
        options.ddof = float(self.ddof)
        options.tol = float(self.tol)
        options.max_iter = self.max_iter or 0
        options.batch_size = self.batch_size or 0
        options.oversamples = self.n_oversamples
        options.power_steps = -1 if self.iterated_power == "auto" else int(self.iterated_power)
        return options

    def _new_stream(self, table: Table) -> Stream:
        if self._allows_gaps:
            raise ValueError("missing='impute' needs several passes over the data; use fit")
        width, solvers = table.shape[1], (*_solvers.COVARIANCE_SOLVERS, "oja")
        _checks.choice("svd_solver for partial_fit", self.svd_solver, solvers)
        if self.svd_solver != "oja":
            return exact_stream(width)
        if self.scale:
            raise ValueError("partial_fit with svd_solver='oja' needs scale=False, got True")
        count = _checks.integer("n_components of an 'oja' stream", self.n_components, 1, width)
        rank, seed = min(count + self.n_oversamples, width), _checks.seed(self.random_state)
        return Stream(_core.Sketch(width, rank, bool(self.center), True, seed), count)

    @property
    def _allows_gaps(self) -> bool:
        return self.missing == "impute"

    def _complete(self, table: Table) -> Table:
        if not self._allows_gaps or table.kind != "dense":
            return table
        names = "components_", "explained_variance_ratio_", "mean_", "scale_"
        components, shares, mean, scale = (self._fitted[name] for name in names)
        filled = _core.fill_gaps(table.data, components, shares, mean, scale, self._run)
        return table._replace(data=filled)
