"""Dask arrays: reductions over blocks of rows, and lazy maps. Imported only for Dask input.

Dask already runs one task per core, so a task uses one thread unless the model names a count.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from dask.base import compute
from dask.delayed import delayed

from . import _core
from ._estimator import Estimator
from ._input import Array, Table, read

_FAN_IN = 8  # how many partial results one task holds at once


def row_blocks(table: Table, weights: Array | None) -> Iterator[tuple[Any, Array | None]]:
    """Each delayed block of whole rows, with its weights."""
    X = table.data.rechunk({1: -1})
    end = 0
    for block, rows in zip(X.to_delayed().ravel(), X.chunks[0], strict=True):
        end += rows
        yield block, None if weights is None else weights[end - rows : end]


def moments(table: Table, weights: Array | None, diagonal: bool, threads: int) -> _core.Moments:
    parts = [
        delayed(_block_moments)(block, block_weights, diagonal, threads or 1)
        for block, block_weights in row_blocks(table, weights)
    ]
    return _total(*_reduce(_merge, parts))


def scatter_product(
    table: Table, weights: Array | None, mean: Array, vectors: Array, threads: int
) -> Array:
    shared = delayed(mean), delayed(vectors)  # sent to each worker once
    parts = [
        delayed(_block_product)(block, block_weights, *shared, threads or 1)
        for block, block_weights in row_blocks(table, weights)
    ]
    return _add(*_reduce(_add, parts))


def map_rows(
    model: Estimator, method: Callable[[Any, Table], Any], table: Table, width: int | None
) -> Any:
    """The lazy result of an unbound method, for a model that nothing else refers to."""
    model.n_threads = model.n_threads or 1
    X = table.data.rechunk({1: -1})
    layout = {"drop_axis": 1} if width is None else {"chunks": (X.chunks[0], (width,))}
    meta = np.empty((0,) if width is None else (0, 0), table.dtype)
    shared = delayed(model, traverse=False)
    return X.map_blocks(_block_result, shared, method, dtype=table.dtype, meta=meta, **layout)


def _reduce(combine: Callable[..., Any], parts: list[Any]) -> Any:
    """The parts below the root of a tree. Its shape is fixed, and so are the bits of the result."""
    while len(parts) > _FAN_IN:
        parts = [delayed(combine)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return compute(*parts)  # the caller combines these, which saves a trip through the scheduler


# Tasks exchange plain arrays and never change their inputs, so a lost one can be run again.


def _block_moments(
    block: Any, weights: Array | None, diagonal: bool, threads: int
) -> dict[str, Array]:
    table = read(block)
    result = _core.Moments(table.shape[1], diagonal)
    result.update(table.data, weights, _core.Run(threads))
    return result.state()


def _total(*states: dict[str, Array]) -> _core.Moments:
    total = _core.Moments.from_state(states[0])
    for state in states[1:]:
        total.merge(_core.Moments.from_state(state))
    return total


def _merge(*states: dict[str, Array]) -> dict[str, Array]:
    return _total(*states).state()


def _block_product(
    block: Any, weights: Array | None, mean: Array, vectors: Array, threads: int
) -> Array:
    return _core.scatter_product(read(block).data, weights, mean, vectors, _core.Run(threads))


def _add(*parts: Array) -> Array:
    return reduce(np.add, parts)


def _block_result(block: Any, model: Estimator, method: Callable[[Any, Table], Any]) -> Any:
    return method(model, read(block, gaps=model._allows_gaps))
