"""Principal components in the feature space of a kernel."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core
from ._errors import NotFittedError, warn, warn_unconverged
from ._fields import Field, Floats, Indices, Precise, Rows, Scalar, derived, read_only
from ._input import Array, Table, cast, read
from ._kernel_functions import EXPLICIT, NATIVE, Expansion, Kernel
from ._rows import rows_of
from ._transformer import InvertibleTransformer

if TYPE_CHECKING:
    from typing_extensions import Self

_SOLVERS = ("auto", "dense", "arpack", "krylov", "randomized")
_INVERSE_FIELDS = (
    "X_transformed_fit_",
    "mean_",
    "inverse_weights_",
    "inverse_centre_",
    "inverse_offset_",
    "inverse_single_",
)


class KernelPCA(InvertibleTransformer):
    """PCA in the feature space of a kernel. It is exact unless `n_landmarks` is given.

    Parameters
    ----------
    n_components : int, optional
        At most n. None keeps every component with a positive eigenvalue.
    kernel : str or callable, default="linear"
        "linear", "poly", "rbf", "laplacian", "sigmoid", "cosine", "precomputed", or a function
        of two rows.
    gamma : float, optional
        The coefficient of "poly", "rbf", "laplacian" and "sigmoid". None means 1/d.
    degree : float, default=3
        Of "poly".
    coef0 : float, default=1
        The constant term of "poly" and "sigmoid".
    kernel_params : dict, optional
        Keyword arguments for a callable kernel.
    alpha : float, default=1.0
        The ridge penalty of the regression that `inverse_transform` uses.
    fit_inverse_transform : bool, default=False
        Learn that regression.
    eigen_solver : {"auto", "dense", "krylov", "arpack", "randomized"}, default="auto"
        "arpack" means "krylov". Only "randomized" is approximate, and "auto" never picks it.
    tol : float, default=0
        The relative residual at which "krylov" stops; 0 for the accuracy of `PCA`.
    max_iter : int, optional
        The most steps of "krylov".
    iterated_power : int or "auto", default="auto"
        The power steps of "randomized".
    remove_zero_eig : bool, default=False
        Drop the components whose eigenvalue is 0, even if `n_components` asks for them.
    n_landmarks : int, optional
        Approximate "rbf", "laplacian" or "poly" through at most this many rows, chosen by randomly
        pivoted Cholesky. `fit` is then linear in n, and `transform` is independent of it.
    cache_size : float, optional
        The megabytes of the kernel matrix to keep; the rest is computed again at each step of the
        solver. None means half of the memory.
    random_state : int, Generator or RandomState, optional
        Seeds the landmarks and "randomized".
    copy_X : bool, default=True
        With False, `X_fit_` shares the memory of X where it can, so X must not change.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.
    n_jobs
        Accepted for scikit-learn's sake. It has no effect.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (k,)
        Of the centred kernel matrix, largest first. Negative ones and rounding noise are 0.
    eigenvectors_ : ndarray of shape (n, k)
        Orthonormal columns. The largest entry of each is positive.
    X_fit_ : ndarray or sparse array
        The training rows, or only the landmarks. None for "precomputed".
    landmark_indices_ : ndarray of int
        Which training rows the landmarks are, if there are any.
    X_transformed_fit_, dual_coef_, mean_ : ndarray
        With `fit_inverse_transform`: the scores that the regression rests on, its coefficients,
        and the mean of the data.
    gamma_ : float
    n_components_, n_features_in_, n_iter_ : int

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> dimfold.KernelPCA(2, kernel="rbf").fit_transform(np.eye(5)).shape
    (5, 2)
    """

    eigenvalues_ = Precise("k")
    eigenvectors_ = Floats("n", "k")
    X_fit_: Field[Any] = Rows("m", "d")
    landmark_indices_ = Indices("m", optional=True)
    n_iter_ = Scalar(int)
    kernel_, gamma_, degree_, coef0_ = Scalar(str), Scalar(float), Scalar(float), Scalar(float)
    # The two expansions. `single` says that float32 arithmetic is accurate enough.
    weights_, centre_ = Precise("f", "k"), Precise("f")
    offset_, single_ = Scalar(float), Scalar(bool)
    X_transformed_fit_, mean_ = Precise("p", "k", optional=True), Precise("d", optional=True)
    inverse_weights_ = Precise("g", "d", optional=True)
    inverse_centre_ = Precise("g", optional=True)
    inverse_offset_, inverse_single_ = Scalar(float, optional=True), Scalar(bool, optional=True)
    alpha_ = Scalar(float, optional=True)

    _kinds = ("dense", "sparse")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        n_landmarks: int | None = None,
        cache_size: float | None = None,
        random_state: Any = None,
        copy_X: bool = True,
        n_threads: int | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.n_landmarks = n_landmarks
        self.cache_size = cache_size
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_threads = n_threads
        self.verbose = verbose
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X, and return the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            For "precomputed", the n×n kernel matrix.
        y : ignored
        """
        table = self._read_training(X)
        gamma = 1 / table.shape[1] if self.gamma is None else self.gamma
        name = "callable" if callable(self.kernel) else self.kernel
        kernel = Kernel(name, float(gamma), float(self.degree), float(self.coef0), self._function)
        options = self._options(table, name)
        try:
            with self._running() as run:
                fields = self._fit_components(kernel, table, options, run)
                if self.fit_inverse_transform:
                    fields |= self._fit_inverse(kernel, table, fields, options, run)
        except MemoryError as error:
            raise MemoryError(
                f"{error}. For {table.shape[0]} rows, ask for a few n_components with "
                "eigen_solver='auto' and no fit_inverse_transform, or approximate with n_landmarks"
            ) from None
        fields["eigenvectors_"] = cast(fields["eigenvectors_"], table.dtype)
        settings = dict(zip(("kernel_", "gamma_", "degree_", "coef0_"), kernel[:4], strict=True))
        return self._commit(table, **fields, **settings)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit the model and return the scores of X, which the eigenvectors give at no cost."""
        values = self.fit(X, y, **fit_params)._fitted
        Z = values["eigenvectors_"] * np.sqrt(values["eigenvalues_"])
        return self._contain(cast(np.ascontiguousarray(Z), self._dtype), X)

    @derived
    def dual_coef_(self) -> Array:
        """The coefficients of the regression behind `inverse_transform`."""
        decoder = self._decoder
        if self.kernel_ not in EXPLICIT:
            return self.inverse_weights_
        # These kernels regress on their features; the dual is the residual over the penalty.
        residual = np.asarray(self.X_fit_ - decoder(read(self._fitted["X_transformed_fit_"])))
        alpha = self._fitted.get("alpha_", self.alpha)
        return read_only(cast(residual / (alpha or math.inf), self._dtype))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        for name in "n_components", "max_iter":
            _checks.optional_count(name, getattr(self, name))
        for name in "fit_inverse_transform", "remove_zero_eig", "copy_X":
            _checks.flag(name, getattr(self, name))
        for name in "degree", "alpha", "tol", "gamma", "cache_size":
            if getattr(self, name) is not None or self._defaults[name] is not None:
                _checks.real(name, getattr(self, name))
        if not (_checks.is_real(self.coef0) and math.isfinite(self.coef0)):
            _checks.refuse("coef0", self.coef0, "a finite number")
        if not callable(self.kernel):
            _checks.choice("kernel", self.kernel, (*EXPLICIT, *NATIVE, "precomputed"))
        if not isinstance(self.kernel_params, dict | None):
            _checks.refuse("kernel_params", self.kernel_params, "a dict or None")
        _checks.choice("eigen_solver", self.eigen_solver, _SOLVERS)
        if self.iterated_power != "auto":
            _checks.integer("iterated_power", self.iterated_power, 0)
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise ValueError("fit_inverse_transform needs the rows, not a precomputed kernel")
        if self.n_landmarks is not None:
            _checks.integer("n_landmarks", self.n_landmarks, max(self.n_components or 0, 2))
            definite = self.kernel == "poly" and self.coef0 >= 0 and self.degree % 1 == 0
            if not (definite or self.kernel in ("rbf", "laplacian", *EXPLICIT)):
                raise ValueError(
                    "n_landmarks needs 'rbf', 'laplacian', or 'poly' with a whole degree and "
                    f"coef0 >= 0, got kernel={self.kernel!r}"
                )

    def _check_loaded(self) -> None:
        values, explicit = self._values, self.kernel_ in (*EXPLICIT, "precomputed")
        _checks.choice("kernel_", self.kernel_, (*EXPLICIT, *NATIVE, "precomputed"))
        if self.X_fit_ is None and self.kernel_ != "precomputed":
            raise ValueError("it lacks X_fit_")
        terms = {"weights_": self.n_features_in_ if explicit else self.X_fit_.shape[0]}
        inverse = [name in values for name in _INVERSE_FIELDS]
        if all(inverse):
            points = values["X_transformed_fit_"]
            terms["inverse_weights_"] = points.shape[1 if explicit else 0]
        elif any(inverse):
            raise ValueError("it has only a part of the inverse")
        if any(len(values[name]) != count for name, count in terms.items()):
            raise ValueError("the weights do not fit the points")

    def _options(self, table: Table, name: str) -> _core.KernelOptions:
        (n, d), count = table.shape, self.n_components
        if name == "precomputed" and n != d:
            _core.require_finite(table.data, self._run)
            raise ValueError(f"a precomputed kernel must be a square matrix, got shape {(n, d)}")
        if count is not None and count > n:
            _checks.refuse("n_components", count, f"from 1 to n_samples={n}")
        cache = 1e6 * (self.cache_size or 0)
        if self.cache_size is None:
            cache = _core.usable_memory_bytes() / 2 if n > 2000 else 1e8
            iterative = count is not None and count < n / 10 and self.eigen_solver != "dense"
            exact = name in NATIVE and self.n_landmarks is None
            if exact and iterative and n * n / 2 * table.dtype.itemsize > cache:
                warn(
                    f"the kernel matrix of {n} rows does not fit in memory, so each step computes "
                    "it again; n_landmarks gives a far faster approximation"
                )
        draws = self.n_landmarks is not None or self.eigen_solver == "randomized"
        return _core.KernelOptions(
            count=count or -1,
            solver=self.eigen_solver,
            single=table.single and name not in ("cosine", "callable"),  # these give float64
            tol=float(self.tol),
            max_iter=self.max_iter or 0,
            power_steps=7 if self.iterated_power == "auto" else int(self.iterated_power),
            landmarks=self.n_landmarks or 0,
            seed=_checks.seed(self.random_state) if draws else 0,
            cache_bytes=cache,
        )

    def _fit_components(
        self, kernel: Kernel, table: Table, options: _core.KernelOptions, run: _core.Run
    ) -> dict[str, Any]:
        expansion, values, vectors, single, steps, converged = kernel.fit(table, options, run)
        weights, centre, offset, landmarks = expansion
        if not converged:
            warn_unconverged("KernelPCA", steps)
        drop = self.remove_zero_eig or self.n_components is None
        k = int(np.count_nonzero(values)) if drop else len(values)
        fields = {
            "n_components_": k,
            "eigenvalues_": values[:k],
            "eigenvectors_": vectors[:k].T,
            "weights_": np.ascontiguousarray(weights[:, :k]),
            "centre_": centre,
            "offset_": offset,
            "single_": single,
            "n_iter_": max(steps, 1),
            "X_fit_": None,
        }
        if landmarks is not None:
            points = rows_of(table)[landmarks].astype(table.dtype)
            fields |= {"landmark_indices_": landmarks, "X_fit_": points}
        elif kernel.name != "precomputed":
            fields["X_fit_"] = rows_of(table).astype(table.dtype, copy=self.copy_X)
        return fields

    def _fit_inverse(
        self,
        kernel: Kernel,
        table: Table,
        fields: dict[str, Any],
        options: _core.KernelOptions,
        run: _core.Run,
    ) -> dict[str, Any]:
        if fields["n_components_"] == 0:
            raise ValueError("fit_inverse_transform needs a component, but X has no variance")
        scores = fields["eigenvectors_"] * np.sqrt(fields["eigenvalues_"])
        expansion, mean = kernel.fit_preimage(scores, table, float(self.alpha), options, run)
        weights, centre, offset, landmarks = expansion
        # A radial kernel is at most 1, and the penalty bounds the weights by residual / alpha.
        tame = kernel.name in ("rbf", "laplacian") and self.alpha >= 0.1 and landmarks is None
        return {
            "X_transformed_fit_": scores if landmarks is None else scores[landmarks],
            "mean_": mean,
            "alpha_": float(self.alpha),
            "inverse_weights_": weights,
            "inverse_centre_": centre,
            "inverse_offset_": offset,
            "inverse_single_": bool(tame and fields["single_"]),
        }

    @property
    def _dtype(self) -> np.dtype[Any]:
        return self.eigenvectors_.dtype

    @property
    def _function(self) -> Any:
        return partial(self.kernel, **self.kernel_params or {}) if callable(self.kernel) else None

    def _expansion(self, points: Any, prefix: str, bias: Array | None) -> Expansion:
        kernel = Kernel(self.kernel_, self.gamma_, self.degree_, self.coef0_, self._function)
        weights, centre, offset, single = (
            self._fitted[f"{prefix}{part}_"] for part in ("weights", "centre", "offset", "single")
        )
        return Expansion(kernel, points, (weights, centre, bias), offset, single, self._run)

    @derived
    def _encoder(self) -> Expansion:
        return self._expansion(self.X_fit_, "", None)

    @derived
    def _decoder(self) -> Expansion:
        values = self._fitted
        if not all(name in values for name in _INVERSE_FIELDS):
            raise NotFittedError("there is no inverse; fit with fit_inverse_transform=True")
        return self._expansion(values["X_transformed_fit_"], "inverse_", values["mean_"])

    def _transform(self, table: Table) -> Array:
        return self._encoder(table)

    def _inverse_transform(self, table: Table) -> Array:
        return self._decoder(table)
