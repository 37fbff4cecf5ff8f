"""Rows that fit FastICA and CCA."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.linalg
from sklearn import cross_decomposition, decomposition

import dimfold
from bench.data import Array, fashion
from bench.row import Job, Peers, Row, Side, Work
from bench.rows_fit import gram_work

_GAUSSIAN_LOG_COSH = 0.3745672075  # the mean of log cosh over a standard normal


def _ica(dtype: str) -> Job:
    x, k = fashion(dtype, 20_000).x, 30
    # The number of steps depends on the start, so both sides get the same one. scikit-learn signs
    # its whitening by the first column.
    start = np.random.default_rng(0).standard_normal((k, k))
    signs = np.sign(dimfold.PCA(k).fit(x).components_[:, 0])

    def quality(model: Any) -> str:
        sources = model.transform(x).astype(np.float64)
        sources /= sources.std(axis=0)
        excess = (np.logaddexp(sources, -sources) - np.log(2)).mean(axis=0) - _GAUSSIAN_LOG_COSH
        return f"negentropy {np.sum(excess**2):.5f}, {model.n_iter_} steps"

    def sklearn(solver: str) -> Side:
        model = decomposition.FastICA(k, whiten_solver=solver, w_init=(start * signs).astype(dtype))
        return Side(lambda: model.fit(x), quality)

    def work(model: Any) -> Work:
        n, d = x.shape
        whitening = n * d * (2 * d / x.itemsize + 2 * k)  # an int16 product counts for less
        return Work(whitening + 4 * n * k * k * model.n_iter_, dtype, 2 * x.nbytes)

    return Job(
        Side(lambda: dimfold.FastICA(k, w_init=start).fit(x), quality),
        work,
        {"scikit-learn eigh": partial(sklearn, "eigh")},
        {"scikit-learn svd": partial(sklearn, "svd")},
    )


def _scipy_cca(x: Array, y: Array, k: int) -> tuple[Array, Array]:
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    solve = partial(scipy.linalg.solve_triangular, lower=True, check_finite=False)
    left, right = np.linalg.cholesky(x.T @ x), np.linalg.cholesky(y.T @ y)
    cross = solve(left, solve(right, y.T @ x).T)
    top = (len(cross) - k, len(cross) - 1)
    u = scipy.linalg.eigh(cross @ cross.T, subset_by_index=top)[1][:, ::-1]
    return solve(left, u, trans=1), solve(right, cross.T @ u, trans=1)


def _cca(dtype: str, scaled: bool = False) -> Job:
    pixels, k = fashion(dtype, 10_000, scaled).x, 5
    x, y = (half.copy() for half in np.hsplit(pixels, 2))  # the top and bottom of each picture

    def centred(a: Array) -> Array:
        return np.asarray(a - a.mean(axis=0, dtype=np.float64))

    @cache
    def exact() -> Array:
        left, right = (np.linalg.qr(centred(a))[0] for a in (x, y))
        return np.linalg.svd(left.T @ right, compute_uv=False)[:k]

    def side(fit: Callable[[], Any], scores: Callable[[Any], Any]) -> Side:
        def error(result: Any) -> str:
            found = np.corrcoef(*scores(result), rowvar=False).diagonal(k)
            return f"correlations {np.abs(found - exact()).max():.0e}"

        return Side(fit, error)

    def model(cls: Any) -> Side:
        return side(lambda: cls(k).fit(x, y), lambda fitted: fitted.transform(x, y))

    def cca_zoo() -> Side:
        from cca_zoo.linear import CCA

        return side(lambda: CCA(k).fit([x, y]), lambda fitted: fitted.transform([x, y]))

    def by_hand() -> Side:
        return side(lambda: _scipy_cca(x, y, k), lambda w: (centred(x) @ w[0], centred(y) @ w[1]))

    peers: Peers = {"cca-zoo": cca_zoo, "SciPy Cholesky + top-k eigh": by_hand}
    work = gram_work(pixels, dtype)
    extra: Peers = {"scikit-learn": partial(model, cross_decomposition.CCA)}
    return Job(model(dimfold.CCA), lambda _: work, peers, extra)


_ICA = "FastICA, Fashion-MNIST 20,000x784"
_CCA = "CCA, Fashion-MNIST 10,000x(392+392)"

ICA_AND_CCA = [
    Row("ica-f32", f"{_ICA} float32, k=30", 3, partial(_ica, "float32")),
    Row("ica-f64", f"{_ICA} float64, k=30", 3, partial(_ica, "float64")),
    Row("cca-f32", f"{_CCA} float32, k=5", 2, partial(_cca, "float32")),
    Row("cca-f64", f"{_CCA} float64, k=5", 2, partial(_cca, "float64")),
    Row("cca-scaled", f"{_CCA} float64 / 255, k=5", 2, partial(_cca, "float64", True)),
]
