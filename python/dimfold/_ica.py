"""Independent component analysis."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core
from ._errors import warn, warn_unconverged
from ._fields import Floats, Precise, Scalar
from ._input import Array, cast, read
from ._linear import Affine, LinearModel

if TYPE_CHECKING:
    from typing_extensions import Self

_CONTRASTS = ("logcosh", "exp", "cube")
_WHITENINGS = ("unit-variance", "arbitrary-variance")


class FastICA(LinearModel):
    """Unmix columns into sources that are as independent as possible.

    Parameters
    ----------
    n_components : int, optional
        At most min(n, d). None finds as many sources as the centred data has rank; a count above
        the rank is lowered to it, with a warning.
    algorithm : {"parallel", "deflation"}, default="parallel"
        Find all sources at once, or one after another.
    whiten : {"unit-variance", "arbitrary-variance", False}, default="unit-variance"
        Give each source a variance of 1, or a sum of squares of 1. False takes the data to be
        centred and white already, and finds d sources.
    fun : {"logcosh", "exp", "cube"} or callable, default="logcosh"
        The contrast. ``fun(y, **fun_args)`` gets sources along the last axis, and returns g(y) and
        the mean of g'(y) along that axis. It runs in Python, so it is slower.
    fun_args : dict, optional
        For "logcosh", ``{"alpha": a}`` with a from 1 to 2.
    max_iter : int, default=200
        With "deflation", for each source.
    tol : float, default=1e-4
        Stop once 1 − |cos| of every direction's last step is below this, and is not growing.
    w_init : array-like of shape (k, k), optional
        The start, in the coordinates of `whitening_`.
    whiten_solver : {"svd", "eigh"}, default="svd"
        Accepted for scikit-learn's sake. Both use `PCA`.
    random_state : int, Generator or RandomState, optional
        Seeds the start. None uses a fixed one.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        The unmixing matrix. The source that explains the most variance comes first.
    mixing_ : ndarray of shape (d, k)
        Its pseudo-inverse. The largest entry of each column is positive.
    mean_ : ndarray of shape (d,)
    whitening_ : ndarray of shape (k, d)
        Maps centred rows to principal scores whose squares sum to 1. This and `mean_` are absent
        with ``whiten=False``.
    n_iter_ : int
        With "deflation", the most that any source took.
    n_components_, n_features_in_ : int

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> sources = np.random.default_rng(0).laplace(size=(5000, 2))
    >>> found = dimfold.FastICA().fit_transform(sources @ [[3, 1], [1, 1]])
    >>> np.corrcoef(sources.T, found.T).diagonal(2).round(1)
    array([1., 1.])
    """

    mixing_ = Floats("d", "k")
    mean_ = Precise("d", optional=True)
    whitening_ = Floats("k", "d", optional=True)
    n_iter_ = Scalar(int)

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: str | Callable[..., Any] = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the sources of X, and return the model.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : ignored
        """
        table = self._read_training(X, rows=2)
        count = self._count(table.shape)
        start = self._start(count)
        seed = 0 if self.random_state is None else _checks.seed(self.random_state)
        with self._running() as run:
            unmixing, patterns, whitening, mean, iterations, converged = _core.fit_ica(
                table.data,
                table.single,
                count,
                bool(self.whiten),
                self.algorithm == "deflation",
                self.fun if isinstance(self.fun, str) else self._call_contrast,
                self._alpha,
                self.max_iter,
                self.tol,
                start,
                seed,
                run,
            )
        found, root = len(unmixing), table.shape[0] ** 0.5
        if found < count and self.n_components is not None:
            warn(f"X has rank {found}, so there are {found} sources, not n_components={count}")
        if not converged:
            warn_unconverged("FastICA", iterations)
        if self.whiten == "arbitrary-variance":
            unmixing, patterns = unmixing / root, patterns * root
        whitened = {"mean_": mean, "whitening_": cast(whitening / root, table.dtype)}
        return self._commit(
            table,
            n_components_=found,
            components_=cast(unmixing, table.dtype),
            mixing_=cast(patterns.T, table.dtype),
            n_iter_=iterations,
            **(whitened if self.whiten else {}),
        )

    def transform(self, X: Any, copy: bool = True) -> Any:
        """Return the sources, of shape (n, k) or (k,), of rows of shape (n, d) or (d,).

        `copy` has no effect: X is never changed.
        """
        return super().transform(X)

    def inverse_transform(self, X: Any, copy: bool = True) -> Any:
        """Mix sources of shape (n, k) or (k,) into rows of shape (n, d) or (d,).

        `copy` has no effect: X is never changed.
        """
        return super().inverse_transform(X)

    def _check_params(self) -> None:
        super()._check_params()
        _checks.optional_count("n_components", self.n_components)
        _checks.choice("algorithm", self.algorithm, ("parallel", "deflation"))
        off = isinstance(self.whiten, (bool, np.bool_)) and not self.whiten
        if not (off or (isinstance(self.whiten, str) and self.whiten in _WHITENINGS)):
            _checks.refuse("whiten", self.whiten, "'unit-variance', 'arbitrary-variance' or False")
        if not callable(self.fun):
            _checks.choice("fun, unless it is callable,", self.fun, _CONTRASTS)
        if not (self.fun_args is None or isinstance(self.fun_args, dict)):
            _checks.refuse("fun_args", self.fun_args, "a dict or None")
        if not (_checks.is_real(self._alpha) and 1 <= self._alpha <= 2):
            _checks.refuse("alpha", self._alpha, "a number from 1 to 2")
        _checks.integer("max_iter", self.max_iter, 1)
        _checks.real("tol", self.tol)
        _checks.choice("whiten_solver", self.whiten_solver, ("svd", "eigh"))

    @property
    def _alpha(self) -> Any:
        return 1.0 if callable(self.fun) else (self.fun_args or {}).get("alpha", 1.0)

    def _count(self, shape: tuple[int, int]) -> int:
        if self.whiten:
            return _checks.component_count("n_components", self.n_components or min(shape), shape)
        if self.n_components not in (None, shape[1]):
            warn(f"n_components={self.n_components} is ignored with whiten=False")
        return _checks.component_count("the number of sources with whiten=False", shape[1], shape)

    def _start(self, count: int) -> Array:
        if self.w_init is None:
            return np.empty((0, 0))
        if np.shape(self.w_init) != (count, count):
            raise ValueError(f"w_init must have shape {count, count}, got {np.shape(self.w_init)}")
        start: Array = read(np.asarray(self.w_init)).data
        if not np.isfinite(start).all():
            raise ValueError("w_init must be finite, got NaN or infinity")
        return start

    def _call_contrast(self, sources: Array) -> tuple[Array, Array]:
        """The user's function, called as scikit-learn calls it: with 1-D input for "deflation"."""
        fun: Any = self.fun
        given = sources[0] if self.algorithm == "deflation" else sources
        values, slopes = (np.asarray(part, float) for part in fun(given, **(self.fun_args or {})))
        if slopes.shape == given.shape:
            slopes = slopes.mean(axis=-1)
        if values.shape != given.shape or slopes.size != len(sources):
            raise ValueError(
                f"fun must return shapes {given.shape} and {given.shape[:-1]}, "
                f"got {values.shape} and {slopes.shape}"
            )
        return values.reshape(sources.shape), slopes.reshape(-1)

    def _forward(self) -> Affine:
        return Affine(self.components_, self._fitted.get("mean_"))

    def _backward(self) -> Affine:
        return Affine(self.mixing_, None, self._fitted.get("mean_"))
