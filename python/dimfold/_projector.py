"""The Python half of a projector: every call that its native fast path declines."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from . import _checks, _core
from ._fields import read_only
from ._input import Array, Table, require_kind
from ._linear import LinearModel


def make_projector(model: LinearModel, normalize: bool, weights: str | None) -> _core.Projector:
    """The projector of a model that nothing else refers to."""
    _checks.choice("weights", weights, (None, "float16"))
    delegate = _Delegate(model, _checks.flag("normalize", normalize), weights)
    return _core.Projector(delegate._map, model._threads, delegate)


class _Delegate:
    def __init__(self, model: LinearModel, normalize: bool, weights: str | None) -> None:
        self._arguments = model, normalize, weights
        self._model = model
        self._affine = model._forward()
        self._map = _core.AffineMap(*self._affine, weights == "float16", normalize)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the projector, which reads this method from its delegate."""
        return make_projector, self._arguments

    @property
    def matrix(self) -> Array:
        return read_only(self._affine.matrix)

    @cached_property
    def offset(self) -> Array:
        matrix, centre, bias, _ = self._affine
        offset = np.zeros(len(matrix))
        if centre is not None:
            offset -= matrix @ centre
        if bias is not None:
            offset += bias
        return read_only(offset)

    def call(self, x: Any, out: Any = None) -> Array:
        table = self._model._read_features(x)
        return self._apply(self._map, table, len(self._affine.matrix), out)

    def inverse(self, z: Any, out: Any = None) -> Array:
        result: Array | None = self._inverse_shortcut(z, out)
        if result is not None:
            return result
        model = self._model
        return self._apply(model._decoder, model._read_scores(z), model.n_features_in_, out)

    @cached_property
    def _inverse_shortcut(self) -> _core.Projector:
        # Built on first use, because the inverse of a random projection is costly.
        return _core.Projector(self._model._decoder, self._model._threads, None)

    def _apply(self, affine: _core.AffineMap, table: Table, width: int, out: Any) -> Array:
        require_kind(table, ("dense", "sparse"), "a projector")
        shape = (width,) if table.vector else (table.shape[0], width)
        result = np.empty(shape, table.dtype) if out is None else out
        if not isinstance(result, np.ndarray):
            raise TypeError(f"out must be a NumPy array, got {type(out).__name__}")
        if result.shape != shape or result.dtype != table.dtype:
            raise ValueError(
                f"out must have shape {shape} and dtype {table.dtype}, "
                f"got {result.shape} and {result.dtype}"
            )
        affine.apply(table.data, result[None] if table.vector else result, self._model._run)
        return result
