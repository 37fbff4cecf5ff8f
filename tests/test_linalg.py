"""covariance, power_iteration and svd."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dimfold
import reference
from helpers import (
    ACCURACY,
    accuracy,
    assert_close,
    assert_orthonormal,
    decaying,
    noise,
    result_dtype,
    rounding,
    symmetric,
    with_spectrum,
)


@pytest.mark.kernels
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", ["float32", "float64", "uint8", "int8"])
@pytest.mark.parametrize(
    "shape", [(2, 1), (5, 7), (255, 8), (257, 49), (513, 97), (2309, 139), (100_003, 3)], ids=str
)
def test_covariance_matches_the_reference(shape, kind, order):
    X = np.asarray(np.clip(20 * noise(*shape) + 60, 0, 127), kind, order)
    C = dimfold.covariance(X)
    assert C.dtype == result_dtype(X)
    assert_array_equal(C, C.T)
    assert_close(C, reference.covariance(X), rounding(C.dtype, min(len(X), 5000)))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n", "ddof"), [(1, 0), (2, 1), (37, 0), (260, 1)])
def test_covariance_of_a_few_long_float32_rows_is_rounded_only_once(n, ddof, order):
    X = np.asarray((noise(n, 530) + 1e3) * np.logspace(-6, 6, 530), "float32", order)
    C, expected = dimfold.covariance(X, ddof=ddof), reference.covariance(X, ddof=ddof)
    units = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert C.dtype == "float32"
    assert_array_equal(C, C.T)
    assert np.all(np.abs(C - expected) <= np.finfo("float32").eps * units)
    X[-1, 5] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        dimfold.covariance(X, ddof=ddof)


@pytest.mark.parametrize("ddof", [0, 1, 2])
def test_covariance_ddof(ddof):
    X = decaying()
    assert_close(dimfold.covariance(X, ddof=ddof), np.cov(X.T, ddof=ddof), rounding("float64", 200))


def test_covariance_is_accurate_in_each_columns_own_units(dtype):
    X = (decaying(3000, 12, mean=1e3) * np.logspace(-6, 6, 12)).astype(dtype)
    expected = reference.covariance(X)
    units = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_close(dimfold.covariance(X) / units, expected / units, rounding(dtype, 3000))


@pytest.mark.parametrize("X", [noise(1, 3), noise(0, 3), noise(2, 2, 2), [[1, np.nan], [2, 3]]])
def test_covariance_refuses_bad_input(X):
    with pytest.raises(ValueError, match=r"\d|NaN"):
        dimfold.covariance(X)


MATRICES = {
    "separated": symmetric(0.7 ** np.arange(37)),
    "negative": symmetric([-9, 5, -3, 1, 0.5, 0.1]),
    "opposite_pairs": symmetric([4, -4, 2, -2, 1, 0.5]),
    "repeated": symmetric([3, 3, 3, 1, 1, 0.5]),
    "repeated_among_many": symmetric([2, 2, -2, *np.linspace(1.5, 0, 200)]),
    "repeated_last": symmetric([5, 2, 2, 2, *np.linspace(1.999, -1, 200)]),
    "clustered": symmetric([1, 1 - 1e-10, 1 - 1e-5, 0.999, 0.5, 0.1]),
    "slow": symmetric(np.linspace(1, 0.5, 101)),
    "rank_two": symmetric([2, 1, 0, 0, 0, 0]),
    "zero": np.zeros((5, 5)),
    "identity": np.eye(5),
    "rising_diagonal": np.diag(np.arange(6.0)),
    "orthogonal_to_ones": 7 * np.eye(7) - 1,
    "exchange": np.eye(6)[::-1],
    "tiny": 1e-25 * symmetric([5, 4, 3, 2, 1]),
    "huge": 1e25 * symmetric([5, 4, 3, 2, 1]),
}


@pytest.mark.kernels
@pytest.mark.parametrize("name", MATRICES)
def test_power_iteration_finds_the_largest_magnitudes(name, dtype):
    A, tol = MATRICES[name].astype(dtype), ACCURACY[dtype]
    values, vectors = dimfold.power_iteration(A, 4)
    assert_array_equal(A, MATRICES[name].astype(dtype))
    assert values.dtype == vectors.dtype == dtype
    A, values, vectors = (x.astype(np.float64) for x in (A, values, vectors))
    magnitudes = np.sort(np.abs(np.linalg.eigvalsh(A)))[::-1]
    assert_close(np.abs(values), magnitudes[:4], tol.relative)
    assert_orthonormal(vectors.T, tol.orthonormal)
    residuals = np.linalg.norm(A @ vectors - vectors * values, axis=0)
    assert residuals.max() <= tol.residual * magnitudes[0]


def test_power_iteration_matches_the_textbook_version():
    A = symmetric([8, -4, 2, 1, 0.5])
    values, vectors = dimfold.power_iteration(A, 5)
    expected, directions = reference.power_iteration(A, 5, tol=1e-12)
    assert_close(values, expected, 1e-8)
    assert_close(np.abs(vectors.T @ directions), np.eye(5), 1e-8 * 8 / 0.5)


@pytest.mark.parametrize(
    ("A", "k", "message"),
    [
        (np.ones((3, 4)), 1, "4"),
        (np.ones(3), 1, r"\d"),
        (np.eye(3), 7, "7"),
        (np.eye(3), -1, "-1"),
        (np.triu(np.ones((3, 3))), 1, "symmetric"),
        (np.diag([1, np.nan]), 1, "(?i)nan"),
    ],
)
def test_power_iteration_refuses_bad_input(A, k, message):
    with pytest.raises(ValueError, match=message):
        dimfold.power_iteration(A, k)


SVD_INPUTS = {
    "tall": lambda: decaying(301, 53),
    "wide": lambda: decaying(53, 301),
    "square": lambda: noise(67, 67),
    "steep": lambda: with_spectrum(90, 40, np.logspace(0, -11, 40)),
    "repeated_values": lambda: with_spectrum(90, 40, np.repeat([2.0, 1.0], 20)),
    "rank_one": lambda: np.ones((50, 33)),
    "zero": lambda: np.zeros((6, 4)),
    "row": lambda: noise(1, 9),
    "column": lambda: noise(9, 1),
    "tiny": lambda: 1e-25 * noise(30, 20),
    "huge": lambda: 1e25 * noise(30, 20),
}


@pytest.mark.kernels
@pytest.mark.parametrize("name", SVD_INPUTS)
@pytest.mark.parametrize("top", [False, True], ids=["thin", "top_k"])
def test_svd_matches_numpy(name, top, dtype):
    X = SVD_INPUTS[name]().astype(dtype)
    k, tol = min(*X.shape, 3) if top else min(X.shape), accuracy(X)
    U, s, Vt = dimfold.svd(X, k) if top else dimfold.svd(X)
    assert (U.shape, s.shape, Vt.shape) == ((len(X), k), (k,), (k, X.shape[1]))
    assert U.dtype == s.dtype == Vt.dtype == dtype
    X, U, s, Vt = (x.astype(np.float64) for x in (X, U, s, Vt))
    exact = np.linalg.svd(X, compute_uv=False)[:k]
    assert np.all(np.abs(s - exact) <= tol.relative * exact + tol.floor * exact[0])
    assert_orthonormal(U.T, tol.orthonormal)
    assert_orthonormal(Vt, tol.orthonormal)
    assert np.linalg.norm(X @ Vt.T - U * s, axis=0).max() <= tol.residual * exact[0]
    if not top:
        assert_close((U * s) @ Vt, X, 10 * tol.orthonormal)


@pytest.mark.parametrize(
    ("X", "k", "message"),
    [(np.eye(3), 7, "7"), (np.ones(3), None, r"\d"), (np.diag([1, np.inf]), None, "(?i)inf")],
)
def test_svd_refuses_bad_input(X, k, message):
    with pytest.raises(ValueError, match=message):
        dimfold.svd(X, k)


def tridiagonal(diagonal, off_diagonal):
    return np.diag(diagonal) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)


# Each is hard for a solver that finds every vector from its value alone.
CLOSE_VALUES = {
    "wilkinson": lambda n: tridiagonal(np.abs(np.arange(n) - n // 2) + 2.0, np.ones(n - 1)),
    "second_difference": lambda n: tridiagonal(np.full(n, 2.0), np.ones(n - 1)),
    "diagonal": lambda n: np.diag(np.random.default_rng(0).permutation(n) + 0.0),
    "graded": lambda n: np.diag(0.5 ** np.arange(n)),
    "blocks": lambda n: np.kron(np.eye(n // 3), symmetric([3, 2, 1])),
    **{
        f"gap_{gap:g}": lambda n, gap=gap: symmetric(1 + gap * np.arange(n))
        for gap in (1e-15, 1e-13, 1e-11, 1e-9, 1e-6)
    },
}


@pytest.mark.kernels
@pytest.mark.parametrize("name", CLOSE_VALUES)
@pytest.mark.parametrize(("n", "k"), [(9, 4), (21, 21), (63, 30), (144, 9), (201, 90), (201, 201)])
def test_dense_eigensolver_on_close_values(name, n, k):
    A = CLOSE_VALUES[name](n)
    model = dimfold.PCA(k).fit_covariance(A)
    V, values = model.components_, model.explained_variance_
    exact, tol = np.linalg.eigvalsh(A)[::-1], rounding("float64", n)
    assert_close(values, exact[:k], tol)
    assert_orthonormal(V, tol)
    assert np.linalg.norm(V @ A - values[:, None] * V, axis=1).max() <= tol * exact[0]
