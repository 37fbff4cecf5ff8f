"""Canonical correlation analysis."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core
from ._errors import warn
from ._fields import Names, Precise, Record, Scalar, derived, read_only
from ._input import (
    Array,
    Table,
    cast,
    read,
    read_weights,
    require_kind,
    require_same_names,
    squares,
)
from ._linear import Affine, LinearModel
from ._stream import moments_of

if TYPE_CHECKING:
    from typing_extensions import Self


class _TargetNames(Names):
    """The names of the columns of y."""

    def read(self, record: Record) -> Any:
        names = super().read(Record({self.name: record.attributes.pop(self.name, None)}, {}))
        record.agree(self.name, "q", len(names))
        return names


class CCA(LinearModel):
    """Find the pairs of directions along which two sets of columns correlate most.

    Parameters
    ----------
    n_components : int, default=2
        The number of pairs: at most min(n, d, q), for X of shape (n, d) and y of shape (n, q).
    scale : bool, default=True
        Give every column unit variance first. The correlations depend on this only with a ridge.
    regularization : float or pair of floats, default=0.0
        A ridge that is added to the diagonal of each covariance; a pair gives one for X and one
        for y. It is needed where the columns number nearly as many as the rows, or more.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.
    max_iter, tol, copy
        Accepted for scikit-learn's sake. They have no effect.

    Attributes
    ----------
    correlations_ : ndarray of shape (k,)
        The correlation of each pair of training scores, largest first.
    x_rotations_, y_rotations_ : ndarray of shape (d, k) and (q, k)
        Map centred and scaled rows to scores. Pairs beyond the rank of X or y are all zeros.
    x_weights_, y_weights_ : ndarray of shape (d, k) and (q, k)
        The rotations after Gram–Schmidt. The largest entry in a column of `x_weights_` is positive.
    x_loadings_, y_loadings_ : ndarray of shape (d, k) and (q, k)
        Map scores back to centred and scaled rows, by least squares.
    x_mean_, x_scale_, y_mean_, y_scale_ : ndarray of shape (d,) or (q,)
    components_ : ndarray of shape (k, d)
        Maps centred rows of X, in their own units, to scores.
    coef_, intercept_ : ndarray of shape (q, d) and (q,)
        ``predict(X)`` is ``(X - x_mean_) @ coef_.T + intercept_``.
    n_iter_ : list of int
        A 1 for each pair.
    y_ndim_ : int
        The number of dimensions of y at fit.
    n_components_, n_features_in_ : int

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> X, noise = np.random.default_rng(0).normal(size=(2, 5000, 3))
    >>> dimfold.CCA(1).fit(X, X[:, :1] + noise).correlations_.round(1)
    array([0.9])
    """

    correlations_ = Precise("k")
    x_mean_ = Precise("d")
    x_scale_ = Precise("d")
    x_weights_ = Precise("d", "k")
    x_rotations_ = Precise("d", "k")
    x_loadings_ = Precise("d", "k")
    y_mean_ = Precise("q")
    y_scale_ = Precise("q")
    y_weights_ = Precise("q", "k")
    y_rotations_ = Precise("q", "k")
    y_loadings_ = Precise("q", "k")
    y_ndim_ = Scalar(int)
    y_names_in_ = _TargetNames(optional=True)

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: bool = True,
        regularization: float | tuple[float, float] = 0.0,
        n_threads: int | None = None,
        verbose: bool = False,
        max_iter: int = 500,
        tol: float = 1e-6,
        copy: bool = True,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.regularization = regularization
        self.n_threads = n_threads
        self.verbose = verbose
        self.max_iter = max_iter
        self.tol = tol
        self.copy = copy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the canonical pairs, and return the model.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n, q) or (n,)
        """
        table = self._read_training(X, rows=2)
        targets, ndim = _read_targets(y, table)
        (n, d), q, count = table.shape, targets.shape[1], int(self.n_components)
        if count > min(n, d, q):
            limit = f"min(n_samples={n}, n_features={d}, n_targets={q}) = {min(n, d, q)}"
            _checks.refuse("n_components", self.n_components, f"from 1 to {limit}")
        x_ridge, y_ridge = self._ridges()
        with self._running() as run:
            x_side, y_side, correlations = _core.fit_cca(
                *(table.data, table.single, x_ridge),
                *(targets.data, targets.single, y_ridge),
                *(count, bool(self.scale), run),
            )
        _warn_of_rank(n, count, (x_side[-1], y_side[-1]), (x_ridge, y_ridge))
        fields: dict[str, Any] = {} if targets.names is None else {"y_names_in_": targets.names}
        for prefix, side in ("x", x_side), ("y", y_side):
            names = "mean", "scale", "weights", "rotations", "loadings"
            fields |= {f"{prefix}_{name}_": v.T for name, v in zip(names, side[:-1], strict=True)}
        return self._commit(
            table,
            **fields,
            components_=cast(fields["x_rotations_"].T / fields["x_scale_"], table.dtype),
            correlations_=correlations,
            n_components_=count,
            y_ndim_=ndim,
        )

    def transform(self, X: Any, y: Any = None, copy: bool = True) -> Any:
        """Return the scores of X or, given y, the pair of the scores of X and of y.

        Parameters
        ----------
        X : array-like of shape (n, d) or (d,)
        y : array-like of shape (n, q) or (q,), optional
            Or of shape (n,), if q is 1.
        copy : ignored

        Returns
        -------
        ndarray of shape (n, k) or (k,), or a pair of them
        """
        scores = super().transform(X)
        if y is None:
            return scores
        targets = self._read_known_targets(y, len(scores.shape) == 1)
        paired = self._apply(self._y_encoder, targets, self.n_components_)
        return scores, paired[0] if targets.vector else paired

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit the model and return the pair ``transform(X, y)``."""
        return self.fit(X, y, **fit_params).transform(X, y)

    def inverse_transform(self, X: Any, y: Any = None) -> Any:
        """Map scores back to rows of X or, given those of y too, to a pair of rows of X and of y.

        Parameters
        ----------
        X, y : array-like of shape (n, k) or (k,)
        """
        rows = super().inverse_transform(X)
        if y is None:
            return rows
        scores = _read_y(y, column=self.n_components_ == 1 and rows.ndim == 2)[0]
        _require_width(scores, self.n_components_)
        targets = self._apply(self._y_decoder, scores, len(self.y_mean_))
        return rows, targets[0] if scores.vector else targets

    def predict(self, X: Any, copy: bool = True) -> Any:
        """Predict y as scikit-learn does, by taking the scores of X for those of y.

        Parameters
        ----------
        X : array-like of shape (n, d) or (d,)
        copy : ignored

        Returns
        -------
        ndarray of shape (n, q) or (q,)
            Without the last axis if y was 1-D at fit.
        """
        targets = self._map_rows(type(self)._predict, self._read_features(X), len(self.y_mean_))
        return targets[..., 0] if self.y_ndim_ == 1 else targets

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of ``predict(X)``, averaged over the columns of y."""
        table = self._read_features(X)
        require_kind(table, self._kinds, "CCA")
        targets = self._read_known_targets(y, table.vector)
        _require_rows(targets, table)
        weights = read_weights(sample_weight, table.shape[0])
        if not (table.shape[0] if weights is None else weights.any()):
            raise ValueError("score needs at least one row whose weight is not zero")
        measure = partial(moments_of, weights=weights, diagonal=True, run=self._run, threads=0)
        spread = measure(targets).deviations()
        errors = measure(read(np.subtract(targets.data, self._predict(table), dtype=np.float64)))
        missed = np.hypot(errors.deviations(), errors.mean)
        ratios = np.divide(missed, spread, out=np.sign(missed), where=spread > 0)
        return float(1 - squares(ratios).mean())

    @derived
    def coef_(self) -> Array:
        """The matrix of `predict`."""
        return read_only(cast(self._way_back("y").matrix @ self.components_, self._dtype))

    @property
    def intercept_(self) -> Array:
        """The mean of y."""
        return self.y_mean_

    @property
    def n_iter_(self) -> list[int]:
        """A 1 for each pair: the solution is in closed form."""
        return [1] * self.n_components_

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags(poor_score=True)
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        _checks.integer("n_components", self.n_components, 1)
        _checks.flag("scale", self.scale)
        self._ridges()

    def _ridges(self) -> tuple[float, float]:
        given: Any = self.regularization
        pair = given if isinstance(given, (tuple, list)) and len(given) == 2 else (given, given)
        return _checks.real("regularization", pair[0]), _checks.real("regularization", pair[1])

    def _read_known_targets(self, y: Any, one_row: bool) -> Table:
        width, names = len(self.y_mean_), self._fitted.get("y_names_in_")
        targets = _read_y(y, column=width == 1 and not one_row)[0]
        if names is not None and targets.names is not None:
            require_same_names(targets.names, names)
        _require_width(targets, width)
        return targets

    def _predict(self, table: Table) -> Array:
        return self._apply(self._y_decoder, read(self._transform(table)), len(self.y_mean_))

    def _way_back(self, side: str) -> Affine:
        loadings, scale, mean = (
            self._fitted[f"{side}_{name}_"] for name in ("loadings", "scale", "mean")
        )
        return Affine(loadings * scale[:, None], None, mean)

    def _forward(self) -> Affine:
        return Affine(self.components_, self._fitted["x_mean_"])

    def _backward(self) -> Affine:
        return self._way_back("x")

    @derived
    def _y_encoder(self) -> _core.AffineMap:
        values = self._fitted
        return _core.AffineMap(values["y_rotations_"].T / values["y_scale_"], values["y_mean_"])

    @derived
    def _y_decoder(self) -> _core.AffineMap:
        return _core.AffineMap(*self._way_back("y"))


def _read_y(y: Any, *, column: bool) -> tuple[Table, int]:
    """The table and the dimensions of y. A 1-D y is one column if `column`, else one row."""
    table = read(y, vector=True)
    require_kind(table, ("dense",), "CCA")
    ndim = 1 if table.vector else 2
    if table.vector and column:
        table = table._replace(data=table.data.T, vector=False)
    return table, ndim


def _read_targets(y: Any, features: Table) -> tuple[Table, int]:
    if y is None:  # in the words that scikit-learn's checks expect
        raise ValueError("CCA requires y to be passed, but the target y is None")
    targets, ndim = _read_y(y, column=True)
    _require_rows(targets, features)
    return targets, ndim


def _require_rows(targets: Table, features: Table) -> None:
    if targets.shape[0] != features.shape[0]:
        raise ValueError(f"y must have the {features.shape[0]} rows of X, got {targets.shape[0]}")


def _require_width(table: Table, width: int) -> None:
    if table.shape[1] != width:
        raise ValueError(f"y must have {width} column(s), got {table.shape[1]}")


def _warn_of_rank(n: int, count: int, ranks: tuple[int, int], ridges: tuple[float, float]) -> None:
    # Centred columns have n - 1 dimensions to live in, so larger spans must meet. A ridge on one
    # side keeps it from the meeting place, unless the other side spans everything.
    bare = [rank for rank, ridge in zip(ranks, ridges, strict=True) if ridge == 0]
    if min(ranks) > 0 and (sum(bare) > n - 1 or n - 1 in bare):
        warn(
            f"with ranks of {ranks[0]} and {ranks[1]} in {n} rows, the leading correlations are 1 "
            "whatever the data; set regularization above 0"
        )
    if min(ranks) < count:
        warn(
            f"X and y have ranks of {ranks[0]} and {ranks[1]}, so only {min(ranks)} of the "
            f"{count} pairs exist; the rest are zeros"
        )
