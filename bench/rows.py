"""Every row, in the order of the table."""

from bench.rows_autoencoder import AUTOENCODER
from bench.rows_fit import DASK, FITS
from bench.rows_ica import ICA_AND_CCA
from bench.rows_kernel import KERNEL_PCA
from bench.rows_map import MAPS
from bench.rows_nmf import NMF
from bench.rows_tsne import TSNE

# Dask goes last: starting a cluster changes this process's environment.
ROWS = {
    row.id: row
    for row in (*FITS, *MAPS, *KERNEL_PCA, *ICA_AND_CCA, *NMF, *TSNE, *AUTOENCODER, *DASK)
}
