"""All or most of the eigenpairs of a large matrix, whose vectors must come out orthogonal."""

import numpy as np
import pytest
import scipy.linalg

import dimfold
from dimfold import PCA
from helpers import (
    accuracy,
    assert_accurate,
    assert_close,
    assert_orthonormal,
    noise,
    symmetric,
    with_spectrum,
)

N = 252
RANKS = np.arange(1.0, N + 1)


def tridiagonal(diagonal, off):
    return np.diag(diagonal) + np.diag(off, 1) + np.diag(off, -1)


def glued_wilkinson(glue):
    off = np.where(RANKS[:-1] % 21, 1, glue)
    return tridiagonal(np.tile(2 + np.abs(np.arange(21.0) - 10), N // 21), off)


MATRICES = {
    "second difference": tridiagonal(np.full(N, 2.0), np.full(N - 1, -1.0)),
    "toeplitz": scipy.linalg.toeplitz(0.9 ** np.arange(N)),
    "diagonal": np.diag(RANKS),
    "glued tightly": glued_wilkinson(1e-3),
    "glued loosely": glued_wilkinson(1e-11),
    "graded": symmetric(1e-12 ** (RANKS / N)),
    "spikes over a floor": symmetric(np.where(RANKS <= 5, 1, 1e-6) / RANKS**0.2),
    "nearly the identity": symmetric(1 + 1e-11 * RANKS),
    "close pairs": symmetric(1 / np.ceil(RANKS / 2) + 1e-13 * (RANKS % 2)),
    "singular": symmetric(np.where(RANKS <= 200, 1 / RANKS, 0)),
}


@pytest.mark.kernels
@pytest.mark.parametrize("k", [N, 130])
@pytest.mark.parametrize("name", MATRICES)
def test_pairs_of_hard_matrices(name, k):
    A = MATRICES[name]
    model = PCA(k).fit_covariance(A)
    V, values = model.components_, model.explained_variance_
    assert_close(values, np.linalg.eigvalsh(A)[::-1][:k], 1e-13)
    assert_orthonormal(V, 1e-13)
    assert np.linalg.norm(V @ A - values[:, None] * V, axis=1).max() <= 1e-13 * values[0]


@pytest.mark.parametrize("shape", [(260, 250), (240, 260), (240, 420), (900, 230)], ids=str)
@pytest.mark.parametrize("power", [0, 0.5, 2, 3])
def test_most_components_of_nearly_square_data(shape, power, dtype):
    X = (noise(*shape) * np.arange(1.0, shape[1] + 1) ** -power + 0.1) @ symmetric(
        (-1.0) ** np.arange(shape[1])
    )
    X = X.astype(dtype)
    for k in None, min(shape) - 7, 120:
        assert_accurate(PCA(k).fit(X), X)


@pytest.mark.parametrize("floor", [1e-2, 1e-4, 1e-5])
def test_what_many_float32_components_leave_over(floor):
    X = with_spectrum(330, 250, 1 / RANKS[:100] ** 0.3) + floor * noise(330, 250, seed=3)
    X = X.astype("float32")  # too few entries for 16-bit products, which would miss more
    left = np.linalg.eigvalsh(np.cov(X.T.astype(np.float64)))[:150]
    assert_close(PCA(100).fit(X).noise_variance_, left.mean(), 1e-2)


@pytest.mark.parametrize("mean", [1, 1e3])
@pytest.mark.parametrize("power", [0.5, 1.5, 3])
def test_svd_of_data_with_a_mean(power, mean):
    X = with_spectrum(290, 210, RANKS[:210] ** -power, mean=mean)
    U, s, Vt = dimfold.svd(X)
    exact, tol = np.linalg.svd(X, compute_uv=False), accuracy(X)
    assert np.all(np.abs(s - exact) <= 1e-10 * exact + tol.floor * exact[0])
    assert_orthonormal(U.T, tol.orthonormal)
    assert_orthonormal(Vt, tol.orthonormal)
    assert_close(U * s @ Vt, X, 1e-11)
