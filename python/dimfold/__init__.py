"""Fast, accurate dimensionality reduction with a C++ core."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _runtime

__version__ = "0.1.0"

# Each public name and its module, which is imported on first use to keep `import dimfold` short.
_EXPORTS = {
    "Autoencoder": "_autoencoder",
    "CCA": "_cca",
    "ConvergenceWarning": "_errors",
    "Covariance": "_covariance",
    "FastICA": "_ica",
    "GaussianRandomProjection": "_random_projection",
    "IncrementalPCA": "_incremental_pca",
    "KernelPCA": "_kernel_pca",
    "NMF": "_nmf",
    "NotFittedError": "_errors",
    "PCA": "_pca",
    "SparseRandomProjection": "_random_projection",
    "TSNE": "_tsne",
    "TruncatedSVD": "_truncated_svd",
    "build_info": "_runtime",
    "covariance": "_covariance",
    "get_num_threads": "_runtime",
    "johnson_lindenstrauss_min_dim": "_random_projection",
    "load": "_persistence",
    "power_iteration": "_linalg",
    "set_num_threads": "_runtime",
    "svd": "_linalg",
    "to_onnx": "_onnx",
    "varimax": "_varimax",
}

if TYPE_CHECKING:
    from . import plot as plot
    from ._autoencoder import Autoencoder as Autoencoder
    from ._cca import CCA as CCA
    from ._covariance import Covariance as Covariance
    from ._covariance import covariance as covariance
    from ._errors import ConvergenceWarning as ConvergenceWarning
    from ._errors import NotFittedError as NotFittedError
    from ._ica import FastICA as FastICA
    from ._incremental_pca import IncrementalPCA as IncrementalPCA
    from ._kernel_pca import KernelPCA as KernelPCA
    from ._linalg import power_iteration as power_iteration
    from ._linalg import svd as svd
    from ._nmf import NMF as NMF
    from ._onnx import to_onnx as to_onnx
    from ._pca import PCA as PCA
    from ._persistence import load as load
    from ._random_projection import GaussianRandomProjection as GaussianRandomProjection
    from ._random_projection import SparseRandomProjection as SparseRandomProjection
    from ._random_projection import johnson_lindenstrauss_min_dim as johnson_lindenstrauss_min_dim
    from ._runtime import build_info as build_info
    from ._runtime import get_num_threads as get_num_threads
    from ._runtime import set_num_threads as set_num_threads
    from ._truncated_svd import TruncatedSVD as TruncatedSVD
    from ._tsne import TSNE as TSNE
    from ._varimax import varimax as varimax
else:
    __all__ = list(_EXPORTS)

    def __getattr__(name):
        if name == "plot":
            return import_module(".plot", __name__)
        if name not in _EXPORTS:
            raise AttributeError(f"module 'dimfold' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_EXPORTS[name]}", __name__), name)
        return value

    def __dir__():
        return [*__all__, "__version__"]


_runtime.configure()
