"""The running state of a stream of rows."""

from __future__ import annotations

import threading
from typing import Any

from . import _core
from ._fields import Field, Record
from ._held_rows import HeldRows, Summary
from ._input import Array, Table, read

# Up to this width a d×d matrix of float64, at most 128 MiB, counts as affordable.
WIDEST_SQUARE = 4096
_NARROWEST_HELD = 64  # below this, holding rows saves no time


def moments_of(
    table: Table, weights: Array | None, diagonal: bool, run: _core.Run, threads: int
) -> _core.Moments:
    """The moments of any kind of table. `threads` is the count for each Dask task."""
    if table.kind == "dask":
        from . import _dask

        return _dask.moments(table, weights, diagonal, threads)
    moments = _core.Moments(table.shape[1], diagonal)
    moments.update(table.data, weights, run)
    return moments


class Stream:
    """Exact moments, or a sketch of `count` components, behind a lock and with a result dtype.

    Held rows turn into one of those when they run out of room. A failed update changes nothing.
    """

    def __init__(
        self,
        native: HeldRows | Summary,
        count: int | None = None,
        single: bool = True,
    ) -> None:
        self._native = native
        self._lock = threading.Lock()
        self.count = count  # None for an exact stream
        self.single = single  # whether every row so far asked for float32 results

    def update(self, table: Table, weights: Array | None, run: _core.Run, threads: int) -> None:
        with self._lock:
            if isinstance(self._native, HeldRows) and self._native.has_room(table):
                self._native.add(table, weights, run)
            else:
                self._native = _updated(self._summary(run), table, weights, run, threads)
            self.single &= table.single or not table.shape[0]

    @property
    def holds_rows(self) -> bool:
        return isinstance(self._native, HeldRows)

    def _summary(self, run: _core.Run) -> Summary:
        return self._native.summary(run) if isinstance(self._native, HeldRows) else self._native

    def merge(self, other: Stream) -> None:
        """For exact moments only."""
        addend = other.read(_core.Moments.copy)  # so that two locks are never held at once
        self.read(lambda moments: moments.merge(addend))
        self.single &= other.single

    def read(self, function: Any) -> Any:
        """A function of the moments, which are only the diagonal for a sketch or held rows."""
        with self._lock:
            native = self._native
            return function(native if isinstance(native, _core.Moments) else native.moments)

    @property
    def rows(self) -> int:
        return int(self.read(lambda moments: moments.rows))

    @property
    def weight(self) -> float:
        return float(self.read(lambda moments: moments.weight))

    def fit(self, options: _core.PcaOptions, run: _core.Run) -> _core.PcaFit:
        with self._lock:
            return self._native.fit(options, run)

    def state(self) -> tuple[dict[str, Array], int | None, bool]:
        with self._lock:
            return self._summary(_core.Run(1)).state(), self.count, self.single

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, self.state()


def _updated(
    native: Summary,
    table: Table,
    weights: Array | None,
    run: _core.Run,
    threads: int,
) -> Summary:
    if table.kind != "dask":
        native.update(table.data, weights, run)
    elif isinstance(native, _core.Moments):
        native.merge(moments_of(table, weights, False, run, threads))
    else:
        from ._dask import row_blocks

        native = _core.Sketch.from_state(native.state())  # a later block may be rejected
        for block, block_weights in row_blocks(table, weights):
            native.update(read(block.compute()).data, block_weights, run)
    return native


def exact_stream(width: int) -> Stream:
    empty = _core.Moments(width)  # refuses a width whose matrix would not fit
    if width < _NARROWEST_HELD:
        return Stream(empty)
    return Stream(HeldRows(width, min(width, WIDEST_SQUARE), empty.copy))


def restore(arrays: dict[str, Array], count: int | None, single: bool) -> Stream:
    native = _core.Moments.from_state(arrays) if count is None else _core.Sketch.from_state(arrays)
    return Stream(native, count, single)


class StreamField(Field[Stream]):
    """The stream of a model, which is saved so that it can be resumed."""

    def share(self, value: Stream) -> Stream:
        return restore(*value.state())

    def write(self, value: Stream, record: Record) -> None:
        arrays, count, single = value.state()
        record.attributes[self.name] = {"count": count, "single": single}
        record.arrays.update({f"{self.name}.{key}": array for key, array in arrays.items()})

    def read(self, record: Record) -> Stream:
        count, single = map(record.attributes.pop(self.name).get, ("count", "single"))
        if type(single) is not bool or not (count is None or (type(count) is int and count >= 0)):
            raise ValueError(f"the stream cannot have count={count!r} and single={single!r}")
        arrays = record.take_group(self.name)
        if any(array.dtype.char != "d" for array in arrays.values()):
            raise ValueError("the arrays of the stream must be float64")
        stream = restore(arrays, count, single)
        record.agree("the stream", "d", stream.read(lambda moments: moments.columns))
        return stream
