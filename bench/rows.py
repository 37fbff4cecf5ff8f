"""Every row, in the order of the table."""

from bench.rows_fit import DASK, FITS
from bench.rows_map import MAPS

# Dask goes last: starting a cluster changes this process's environment.
ROWS = {row.id: row for row in (*FITS, *MAPS, DASK)}
