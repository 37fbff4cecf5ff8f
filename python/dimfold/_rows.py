"""Access to a table of any kind by its rows."""

from typing import Any

import numpy as np

from . import _checks
from ._input import Table, read


def rows_of(table: Table) -> Any:
    """The ndarray, or the SciPy matrix as CSR."""
    return table.matrix.tocsr() if table.kind == "sparse" else table.data


def by_rows(table: Table) -> Any:
    """The data for the core, which reads sparse rows fastest from CSR."""
    by_columns = table.kind == "sparse" and table.matrix.format != "csr"
    return read(rows_of(table)).data if by_columns else table.data


def sample_rows(table: Table, most: int, random_state: Any) -> Table:
    """All the rows, in memory, or `most` of them at random."""
    seed, rows = _checks.seed(random_state), table.shape[0]
    if table.kind == "dask" and np.isnan(rows):
        return sample_rows(read(table.data.copy().compute_chunk_sizes()), most, seed)
    source = table.matrix if table.kind == "sparse" else table.data
    if rows > most:
        source = source[np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))]
    return read(source.compute() if table.kind == "dask" else source)
