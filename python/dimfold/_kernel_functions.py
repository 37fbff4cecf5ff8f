"""The kernels of `KernelPCA`: which native route fits each, and the maps that serve it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._input import FLOAT64, Array, Table, cast, read
from ._rows import by_rows, rows_of

NATIVE = ("rbf", "laplacian", "poly", "sigmoid")
EXPLICIT = ("linear", "cosine")  # their features are the rows, so they need no n×n matrix

_BLOCK_ELEMENTS = 2**21


class Kernel(NamedTuple):
    name: str  # one of the above, "precomputed" or "callable"
    gamma: float
    degree: float
    coef0: float
    function: Callable[[Array, Array], float] | None

    def native(self, offset: float = 0.0) -> _core.Kernel:
        return _core.Kernel(self.name, self.gamma, self.degree, self.coef0, offset)

    def features(self, table: Table, run: _core.Run, points: Any = None) -> Table:
        """What a linear map takes, unless the kernel is native. `points` default to the rows."""
        if self.name in ("linear", "precomputed"):
            return table
        _core.require_finite(table.data, run)
        if self.name == "cosine":
            return read(_unit_rows(table, run))
        return read(self._call_on_pairs(_dense(rows_of(table)), _dense(points)))

    def fit(self, table: Table, options: _core.KernelOptions, run: _core.Run) -> Any:
        if self.name in NATIVE:
            return _core.fit_kernel_pca(self.native(), by_rows(table), options, run)
        features = self.features(table, run).data
        if self.name not in EXPLICIT:
            return _core.fit_kernel_pca_to_matrix(features, options, run)
        fit = _core.fit_kernel_pca_to_features(features, options, run)
        if self.name == "cosine":  # parallel rows still differ by the rounding of their scaling
            (weights, *_), values, *_ = fit
            noise = values < table.shape[0] * (4 * np.finfo(FLOAT64).eps) ** 2
            values[noise] = weights[:, noise] = 0
        return fit

    def fit_preimage(
        self, scores: Array, table: Table, alpha: float, options: _core.KernelOptions, run: Any
    ) -> Any:
        if self.name in NATIVE:
            return _core.fit_preimage(self.native(), scores, table.data, alpha, options, run)
        features = self.features(read(scores), run).data
        if self.name in EXPLICIT:
            return _core.fit_preimage_to_features(features, table.data, alpha, run)
        return _core.fit_preimage_to_matrix(features, table.data, alpha, run)

    def _call_on_pairs(self, rows: Any, points: Any) -> Array:
        if self.function is None:
            raise ValueError("the model was fitted with a callable kernel; set it again or refit")
        values = np.empty((len(rows), len(rows if points is None else points)))
        for i, row in enumerate(rows):
            if points is None:
                values[i, i:] = values[i:, i] = [self.function(row, other) for other in rows[i:]]
            else:
                values[i] = [self.function(row, point) for point in points]
        if not np.isfinite(values).all():
            raise ValueError("the kernel returned NaN or infinity; its values must be finite")
        return values


class Expansion:
    """x → (f(x) − centre) weights + bias, where f is the features or the kernel values of x."""

    def __init__(
        self,
        kernel: Kernel,
        points: Any,
        arrays: tuple[Array, Array, Array | None],
        offset: float,
        single: bool,
        run: _core.Run,
    ) -> None:
        self._kernel, self._points, self._arrays = kernel, points, arrays
        self._offset, self._single, self._run = offset, single, run

    def __call__(self, table: Table) -> Array:
        if self._kernel.name not in NATIVE:
            return self._through_features(table)
        data = by_rows(table)
        if self._single and table.single:
            result = self._map32.apply(data, self._run)
            if result is not None:
                return result
        return cast(self._map64.apply(data, self._run), table.dtype)

    def _through_features(self, table: Table) -> Array:
        weights = self._arrays[0]
        out = np.empty((table.shape[0], weights.shape[1]), table.dtype)
        if self._kernel.name in ("linear", "precomputed"):
            self._affine.apply(table.data, out, self._run)
            return out
        _core.require_finite(table.data, self._run)
        rows = rows_of(table)
        step = max(1, len(out) if table.kind == "sparse" else _BLOCK_ELEMENTS // (len(weights) + 1))
        for start in range(0, len(out), step):
            features = self._kernel.features(
                read(rows[start : start + step]), self._run, self._points
            )
            if features.shape[1] != len(weights):
                raise ValueError("the weights do not fit the points")
            block = np.empty((features.shape[0], out.shape[1]))
            self._affine.apply(features.data, block, self._run)
            out[start : start + step] = cast(block, out.dtype)
        return out

    @cached_property
    def _affine(self) -> _core.AffineMap:
        weights, centre, bias = self._arrays
        return _core.AffineMap(weights.T, centre, bias)

    @cached_property
    def _map32(self) -> _core.KernelMap32:
        kernel, points = self._kernel.native(self._offset), read(self._points)
        return _core.KernelMap32(kernel, points.data, *self._arrays, self._run)

    @cached_property
    def _map64(self) -> _core.KernelMap64:
        kernel, points = self._kernel.native(self._offset), read(self._points)
        return _core.KernelMap64(kernel, points.data, *self._arrays, self._run)


def _dense(rows: Any) -> Any:
    if rows is None:
        return None
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    return rows.astype(FLOAT64, order="C")


def _unit_rows(table: Table, run: _core.Run) -> Any:
    values = _core.unit_rows(by_rows(table), run)
    if table.kind == "dense":
        return values
    rows = rows_of(table)
    return type(rows)((values, rows.indices, rows.indptr), rows.shape)
