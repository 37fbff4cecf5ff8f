"""Random projections, which keep pairwise distances without looking at the data."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core
from ._errors import warn
from ._fields import Scalar, SparseRows, derived, read_only
from ._input import Array, Table, cast, read
from ._linear import Affine, LinearModel
from ._rows import sample_rows

if TYPE_CHECKING:
    from typing_extensions import Self

# A sparse matrix is also kept as a dense one if it is this small or this full.
_FEW_ENTRIES = 2**20
_HIGH_DENSITY = 0.1
# In dense multiply-adds: one stored entry, and turning one number of a row-major batch.
_ENTRY_COST, _TURN_COST = 2.5, 9


def _is_few(X: Array) -> bool:
    return X.ndim != 2 or len(X) < 6


def johnson_lindenstrauss_min_dim(n_samples: Any, *, eps: Any = 0.1) -> Any:
    """Return the number of components that keeps all squared distances within 1 ± eps.

    This is the bound 4 ln(n) / (ε²/2 − ε³/3) of Dasgupta and Gupta, rounded down.

    Parameters
    ----------
    n_samples : int or array-like
        At least 1.
    eps : float or array-like, default=0.1
        In (0, 1).

    Returns
    -------
    int or ndarray of int

    Examples
    --------
    >>> int(johnson_lindenstrauss_min_dim(1_000_000, eps=0.5))
    663
    """
    n, e = np.asarray(n_samples, np.float64), np.asarray(eps, np.float64)
    if not np.all((n >= 1) & (n < np.inf)):
        _checks.refuse("n_samples", n_samples, "finite and at least 1")
    if not np.all((e > 0) & (e < 1)):
        _checks.refuse("eps", eps, "in (0, 1)")
    with np.errstate(all="ignore"):
        bound = 4 * np.log(n) / (e**2 / 2 - e**3 / 3)
    if not np.all(bound < 2.0**63):
        _checks.refuse("eps", eps, "large enough for a size below 2**63")
    return bound.astype(np.int64)


def _safe_count(shape: tuple[int, int], eps: float) -> int:
    n, d = shape
    count = max(int(johnson_lindenstrauss_min_dim(n, eps=eps)), 1)
    if count <= d:
        return count
    # The root in (0, 1) of the cubic ε²/2 − ε³/3 = 4 ln(n) / d, which exists below 1/6.
    target = 4 * math.log(n) / d
    allowed = "no eps below 1"
    if target < 1 / 6:
        allowed = f"eps={0.5 - math.sin(math.asin(1 - 12 * target) / 3):.3g} or more"
    raise ValueError(
        f"eps={eps} for n_samples={n} needs {count} components, but n_features={d} allows "
        f"{allowed}; raise eps or set n_components"
    )


class RandomProjection(LinearModel):
    """A projection whose matrix a subclass draws in `_draw`."""

    n_components: Any
    eps: float
    compute_inverse_components: bool
    random_state: Any

    seed_ = Scalar(int)

    _kinds = ("dense", "sparse", "dask")

    def _draw(self, count: int, seed: int, table: Table, run: _core.Run) -> dict[str, Any]:
        """`components_` and any other fields of the subclass."""
        raise NotImplementedError

    @property
    def _matrix(self) -> Array:
        """The components as a dense array."""
        return np.asarray(self.components_)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the matrix, and return the model.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d)
            Only its shape and dtype matter. Unless it is lazy, it is checked for NaN and infinity.
        y : ignored
        """
        table, count = self._read_training(X), self.n_components
        count = _safe_count(table.shape, self.eps) if count == "auto" else int(count)
        if table.kind != "dask":
            _core.require_finite(table.data, self._run)
        if count > table.shape[1]:
            warn(f"n_components={count} exceeds n_features={table.shape[1]}: nothing is reduced")
        seed = _checks.seed(self.random_state)
        with self._running() as run:
            fields = {"n_components_": count, "seed_": seed, **self._draw(count, seed, table, run)}
        if not self.compute_inverse_components:
            return self._commit(table, **fields)
        inverse = self._twin(fields)._pseudo_inverse  # first, in case it fails
        self._commit(table, **fields)._cache["_pseudo_inverse"] = inverse
        return self

    def back_project(self, X: Any) -> Any:
        """Return Vᵀu for each row u, where V is `components_`.

        For a normalised matrix this is an unbiased estimate of the original row. It is cheaper and
        noisier than `inverse_transform`, which is the least-squares inverse.

        Parameters
        ----------
        X : array-like of shape (n, k) or (k,)

        Returns
        -------
        ndarray of shape (n, d) or (d,)
        """
        return self._map_rows(type(self)._back_project, self._read_scores(X), self.n_features_in_)

    def distortion(self, X: Any, *, max_rows: int = 1000, random_state: Any = 0) -> Array:
        """Return, for pairs of rows, the squared distance after the projection over that before.

        The Johnson–Lindenstrauss bound keeps these ratios within 1 ± eps. With ``normalize=False``
        they lie about k instead.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d)
        max_rows : int, default=1000
            If X has more rows, only this many are read, chosen at random.
        random_state : int, Generator or RandomState, default=0
            Seeds that choice.

        Returns
        -------
        ndarray of shape (pairs,)
            For the pairs (1, 0), (2, 0), (2, 1), ... Pairs of equal rows are left out.
        """
        table = self._read_features(X)
        rows = sample_rows(table, _checks.integer("max_rows", max_rows, 2), random_state)
        before = _core.pair_distances(rows.data, self._run)
        if not before.any():
            raise ValueError(f"distortion needs 2 different rows, got none among {rows.shape[0]}")
        # Close rows keep their difference only in float64, and about a point near them.
        if rows.kind == "dense":
            rows = read(np.subtract(rows.data, rows.data[0], dtype=np.float64))
        projected = read(self._transform(rows._replace(single=False)))
        after, apart = _core.pair_distances(projected.data, self._run), before > 0
        return cast(np.square(after[apart] / before[apart]), table.dtype)

    @derived
    def inverse_components_(self) -> Array:
        """The d×k pseudo-inverse of the components."""
        return read_only(cast(self._pseudo_inverse, self._dtype))

    @derived
    def _pseudo_inverse(self) -> Array:
        return _core.pseudo_inverse(read(self.components_).data, self._run)

    @derived
    def _transpose(self) -> _core.AffineMap:
        return _core.AffineMap(self._matrix.T)

    def _check_params(self) -> None:
        super()._check_params()
        if self.n_components != "auto":
            _checks.integer("n_components, unless 'auto',", self.n_components, 1)
        else:
            _checks.fraction("eps", self.eps)
        _checks.flag("compute_inverse_components", self.compute_inverse_components)

    def _forward(self) -> Affine:
        return Affine(self._matrix)

    def _backward(self) -> Affine:
        return Affine(self._pseudo_inverse)

    def _back_project(self, table: Table) -> Array:
        return self._apply(self._transpose, table, self.n_features_in_)


class GaussianRandomProjection(RandomProjection):
    """Projection by a matrix of independent normal entries.

    One seed gives the same matrix on every machine, instruction set and release.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" takes `johnson_lindenstrauss_min_dim` of the number of rows.
    eps : float, default=0.1
        The distortion that "auto" allows.
    normalize : bool, default=True
        Draw the entries from N(0, 1/k), which keeps lengths, instead of N(0, 1).
    compute_inverse_components : bool, default=False
        Compute the pseudo-inverse during `fit` instead of on first use.
    random_state : int, Generator or RandomState, optional
        An integer from 0 to 2⁶⁴ − 1 is the seed itself. None draws a fresh one.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
    inverse_components_ : ndarray of shape (d, k)
    seed_ : int
        The `random_state` that gives this matrix again.
    n_components_, n_features_in_ : int

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> dimfold.GaussianRandomProjection(eps=0.5).fit_transform(np.eye(100, 5000)).shape
    (100, 221)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        eps: float = 0.1,
        normalize: bool = True,
        compute_inverse_components: bool = False,
        random_state: Any = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.eps = eps
        self.normalize = normalize
        self.compute_inverse_components = compute_inverse_components
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    def _check_params(self) -> None:
        super()._check_params()
        _checks.flag("normalize", self.normalize)

    def _draw(self, count: int, seed: int, table: Table, run: _core.Run) -> dict[str, Any]:
        scale = 1 / math.sqrt(count) if self.normalize else 1.0
        matrix = _core.gaussian_matrix(count, table.shape[1], seed, scale, table.single, run)
        return {"components_": matrix}


class SparseRandomProjection(RandomProjection):
    """Projection by a sparse matrix of random signs. Needs SciPy.

    One seed gives the same matrix on every machine, instruction set and release. `projector`, the
    inverse and ONNX export work on a dense k×d matrix.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" takes `johnson_lindenstrauss_min_dim` of the number of rows.
    density : float or "auto", default="auto"
        The share of entries that are not zero, in (0, 1]; "auto" is 1/√d.
    eps : float, default=0.1
        The distortion that ``n_components="auto"`` allows.
    normalize : bool, default=True
        Give the entries a variance of 1/k, which keeps lengths, instead of 1.
    dense_output : bool, default=False
        Return a dense array for sparse input too.
    compute_inverse_components : bool, default=False
        Compute the pseudo-inverse during `fit` instead of on first use.
    random_state : int, Generator or RandomState, optional
        An integer from 0 to 2⁶⁴ − 1 is the seed itself. None draws a fresh one.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.

    Attributes
    ----------
    components_ : scipy.sparse.csr_array of shape (k, d)
    inverse_components_ : ndarray of shape (d, k)
    density_ : float
    seed_ : int
        The `random_state` that gives this matrix again.
    n_components_, n_features_in_ : int
    """

    components_ = SparseRows("k", "d")
    density_ = Scalar(float)

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        density: float | str = "auto",
        eps: float = 0.1,
        normalize: bool = True,
        dense_output: bool = False,
        compute_inverse_components: bool = False,
        random_state: Any = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.density: Any = density
        self.eps = eps
        self.normalize = normalize
        self.dense_output = dense_output
        self.compute_inverse_components = compute_inverse_components
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    def _check_params(self) -> None:
        super()._check_params()
        _checks.flag("normalize", self.normalize)
        _checks.flag("dense_output", self.dense_output)
        if self.density != "auto" and not (_checks.is_real(self.density) and 0 < self.density <= 1):
            _checks.refuse("density", self.density, "in (0, 1] or 'auto'")

    def _draw(self, count: int, seed: int, table: Table, run: _core.Run) -> dict[str, Any]:
        from scipy.sparse import csr_array

        width = table.shape[1]
        density = 1 / math.sqrt(width) if self.density == "auto" else float(self.density)
        starts, indices, signs = _core.sparse_signs(count, width, density, seed, run)
        values = cast(signs / math.sqrt(density * (count if self.normalize else 1)), table.dtype)
        matrix = csr_array((values, indices, starts), (count, width))
        return {"components_": matrix, "density_": density}

    @property
    def _matrix(self) -> Array:
        return np.asarray(self.components_.toarray())

    @property
    def _maps_directly(self) -> bool:
        return math.prod(self.components_.shape) <= _FEW_ENTRIES or self.density_ >= _HIGH_DENSITY

    @derived
    def _rows(self) -> Table:
        return read(self.components_)

    @derived
    def _columns(self) -> Table:
        return read(self.components_.T.tocsr())

    @derived
    def _shortcut(self) -> Callable[[Any], Array | None]:
        direct = self._direct(lambda: self._encoder)
        return lambda X: direct(X) if type(X) is np.ndarray and _is_few(X) else None

    def _suits_dense(self, X: Array) -> bool:
        """Whether the dense product beats adding up columns, which row-major X must turn first."""
        if _is_few(X):
            return True
        if abs(X.strides[0]) < abs(X.strides[1]):
            return self.density_ > 0.75
        return self.n_components_ * (1 - _ENTRY_COST * self.density_) < _TURN_COST

    def _transform(self, table: Table) -> Any:
        if table.kind == "dense" and self._maps_directly and self._suits_dense(table.data):
            return super()._transform(table)
        product = self._multiply(table, self._rows)
        return product.toarray() if table.kind == "sparse" and self.dense_output else product

    def _back_project(self, table: Table) -> Array:
        if self._maps_directly:
            return super()._back_project(table)
        product = self._multiply(table, self._columns)
        return np.asarray(product.toarray() if table.kind == "sparse" else product)

    def _multiply(self, table: Table, factor: Table) -> Any:
        """table @ factor.T, which is sparse if the table is."""
        if table.kind == "dense":
            return _core.project_sparse(table.data, factor.data, table.single, self._run)
        _core.require_finite(table.data, self._run)
        return table.matrix @ factor.matrix.T.astype(table.dtype)
