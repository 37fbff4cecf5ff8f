"""Other libraries' PCA fits. Each takes (x, k) and returns the call to time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import eigsh
from sklearn.decomposition import PCA

from bench.accuracy import scatter_operator
from bench.data import Array
from bench.machine import threads
from bench.timing import Call

Fitter = Callable[[Any, int], Call]
Eigensolver = Callable[[Any, int], Any]  # the top k pairs, smallest first


class Fit(NamedTuple):
    singular_values_: Any
    components_: Any


def _floats(x: Array) -> Array:
    return x if x.dtype.kind == "f" else x.astype(np.float64)


def _scatter(x: Array) -> Any:
    sums = np.ones(len(x), x.dtype) @ x
    scatter = x.T @ x
    scatter -= np.outer(sums, sums / len(x))
    return scatter


def _descending(values: Array, vectors: Array) -> Fit:
    return Fit(np.sqrt(values[::-1].clip(0)), vectors.T[::-1])


def _eigh(a: Array, k: int) -> Any:
    values, vectors = np.linalg.eigh(a)
    return values[-k:], vectors[:, -k:]


def _eigh_top(a: Array, k: int) -> Any:
    return scipy.linalg.eigh(a, subset_by_index=(len(a) - k, len(a) - 1), check_finite=False)


def _eigsh(a: Any, k: int) -> Any:
    return eigsh(a, k, v0=np.random.default_rng(0).standard_normal(a.shape[0]).astype(a.dtype))


def _covariance(solve: Eigensolver) -> Fitter:
    return lambda x, k: lambda: _descending(*solve(_scatter(_floats(x)), k))


def _gram(solve: Eigensolver) -> Fitter:
    def fit(x: Array, k: int) -> Fit:
        gram = x @ x.T
        means = gram.mean(axis=0)
        sigma, left = _descending(*solve(gram - means - means[:, None] + means.mean(), k))
        return Fit(sigma, (left / sigma[:, None]) @ x)

    return lambda x, k: lambda: fit(x, k)


def _matrix_free(x: Any, k: int) -> Call:
    return lambda: _descending(*_eigsh(scatter_operator(x), k))


def _svd(x: Array, k: int) -> Call:
    return lambda: Fit(*scipy.linalg.svd(x - x.mean(axis=0), False, check_finite=False)[1:])


def _power(x: Array, k: int) -> Call:
    from tests.reference.power import power_iteration

    def fit() -> Fit:
        values, vectors = power_iteration(_scatter(x) / (len(x) - 1), k, tol=1e-8)
        return Fit(np.sqrt(values * (len(x) - 1)), vectors.T)

    return fit


def _sklearn(solver: str) -> Fitter:
    return lambda x, k: lambda: PCA(k, svd_solver=solver, random_state=0).fit(x)


def _intelex(x: Array, k: int) -> Call:
    from sklearnex.decomposition import PCA

    return lambda: PCA(k, random_state=0, n_jobs=threads()).fit(x)


def _aoclda(x: Array, k: int) -> Call:
    from aoclda.factorization import PCA

    def fit() -> Fit:
        model = PCA(k)
        model.fit(_floats(x))
        return Fit(model.sigma, model.principal_components)

    return fit


def _faiss(x: Array, k: int) -> Call:
    import faiss

    n, d = x.shape

    def fit() -> Fit:
        model = faiss.PCAMatrix(d, k)
        model.max_points_per_d = n  # no subsampling
        model.train(x)
        values = faiss.vector_to_array(model.eigenvalues)[:k].clip(0)
        return Fit(np.sqrt(values), faiss.vector_to_array(model.A).reshape(k, d))

    return fit


def _torch_eigh(x: Array, k: int) -> Call:
    import torch

    def fit() -> Fit:
        t = torch.from_numpy(_floats(x))
        sums = t.sum(0)
        values, vectors = torch.linalg.eigh(t.T @ t - torch.outer(sums, sums / len(t)))
        return _descending(values.numpy()[-k:], vectors.numpy()[:, -k:])

    return fit


def _torch_lowrank(x: Array, k: int) -> Call:
    import torch

    def fit() -> Fit:
        _, sigma, v = torch.pca_lowrank(torch.from_numpy(x), q=k + 10, niter=4)
        return Fit(sigma[:k].numpy(), v.T[:k].numpy())

    return fit


def _torch_svd(x: Array, k: int) -> Call:
    import torch

    t = torch.from_numpy(x)
    return lambda: Fit(*(a.numpy() for a in torch.linalg.svd(t - t.mean(0), False)[1:]))


class Field(NamedTuple):
    """The peers worth running on one kind of input."""

    fast: dict[str, Fitter]
    extra: dict[str, Fitter]


def _solvers(*names: str) -> dict[str, Fitter]:
    return {f"scikit-learn {name}": _sklearn(name) for name in names}


TALL = Field(
    {
        "NumPy X.T@X + eigh": _covariance(_eigh),
        "SciPy X.T@X + top-k eigh": _covariance(_eigh_top),
        **_solvers("covariance_eigh"),
    },
    {"intelex": _intelex, "aoclda": _aoclda, "PyTorch X.T@X + eigh": _torch_eigh},
)
TALL_FLOAT32 = Field(TALL.fast, {**TALL.extra, "faiss": _faiss})
LARGE = Field(
    {
        "SciPy X.T@X + eigsh": _covariance(_eigsh),
        "SciPy matrix-free eigsh": _matrix_free,
        **_solvers("randomized", "arpack"),
    },
    {"intelex": _intelex, "aoclda": _aoclda, "PyTorch pca_lowrank": _torch_lowrank},
)
WIDE = Field(
    {
        "NumPy X@X.T + eigh": _gram(_eigh),
        "SciPy X@X.T + top-k eigh": _gram(_eigh_top),
        **_solvers("randomized", "arpack"),
    },
    {**LARGE.extra, "faiss": _faiss},
)
SPARSE = Field({"SciPy matrix-free eigsh": _matrix_free, **_solvers("arpack")}, {})
FULL = Field({"SciPy svd": _svd, **_solvers("full")}, {"PyTorch svd": _torch_svd})
POWER = Field({"NumPy power iteration": _power}, {})
