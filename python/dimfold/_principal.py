"""What `PCA` and `IncrementalPCA` share: the attributes, the maps and the stream."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _core, _solvers
from ._errors import NotFittedError, warn
from ._estimator import column_fields
from ._fields import Floats, Precise, Scalar, derived, read_only
from ._input import Array, Table, cast, read, read_weights, require_columns
from ._linear import Affine, LinearModel
from ._stream import Stream, StreamField

if TYPE_CHECKING:
    from typing_extensions import Self

_PER_COMPONENT = (
    "components_",
    "singular_values_",
    "explained_variance_",
    "explained_variance_ratio_",
)


class PrincipalModel(LinearModel):
    """A model of principal components. A subclass implements `_options` and `_new_stream`."""

    n_components: Any
    whiten: Any

    mean_ = Precise("d")
    scale_ = Precise("d", nullable=True)
    singular_values_ = Precise("k")
    explained_variance_ = Precise("k", finite=False)
    explained_variance_ratio_ = Precise("k")
    total_variance_ = Scalar(float)
    n_samples_ = Scalar(int, nullable=True)
    total_weight_ = Scalar(float)
    degrees_of_freedom_ = Scalar(float)
    solver_ = Scalar(str)
    n_iter_ = Scalar(int)
    _stream = StreamField(optional=True)
    # With tₚ the sum of the p-th powers of the variances that were left out, in the units of the
    # data: t₁ over its value in scaled units, t₂/t₁², t₃/t₁³, and their share of the variance
    # where that was measured directly, or 0.
    _leftover = Floats(4, finite=False, optional=True)

    _kinds = ("dense", "sparse", "dask")

    def _options(self) -> _core.PcaOptions:
        """The options of the core, all but the number of components."""
        raise NotImplementedError

    def _new_stream(self, table: Table) -> Stream:
        """An empty stream that suits this first batch."""
        raise NotImplementedError

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to the stream, and return the model.

        The components are computed when a result is next read. A rejected batch changes nothing,
        and a saved or pickled model resumes its stream.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d)
            Any number of rows, none included.
        y : ignored
        sample_weight : array-like of shape (n,), optional
            A weight of w counts as w copies of the row.
        """
        table = self._read_training(X, rows=0)
        width, names, stream = table.shape[1], table.names, self._values.get("_stream")
        if stream:
            names = self._values.get("feature_names_in_")
            require_columns(table, self.n_features_in_, names, type(self).__name__)
        else:
            if _checks.is_integer(self.n_components):
                _checks.integer("n_components", self.n_components, 0, width)
            stream = self._new_stream(table)
            if self._values:
                warn("the previous fit kept no stream, so partial_fit starts a new one without it")
        stream.update(table, read_weights(sample_weight, table.shape[0]), self._run, self._threads)
        columns = column_fields(width, names)
        return self._install({**columns, "n_samples_": stream.rows, "_stream": stream})

    def truncate(self, k: int) -> Self:
        """Return a new model with only the first k components, without a refit or the stream."""
        smaller = self._snapshot()
        k = _checks.integer("k", k, 0, self.n_components_)
        values = smaller._values
        kept = {name: values[name][:k].copy() for name in _PER_COMPONENT}
        smaller.n_components = k
        smaller._check_params()
        rest = {name: item for name, item in values.items() if name != "_leftover"}
        return smaller._install({**rest, **kept, **self._leftover_beyond(k), "n_components_": k})

    def _leftover_beyond(self, k: int) -> dict[str, Array]:
        """The field `_leftover` of the first k components, where it follows from this fit."""
        fitted, total = self._fitted, self.total_variance_
        known, scale = fitted.get("_leftover"), fitted["scale_"]
        if self.n_components_ == self.n_features_in_:
            known = np.zeros(4)
        if known is None or not 0 < total < np.inf:
            return {}
        shares = fitted["explained_variance_ratio_"][k:]
        before = self._variance_left_out / total if known[0] else 0.0
        after = before + shares.sum()
        if not shares.any():
            return {"_leftover": known}
        if scale is None:
            second, third = (
                known[p - 1] * (before / after) ** p + np.sum((shares / after) ** p) for p in (2, 3)
            )
            return {"_leftover": np.array([1, second, third, after])}
        if known[0]:  # in the units of the data, the two parts overlap by an unknown amount
            return {}
        dropped = self.components_[k:] * scale * np.sqrt(shares / after)[:, None]
        inner = self._outer(dropped, dropped)
        level = np.trace(inner)
        inner /= level
        third = np.sum(self._outer(inner, inner) * inner)
        return {"_leftover": np.array([level, np.sum(inner**2), third, after])}

    @derived
    def loadings_(self) -> Array:
        """The d×k covariances of the (scaled) columns with the scores at unit variance."""
        return read_only(cast(self.components_.T * self._deviations, self._dtype))

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the components that were left out."""
        d = self.n_features_in_
        left_out = min(self.n_samples_ or d, d) - self.n_components_
        return self._variance_left_out / left_out if left_out > 0 else 0.0

    @property
    def reconstruction_error_(self) -> float:
        """The mean squared error per training row, in scaled units with ``scale=True``."""
        return self._variance_left_out * (self.degrees_of_freedom_ / self.total_weight_)

    @property
    def _variance_left_out(self) -> float:
        total = self.total_variance_
        if share := self._measured_share:
            return share * total
        return max(0.0, total - float(self._fitted["explained_variance_"].sum()))

    @property
    def _measured_share(self) -> float:
        """The share that is left out, where the total less the kept would cancel; else 0."""
        share = float(self._fitted["_leftover"][3]) if "_leftover" in self._fitted else 0.0
        return share if 0 < share < (1e-6 if self._dtype == np.float32 else 1e-9) else 0.0

    @property
    def _deviations(self) -> Array:
        """The standard deviations of the scores, which stay in range when their squares do not."""
        deviations: Array = self._fitted["singular_values_"] / self.degrees_of_freedom_**0.5
        return deviations

    @property
    def _inverse_deviations(self) -> Array:
        deviations = self._deviations
        inverses: Array = np.divide(1, deviations, np.zeros(len(deviations)), where=deviations > 0)
        return inverses

    def _to_scores(self, whiten: bool) -> Affine:
        fitted = self._fitted
        matrix, spread = fitted["components_"], self._deviations
        if whiten:
            matrix, spread = matrix * self._inverse_deviations[:, None], np.sign(spread)
        if fitted["scale_"] is not None:
            matrix = matrix / fitted["scale_"]
        return Affine(matrix, fitted["mean_"], spread=spread)

    def _from_scores(self, whiten: bool) -> Affine:
        fitted = self._fitted
        matrix = fitted["components_"]
        if whiten:
            matrix = matrix * self._deviations[:, None]
        if fitted["scale_"] is not None:
            matrix = matrix * fitted["scale_"]
        return Affine(matrix.T, bias=fitted["mean_"])

    # ZCA turns the whitened scores back to the axes of the data: z = Vᵀ diag(1/σ) V (x − mean).

    def _forward(self) -> Affine:
        affine = self._to_scores(bool(self.whiten))
        if self.whiten != "zca":
            return affine
        return Affine(self._outer(self.components_.T, affine.matrix.T), affine.centre)

    def _backward(self) -> Affine:
        affine = self._from_scores(bool(self.whiten))
        if self.whiten != "zca":
            return affine
        return affine._replace(matrix=self._outer(affine.matrix, self.components_.T))

    def _outer(self, left: Array, right: Array) -> Array:
        """left @ right.T, in float64."""
        if not left.shape[1]:
            return np.zeros((len(left), len(right)))
        return self._apply(_core.AffineMap(right), Table(left, "dense", False), len(right))

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_ if self.whiten == "zca" else super()._n_features_out

    @property
    def _in_two_steps(self) -> bool:
        """Whether ZCA goes through the k scores, which spares it the d×d matrix."""
        return self.whiten == "zca" and self.n_features_in_ > max(2 * self.n_components_, 256)

    @property
    def _maps_directly(self) -> bool:
        return super()._maps_directly and not self._in_two_steps

    @derived
    def _unturned(self) -> Self:
        """The same fit with plain whitening."""
        twin = self._snapshot()
        twin.whiten = True
        return twin

    @derived
    def _turns(self) -> tuple[_core.AffineMap, _core.AffineMap]:
        return _core.AffineMap(self.components_.T), _core.AffineMap(self.components_)

    def _transform(self, table: Table) -> Any:
        if not self._in_two_steps:
            return super()._transform(table)
        scores = read(self._unturned._transform(table))
        return self._apply(self._turns[0], scores, self.n_features_in_)

    def _inverse_transform(self, table: Table) -> Array:
        if not self._in_two_steps:
            return super()._inverse_transform(table)
        scores = read(self._apply(self._turns[1], table, self.n_components_))
        return LinearModel._inverse_transform(self._unturned, scores)

    def _reconstruction_error(self, table: Table) -> Array:
        model: LinearModel = self._unturned if self.whiten == "zca" else self
        return LinearModel._reconstruction_error(model, table)

    def _check_params(self) -> None:
        super()._check_params()
        is_zca = isinstance(self.whiten, str) and self.whiten == "zca"
        if not (is_zca or isinstance(self.whiten, (bool, np.bool_))):
            _checks.refuse("whiten", self.whiten, "True, False or 'zca'")

    def _check_loaded(self) -> None:
        for name in "total_weight_", "degrees_of_freedom_":
            _checks.positive(name, self._values.get(name, 1))

    @staticmethod
    def _is_deferred(values: dict[str, Any]) -> bool:
        return "_stream" in values and "components_" not in values

    @property
    def _fitted(self) -> dict[str, Any]:
        values = super()._fitted
        if not self._is_deferred(values):
            return values
        with self._running() as run:
            return self._install({**values, **self._solve(values["_stream"], run)})._values

    def __getstate__(self) -> dict[str, Any]:
        if (stream := self._values.get("_stream")) and stream.holds_rows:
            with suppress(ValueError):  # the copy gets only moments, whose fit rounds otherwise
                _ = self._fitted
        return super().__getstate__()

    def _snapshot(self) -> Self:
        return self._twin({name: item for name, item in self._fitted.items() if name != "_stream"})

    def _solve(self, stream: Stream, run: _core.Run) -> dict[str, Any]:
        """The fields that a stream gives."""
        options = self._options()
        options.single = stream.single
        try:
            _checks.degrees_of_freedom(stream.weight, options.ddof)
        except ValueError as error:
            raise NotFittedError(f"the stream is too short to fit: {error}") from None
        rows, width = stream.read(lambda moments: (moments.rows, moments.columns))
        if stream.count is not None:
            options.count = stream.count
        elif _checks.is_integer(self.n_components):  # it may exceed the rows seen so far
            options.count = _checks.integer("n_components", self.n_components, 0, width)
        else:
            _solvers.set_size(options, self.n_components, (rows, width))
        return fields_of(_solvers.checked(stream.fit(options, run)), rows, options.ddof)


def checked_weights(sample_weight: Any, rows: int, ddof: float) -> Array | None:
    """The weights of a whole training set, which must be enough for a variance."""
    weights = read_weights(sample_weight, rows)
    total = rows if weights is None else float(weights.sum())
    if not total:
        raise ValueError("sample_weight must not be zero in every row")
    _checks.degrees_of_freedom(total, ddof)
    return weights


def fields_of(fit: _core.PcaFit, rows: int | None, ddof: float) -> dict[str, Any]:
    singular, norm, freedom = fit.singular_values, fit.norm, fit.weight - ddof
    leftover = fit.leftover
    return {
        **({"_leftover": leftover} if len(leftover) else {}),
        "n_components_": len(singular),
        "components_": fit.components,
        "mean_": fit.mean,
        "scale_": fit.scale,
        "singular_values_": singular,
        "explained_variance_": fit.variances(freedom),
        "explained_variance_ratio_": fit.shares(),
        "total_variance_": norm / freedom * norm,
        "n_samples_": rows,
        "total_weight_": fit.weight,
        "degrees_of_freedom_": freedom,
        "solver_": fit.solver,
        "n_iter_": max(fit.iterations, 1),
    }
