"""The covariance matrix, at once or in one pass over batches."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from . import _checks, _core
from ._input import (
    FLOAT32,
    FLOAT64,
    Array,
    Table,
    cast,
    read_sized,
    read_weights,
    require_columns,
    require_same_names,
)
from ._stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Self


class Covariance:
    """One-pass accumulator of the mean and covariance of rows.

    Any split of the rows into batches and merges gives the one-shot answer, up to rounding. It can
    be pickled, and `PCA.fit_covariance` takes it. Results are float32 if every batch was float32,
    float16 or bfloat16; the running state is always float64.

    Parameters
    ----------
    n_threads : int, optional
        None uses the process-wide setting.

    Examples
    --------
    >>> import dimfold
    >>> total = dimfold.Covariance().update([[0, 0], [2, 2]]).update([[4, 4]])
    >>> total.matrix().round(9).tolist()
    [[4.0, 4.0], [4.0, 4.0]]
    """

    def __init__(self, *, n_threads: int | None = None) -> None:
        self.n_threads = n_threads
        self._stream: Stream | None = None  # until the first batch gives the width
        self._width = 0
        self._names: Array | None = None

    def update(self, X: Any, sample_weight: Any = None) -> Self:
        """Add rows, and return the accumulator. A rejected batch changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d)
            Any number of rows, none included.
        sample_weight : array-like of shape (n,), optional
            A weight of w counts as w copies of the row.
        """
        return self._add(read_sized(X, rows=0), sample_weight)

    def _add(self, table: Table, sample_weight: Any) -> Self:
        threads = _checks.optional_count("n_threads", self.n_threads)
        if self._stream:
            require_columns(table, self._width, self._names, "Covariance")
        stream = self._stream or Stream(_core.Moments(table.shape[1]))
        weights = read_weights(sample_weight, table.shape[0])
        stream.update(table, weights, _core.Run(threads), threads)
        self._adopt(stream, table.shape[1], table.names)
        return self

    def merge(self, other: Covariance) -> Self:
        """Add the rows of another accumulator, in place, and return this one."""
        if not isinstance(other, Covariance):
            raise TypeError(f"merge takes a Covariance, got {type(other).__name__}")
        if other._stream is None:
            return self
        if self._stream and other._width != self._width:
            raise ValueError(f"cannot merge {other._width} columns into {self._width}")
        if self._names is not None and other._names is not None:
            require_same_names(other._names, self._names)
        stream = self._stream or Stream(_core.Moments(other._width))
        stream.merge(other._stream)
        self._adopt(stream, other._width, other._names)
        return self

    @property
    def count(self) -> float:
        """The number of rows so far, or their total weight."""
        weight = self._stream.weight if self._stream else 0.0
        return int(weight) if weight.is_integer() else weight

    @property
    def mean(self) -> Array:
        """The mean of each column."""
        stream = self._filled()
        return cast(stream.read(lambda sums: sums.mean), FLOAT32 if stream.single else FLOAT64)

    def matrix(self, ddof: float = 1) -> Array:
        """Return the d×d covariance: the scatter divided by ``count - ddof``."""
        return self._matrix(ddof, consume=False)

    def _matrix(self, ddof: float, consume: bool) -> Array:
        _checks.degrees_of_freedom(self.count, _checks.real("ddof", ddof))
        stream, run = self._filled(), _core.Run(_checks.optional_count("n_threads", self.n_threads))
        matrix: Array = stream.read(lambda sums: sums.covariance(ddof, stream.single, consume, run))
        return matrix

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_stream": copy.copy(self._stream)}

    def _adopt(self, stream: Stream, width: int, names: Array | None) -> None:
        self._stream, self._width = stream, width
        if self._names is None:
            self._names = names

    def _filled(self) -> Stream:
        if not (self._stream and self._stream.weight):
            raise ValueError("this Covariance has 0 rows; call update first")
        return self._stream


def covariance(X: Any, *, ddof: float = 1, n_threads: int | None = None) -> Array:
    """Return the covariance matrix of the columns of X.

    Parameters
    ----------
    X : array-like, sparse matrix or Dask array of shape (n, d)
    ddof : float, default=1
        The scatter is divided by ``n - ddof``.
    n_threads : int, optional
        None uses the process-wide setting.

    Returns
    -------
    ndarray of shape (d, d)
        float32 if X is float32, float16 or bfloat16, else float64.
    """
    table = read_sized(X, rows=0)
    n, d = table.shape
    if table.kind == "dense" and table.single and d >= 512 and 0 < 2 * n <= d:
        _checks.degrees_of_freedom(n, _checks.real("ddof", ddof))
        run = _core.Run(_checks.optional_count("n_threads", n_threads))
        return _core.short_covariance(table.data, ddof, run)
    return Covariance(n_threads=n_threads)._add(table, None)._matrix(ddof, consume=True)
