"""The public methods that map rows, around the one or two that a model implements."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks, _output
from ._estimator import Estimator
from ._fields import Scalar
from ._input import Array, Table, read, require_columns, require_kind

if TYPE_CHECKING:
    from typing_extensions import Self


class Transformer(Estimator):
    """A model that implements `fit` and `_transform`."""

    n_components_ = Scalar(int, "k")

    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def _transform(self, table: Table) -> Any:
        """The scores of dense or sparse rows, in `table.dtype`."""
        raise NotImplementedError

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def transform(self, X: Any) -> Any:
        """Map rows to the reduced space.

        Parameters
        ----------
        X : array-like of shape (n, d) or (d,)
            A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, k) or (k,)
            float32 if X is float32, float16 or bfloat16, else float64. See also `set_output`.
        """
        table = self._read_features(X)
        Z = self._map_rows(type(self)._transform, table, self._n_features_out)
        return Z if table.vector else self._contain(Z, X)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit the model to X and return ``transform(X)``. Other arguments go to `fit`."""
        return self.fit(X, y, **fit_params).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns, such as ``pca0``.

        Parameters
        ----------
        input_features : sequence of str, optional
            Only checked against the columns that were seen at fit.
        """
        width, names = self.n_features_in_, self._values.get("feature_names_in_")
        if input_features is not None:
            if names is not None and list(input_features) != list(names):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != width:
                raise ValueError(
                    f"input_features should have length equal to the number of features, {width}, "
                    f"got {len(input_features)}"
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{i}" for i in range(self._n_features_out)], dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns for a batch, and return the model.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            None changes nothing. Until this is set, scikit-learn's ``transform_output`` applies.
        """
        if transform is not None:
            _checks.choice("transform", transform, _output.CONTAINERS)
            self._sklearn_output_config = {"transform": transform}  # `clone` copies this name
        return self

    def _contain(self, Z: Any, source: Any) -> Any:
        """A batch of scores in the container that the user chose."""
        config = getattr(self, "_sklearn_output_config", None)
        container = config["transform"] if config else _output.global_container()
        if container == "default":
            return Z
        return _output.as_frame(container, Z, self.get_feature_names_out(), source)

    def _map_rows(
        self, method: Callable[[Any, Table], Any], table: Table, width: int | None
    ) -> Any:
        """Apply an unbound method that gives `width` numbers per row, or a scalar for None."""
        if table.kind == "dask":
            from ._dask import map_rows

            return map_rows(self._snapshot(), method, table, width)
        require_kind(table, self._kinds, type(self).__name__)
        result = method(self, table)
        return result[0] if table.vector else result


class InvertibleTransformer(Transformer):
    """A model that also implements `_inverse_transform`."""

    def _inverse_transform(self, table: Table) -> Array:
        """The rows that these scores stand for, in `table.dtype`."""
        raise NotImplementedError

    def inverse_transform(self, X: Any) -> Any:
        """Map scores back to the original space.

        Parameters
        ----------
        X : array-like of shape (n, k) or (k,)

        Returns
        -------
        ndarray of shape (n, d) or (d,)
        """
        table = self._read_scores(X)
        return self._map_rows(type(self)._inverse_transform, table, self.n_features_in_)

    def reconstruct(self, X: Any) -> Any:
        """Return what the model keeps of each row: ``inverse_transform(transform(X))``.

        Parameters
        ----------
        X : array-like of shape (n, d) or (d,)

        Returns
        -------
        ndarray of the same shape
        """
        return self._map_rows(type(self)._reconstruct, self._read_features(X), self.n_features_in_)

    def _reconstruct(self, table: Table) -> Array:
        return self._inverse_transform(read(self._transform(table)))

    def _read_scores(self, Z: Any) -> Table:
        width = self._n_features_out
        table = read(Z, vector=True)
        require_columns(table, width, None, f"the inverse of {type(self).__name__}")
        return table


class Reconstructor(InvertibleTransformer):
    """A model that also implements `_reconstruction_error`."""

    def _reconstruction_error(self, table: Table) -> Array:
        raise NotImplementedError

    def reconstruction_error(self, X: Any) -> Any:
        """Return the squared distance of each row from its reconstruction.

        Parameters
        ----------
        X : array-like of shape (n, d) or (d,)

        Returns
        -------
        ndarray of shape (n,), or a scalar for one vector
        """
        return self._map_rows(type(self)._reconstruction_error, self._read_features(X), None)
