"""The start of a stream, while its rows take less room than their summary would."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from . import _core
from ._input import Array, Table

Summary: TypeAlias = _core.Moments | _core.Sketch


class HeldRows:
    """Copies of fewer than `room` dense rows. They are never saved or pickled."""

    def __init__(self, width: int, room: int, new_summary: Callable[[], Summary]) -> None:
        self._room = room
        self._new_summary = new_summary
        self.moments = _core.Moments(width, True)
        self._batches: list[tuple[Array, Array | None]] = []

    def has_room(self, table: Table) -> bool:
        return table.kind == "dense" and self.moments.rows + table.shape[0] < self._room

    def add(self, table: Table, weights: Array | None, run: _core.Run) -> None:
        rows = np.array(table.data, table.dtype)
        self.moments.update(rows, weights, run)
        if len(rows):
            self._batches.append((rows, None if weights is None else weights.copy()))

    def summary(self, run: _core.Run) -> Summary:
        summary = self._new_summary()
        if self._batches:
            summary.update(*self._stacked(), run)
        return summary

    def fit(self, options: _core.PcaOptions, run: _core.Run) -> _core.PcaFit:
        if options.count > self.moments.rows:
            return self.summary(run).fit(options, run)
        return _core.fit_pca(*self._stacked(), options, run)

    def _stacked(self) -> tuple[Array, Array | None]:
        batches = self._batches
        if len(batches) > 1:
            weights = None
            if any(w is not None for _, w in batches):
                weights = np.concatenate([np.ones(len(x)) if w is None else w for x, w in batches])
            self._batches = [(np.concatenate([x for x, _ in batches]), weights)]
        return self._batches[0]
