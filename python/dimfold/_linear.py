"""Models whose transform and inverse are affine maps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._fields import Field, Floats, derived
from ._input import Array, Table
from ._transformer import Reconstructor


class Affine(NamedTuple):
    """z = matrix (x − centre) + bias. The centre is kept apart so that it cannot cancel."""

    matrix: Array
    centre: Array | None = None
    bias: Array | None = None
    spread: Array | None = None  # the standard deviation of each z, if it is known


class LinearModel(Reconstructor):
    """A model that implements `fit`, `_forward` and `_backward`.

    It gets `transform`, `inverse_transform`, `reconstruct`, `reconstruction_error`, `projector` and
    ONNX export. The maps are built on first use.
    """

    components_: Field[Any] = Floats("k", "d")

    def _forward(self) -> Affine:
        raise NotImplementedError

    def _backward(self) -> Affine:
        raise NotImplementedError

    def _complete(self, table: Table) -> Table:
        """The rows with their gaps filled, for a model that allows gaps."""
        return table

    @property
    def _maps_directly(self) -> bool:
        """Whether a plain array may go straight to the forward map, or to the backward one."""
        return not self._allows_gaps

    def transform(self, X: Any) -> Any:
        # One vector takes under a microsecond, so even the call to a descriptor would show.
        Z = (self._cache.get("_shortcut") or self._shortcut)(X)
        if Z is None:
            return super().transform(X)
        return Z if Z.ndim == 1 else self._contain(Z, X)

    transform.__doc__ = Reconstructor.transform.__doc__

    def inverse_transform(self, X: Any) -> Any:
        rows = self._inverse_shortcut(X)
        return super().inverse_transform(X) if rows is None else rows

    inverse_transform.__doc__ = Reconstructor.inverse_transform.__doc__

    def projector(self, normalize: bool = False, weights: str | None = None) -> _core.Projector:
        """Return `transform` as an immutable, thread-safe function with the least overhead.

        Parameters
        ----------
        normalize : bool, default=False
            Scale each output to length 1. A zero output stays zero.
        weights : {None, "float16"}, default=None
            "float16" stores the matrix in half the bytes, at a relative error near 1e-3.

        Returns
        -------
        callable
            ``project(x, out=None)`` takes one vector or a batch, and with `out` allocates nothing.
            It refuses NaN, even for a model that imputes. ``project.matrix`` and ``project.offset``
            give ``z = matrix @ x + offset``, and ``project.inverse(z, out=None)`` maps back; all
            three ignore `normalize` and `weights`. A later fit does not change the projector.

        Examples
        --------
        >>> import numpy as np, dimfold
        >>> project = dimfold.PCA(2).fit(np.eye(5)).projector()
        >>> project(np.ones(5)).shape
        (2,)
        """
        from ._projector import make_projector

        return make_projector(self._snapshot(), normalize, weights)

    @property
    def _n_features_out(self) -> int:
        return int(self.components_.shape[0])

    @derived
    def _encoder(self) -> _core.AffineMap:
        return _core.AffineMap(*self._forward())

    @derived
    def _decoder(self) -> _core.AffineMap:
        return _core.AffineMap(*self._backward())

    @derived
    def _shortcut(self) -> Callable[[Any], Array | None]:
        return self._direct(lambda: self._encoder)

    @derived
    def _inverse_shortcut(self) -> Callable[[Any], Array | None]:
        return self._direct(lambda: self._decoder)

    def _direct(self, affine: Callable[[], _core.AffineMap]) -> Callable[[Any], Array | None]:
        """A function that maps a plain float array of the right width, and gives None otherwise."""
        if not self._maps_directly:
            return lambda X: None
        return _core.Projector(affine(), self._threads, None)

    def _apply(self, affine: _core.AffineMap, table: Table, width: int) -> Array:
        out = np.empty((table.shape[0], width), table.dtype)
        affine.apply(table.data, out, self._run)
        return out

    def _transform(self, table: Table) -> Any:
        return self._apply(self._encoder, self._complete(table), self._n_features_out)

    def _inverse_transform(self, table: Table) -> Array:
        return self._apply(self._decoder, table, self.n_features_in_)

    def _reconstruction_error(self, table: Table) -> Array:
        data = self._complete(table).data
        return _core.reconstruction_errors(
            data, self._encoder, self._decoder, table.single, self._run
        )
