"""PCA of a stream of any width."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _checks, _core
from ._fields import Precise
from ._held_rows import HeldRows
from ._input import Table, squares
from ._principal import checked_weights
from ._probabilistic import ProbabilisticModel
from ._stream import WIDEST_SQUARE, Stream, exact_stream

if TYPE_CHECKING:
    from typing_extensions import Self

_SPARE_DIRECTIONS = 10  # let a component that grows late in the stream displace an early one


class IncrementalPCA(ProbabilisticModel):
    """PCA in one pass, with memory that does not grow with the number of rows.

    Up to 4,096 columns it accumulates the d×d covariance, and any batches give the one-shot answer.
    Beyond that it keeps an incremental SVD in O(dk) memory, which is approximate unless the rank of
    the data is at most ``n_components + 10``. `partial_fit` can go on after `fit`.

    Parameters
    ----------
    n_components : int, optional
        None keeps min(n, d), or beyond 4,096 columns as many as the first batch has rows.
    whiten : bool or "zca", default=False
        Scale the scores to unit variance. A component without variance gives 0. "zca" then turns
        them back to the axes of the data, so that `transform` gives d columns.
    n_threads : int, optional
        None uses the process-wide setting. Results do not depend on it.
    verbose : bool, default=False
        Draw a progress bar, with tqdm.
    copy, batch_size
        Accepted for scikit-learn's sake. They have no effect: X is never modified, and is read in
        small blocks.

    Attributes
    ----------
    var_ : ndarray of shape (d,)
        The variance of each column, divided by n.
    n_samples_seen_, batch_size_ : int

    The other attributes are those of `PCA`.

    Examples
    --------
    >>> import numpy as np, dimfold
    >>> model = dimfold.IncrementalPCA(2)
    >>> for batch in np.random.default_rng(0).normal(size=(10, 50, 4)):
    ...     model = model.partial_fit(batch)
    >>> model.n_samples_seen_, model.components_.shape
    (500, (2, 4))
    """

    var_ = Precise("d", finite=False)

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: bool | str = False,
        n_threads: int | None = None,
        verbose: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.n_threads = n_threads
        self.verbose = verbose
        self.copy = copy
        self.batch_size = batch_size

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start a new stream with X, find its components, and return the model.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            A weight of w counts as w copies of the row.
        """
        table = self._read_training(X)
        if self.n_components is not None:
            _checks.component_count("n_components", self.n_components, table.shape)
        weights = checked_weights(sample_weight, table.shape[0], 1)
        stream = self._new_stream(table)
        with self._running() as run:
            stream.update(table, weights, run, self._threads)
            fields = self._solve(stream, run)
        return self._commit(table, _stream=stream, **fields)

    @property
    def n_samples_seen_(self) -> int:
        return self.n_samples_

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, check_input: bool = True
    ) -> Self:
        """As `PCA.partial_fit`. Input is always checked, so `check_input` has no effect."""
        return super().partial_fit(X, y, sample_weight)

    @property
    def batch_size_(self) -> int:
        default = 5 * self.n_features_in_  # scikit-learn's
        return self.batch_size or default

    def _check_params(self) -> None:
        super()._check_params()
        _checks.optional_count("n_components", self.n_components)
        _checks.optional_count("batch_size", self.batch_size)

    def _options(self) -> _core.PcaOptions:
        options = _core.PcaOptions()
        options.whiten = bool(self.whiten)
        options.leftover = True
        return options

    def _new_stream(self, table: Table) -> Stream:
        width = table.shape[1]
        count = int(self.n_components or min(table.shape))
        rank = count + _SPARE_DIRECTIONS
        if width <= max(WIDEST_SQUARE, rank):
            return exact_stream(width)
        if not count:
            raise ValueError("with n_components=None, the first batch needs at least 1 row, got 0")
        held = HeldRows(width, rank, lambda: _core.Sketch(width, rank, True, False, 0))
        return Stream(held, count)

    def _solve(self, stream: Stream, run: _core.Run) -> dict[str, Any]:
        variances = squares(stream.read(_core.Moments.deviations))
        return {**super()._solve(stream, run), "var_": variances}
