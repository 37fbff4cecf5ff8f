"""Rows for kernel PCA."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import eigsh
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer

import dimfold
from bench.data import Array, cached, dense, fashion
from bench.row import Job, Peers, Row, Side, Work

_K = 10


def _images(dtype: str) -> tuple[Array, Array]:
    """Pixels in [0, 1]: rows to fit, and as many new ones."""
    x = fashion(dtype, 10_000).x / np.dtype(dtype).type(255)
    return x[: len(x) // 2], x[len(x) // 2 :]


def _exact_values(x: Array) -> Array:
    matrix = KernelCenterer().fit_transform(rbf_kernel(x.astype(np.float64)))
    return np.sort(eigsh(matrix, _K, return_eigenvectors=False))[::-1]


def _fit(dtype: str) -> Job:
    x = _images(dtype)[0]
    n, d = x.shape
    exact = cached(f"kernel-values-{n}-{dtype}", lambda: _exact_values(x))

    def side(Model: Any, **options: Any) -> Side:
        return Side(
            lambda: Model(_K, kernel="rbf", random_state=0, **options).fit(x),
            lambda model: f"{np.abs(model.eigenvalues_ / exact - 1).max():.1e} (eigenvalues)",
        )

    def peers(*solvers: str) -> Peers:
        return {f"scikit-learn {s}": partial(side, KernelPCA, eigen_solver=s) for s in solvers}

    work = Work(n * n * d, dtype, x.nbytes)
    ours = side(dimfold.KernelPCA)
    return Job(ours, lambda _: work, peers("arpack", "randomized"), peers("dense"))


def _transform(rows: int | None) -> Job:
    x, new = _images("float32")
    new = new[:rows]
    options = {"n_components": _K, "kernel": "rbf", "eigen_solver": "arpack"}
    exact = KernelPCA(**options).fit(x.astype(np.float64)).transform(new.astype(np.float64))

    def side(Model: Any) -> Side:
        return Side(
            partial(Model(**options).fit(x).transform, new),
            lambda z: f"{np.abs(z - exact).max() / np.abs(exact).max():.1e} (scores)",
        )

    work = Work(2 * len(new) * x.size, "float32", new.nbytes)
    return Job(side(dimfold.KernelPCA), lambda _: work, {"scikit-learn": partial(side, KernelPCA)})


def _landmarks() -> Job:
    x, m = dense(1_000_000, 32, "float32").x, 256

    def side(model: Any) -> Side:
        # The exact method keeps the most, so more is better.
        return Side(
            partial(model.fit_transform, x),
            lambda z: f"{z.var(axis=0, dtype=np.float64).sum():.6f} (variance kept)",
        )

    ours = dimfold.KernelPCA(_K, kernel="rbf", n_landmarks=m, random_state=0)
    peer = make_pipeline(Nystroem(n_components=m, random_state=0), PCA(_K))
    work = Work(len(x) * m * (4 * x.shape[1] + 2 * m), "float64", 2 * x.nbytes)
    return Job(side(ours), lambda _: work, {"scikit-learn Nystroem + PCA": partial(side, peer)})


_FIT = "kernel PCA, RBF, Fashion-MNIST 5,000x784"

KERNEL_PCA = [
    Row("kpca", f"{_FIT} float32, k=10", 3, partial(_fit, "float32")),
    Row("kpca-f64", f"{_FIT} float64, k=10", 3, partial(_fit, "float64")),
    Row("kpca-one", "kernel PCA transform, one row", 3, partial(_transform, 1)),
    Row("kpca-batch", "kernel PCA transform, 5,000 rows", 1, partial(_transform, None)),
    Row("kpca-landmarks", "kernel PCA, 1,000,000x32 float32, 256 landmarks", 1, _landmarks),
]
