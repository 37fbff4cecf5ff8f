"""A bounded number of rows from a table of any kind and size."""

from typing import Any

import numpy as np

from . import _checks
from ._input import Table, read


def sample_rows(table: Table, most: int, random_state: Any) -> Table:
    """All the rows, in memory, or `most` of them at random."""
    seed, rows = _checks.seed(random_state), table.shape[0]
    if table.kind == "dask" and np.isnan(rows):
        return sample_rows(read(table.data.copy().compute_chunk_sizes()), most, seed)
    source = table.matrix if table.kind == "sparse" else table.data
    if rows > most:
        source = source[np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))]
    return read(source.compute() if table.kind == "dask" else source)
