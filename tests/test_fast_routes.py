"""Inputs large enough to reach the rounded, whole-number, row-parallel and Krylov routes."""

import functools

import numpy as np
import pytest

import dimfold
import reference
from dimfold import PCA
from helpers import EXACT_SOLVERS, assert_accurate, assert_close, noise, rounding, with_spectrum

N, D = 2309, 139  # a multiple of no tile or block size
INDEX = np.arange(1.0, D + 1)


def uniform(seed=0):
    return np.random.default_rng(seed).random((N, D))


def with_outliers(rows, columns, size):
    X = noise(N, D) / INDEX
    X[rows, columns] *= size
    return X


# Rounding to 16 bits is harmless when its errors are independent and small beside every kept
# component. Each of these breaks one of the two conditions.
DATA = {
    "flat": lambda: noise(N, D),
    "gentle": lambda: with_spectrum(N, D, INDEX**-0.5),
    "steep": lambda: with_spectrum(N, D, INDEX**-1.5),
    "geometric": lambda: with_spectrum(N, D, 0.3**INDEX),
    "one_dominant": lambda: with_spectrum(N, D, [1e4, *1 / INDEX[1:]]),
    "low_rank": lambda: with_spectrum(N, D, 1 / INDEX[:7]),
    "prewhitened": lambda: with_spectrum(N, D, np.ones(D)),
    "repeated_columns": lambda: np.tile(noise(N, 10), 14)[:, :D],
    "constant_columns": lambda: np.where(INDEX % 3 == 0, 0.1, noise(N, D)),
    "binary": lambda: uniform() < 0.5 / INDEX**0.5,
    "signs": lambda: np.sign(with_spectrum(N, D, 1 / INDEX)),
    "one_hot": lambda: np.eye(D)[(D * uniform()[:, 0] ** 2).astype(int)],
    "periodic": lambda: np.sin(2 * np.pi * np.outer(np.arange(N), INDEX) / 64 + INDEX) / INDEX,
    "tiled": lambda: np.resize(noise(32, D) / INDEX, (N, D)),
    "tiled_blocks": lambda: np.resize(noise(256, D) / INDEX, (N, D)),
    "mixed_units": lambda: with_spectrum(N, D, INDEX**-0.5) * np.logspace(-3, 3, D),
    "outlier_row": lambda: with_outliers(0, slice(None), 1e5),
    "outlier_cells": lambda: with_outliers(np.arange(D) * 16, np.arange(D), 1e3),
    "large_mean": lambda: with_spectrum(N, D, 3 / INDEX, mean=1e4),
    "drift": lambda: noise(N, D) + np.outer(np.arange(N), 1 / INDEX),
    "tiny": lambda: 1e-25 * with_spectrum(N, D, 1 / INDEX),
    "huge": lambda: 1e25 * with_spectrum(N, D, 1 / INDEX),
}


@functools.cache
def data(name):
    return DATA[name]()


@pytest.mark.kernels
@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize(("precision", "k"), [("float32", 12), ("float32", D), ("float64", 12)])
def test_reduced_precision_keeps_the_accuracy(name, precision, k):
    X = data(name).astype(precision)
    assert_accurate(PCA(k).fit(X), X)


@pytest.mark.parametrize("name", ["gentle", "steep", "low_rank", "tiled", "large_mean"])
@pytest.mark.parametrize("solver", ["power", "covariance_eigh"])
def test_named_solvers_on_large_fortran_input(name, solver, dtype):
    X = np.asfortranarray(data(name), dtype)
    assert_accurate(PCA(12, svd_solver=solver).fit(X), X)


@pytest.mark.parametrize("name", ["gentle", "steep", "low_rank", "tiled", "mixed_units"])
@pytest.mark.parametrize("k", [12, None])
def test_wide_input(name, k, dtype):
    X = np.ascontiguousarray(data(name).T, dtype)
    assert_accurate(PCA(k).fit(X), X)


def test_many_row_blocks(dtype):
    X = (noise(30_011, 131) / INDEX[:131] + 5).astype(dtype)
    assert_accurate(PCA(10).fit(X), X)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["uint8", "int8", "bool"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("k", [12, None])
def test_8_bit_input_has_float64_accuracy(kind, order, k):
    X = np.random.default_rng(0).integers(0, 256, (N, D), dtype=np.uint8)
    X[:, 0], X[:, 1], X[:, 2], X[:, 3] = 255, 128, 0, X[:, 4]
    X = np.asarray(X > 200 if kind == "bool" else X.view(kind), order=order)
    assert_accurate(PCA(k).fit(X), X)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_8_bit_sums_do_not_overflow(kind):
    limits = np.iinfo(kind)
    rare = np.random.default_rng(0).random((200_003, 5)) < [0.001, 0.01, 0.5, 0.99, 0.999]
    X = np.where(rare, limits.min, limits.max).astype(kind)
    assert_accurate(PCA().fit(X), X)


@pytest.mark.kernels
@pytest.mark.parametrize("d", [1, 3, 23])
def test_narrow_input_split_by_rows(d, dtype):
    X = (noise(100_003, d) / INDEX[:d] + 100).astype(dtype)
    model = PCA(min(d, 5)).fit(X)
    assert_accurate(model, X)
    assert_close(model.mean_, X.mean(axis=0, dtype=np.float64), rounding(dtype, 1000))


@pytest.mark.parametrize("power", [1.0, 0.05], ids=["decaying", "nearly_flat"])
def test_few_components_of_a_large_square_matrix(power):
    deviations = np.arange(1.0, 301) ** -power
    X = with_spectrum(3000, 2500, deviations, mean=0.01)
    # The spectrum is known by construction, which saves an SVD of this size.
    exact, centred = deviations[:5] * np.sqrt(2999), X - 0.01
    for precision, relative, residual in [("float32", 1e-4, 1e-4), ("float64", 1e-7, 1e-8)]:
        model = PCA(5).fit(X.astype(precision))
        assert model.solver_ in EXACT_SOLVERS
        np.testing.assert_allclose(model.singular_values_, exact, rtol=relative)
        V = model.components_.T.astype(np.float64)
        errors = centred.T @ (centred @ V) - V * exact**2
        assert np.linalg.norm(errors, axis=0).max() <= residual * exact[0] ** 2


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(407, 33), (211, 197), (101, 403)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("mean", [0, 1e4])
def test_passes_over_rows_in_place(shape, order, mean, dtype):
    X = np.asarray(with_spectrum(*shape, 1 / INDEX[:30], mean=mean), dtype, order=order)
    assert_accurate(PCA(3, svd_solver="krylov").fit(X), X)
    assert_accurate(PCA(3, svd_solver="power", center=False).fit(X[1:, 1:]), X[1:, 1:])


@pytest.mark.parametrize("power", [0, 0.5, 1.5])
@pytest.mark.parametrize("n", [500, 800, 1500, 3000, 5000, 12_000])
def test_every_length_of_rounded_block(n, power):
    X = with_spectrum(n, D, INDEX**-power, mean=1, dtype="float32")
    X += X.std() / 1000 * noise(n, D, dtype="float32", seed=1)
    for k in 40, D:
        assert_accurate(PCA(k).fit(X), X)


@pytest.mark.parametrize("shape", [(400, 3000), (3000, 400), (700, 600)])
def test_float32_that_overflows_when_it_is_centred(shape):
    X = np.where(noise(*shape) > -1, 2e38, -2e38).astype("float32")
    V = PCA(2).fit(X).components_
    expected = PCA(2).fit(X / np.float64(2**127)).components_
    assert np.all(np.abs(np.sum(V * expected, axis=1)) > 0.999)


@pytest.mark.parametrize("power", [1.8, 2, 2.2, 2.5, 3])
def test_values_near_the_rounding_of_the_gram_matrix(power):
    X = with_spectrum(N, D, INDEX**-power, mean=1)
    assert_accurate(PCA().fit(X), X)


@pytest.mark.parametrize("small", [1e-3, 1e-4, 3e-5, 1e-5, 1e-6])
def test_copies_of_columns_do_not_average_their_rounding(small):
    X = np.repeat(noise(N, 2) @ [[1, 1], [0, small]], 70, axis=1) * 2.0 ** (np.arange(140) % 2)
    assert_accurate(PCA(2).fit(X), X)


@pytest.mark.parametrize("seed", range(12))
def test_near_copies_of_columns_do_not_either(seed):
    x, y = np.sign(noise(2, 256, seed=seed))
    X = np.repeat(np.c_[1.1 * x, 1.1 * x + 1e-4 * y], 32, axis=1)
    X[-2:] += np.outer([1, -1], 1e-7 * np.arange(64) / 64)
    assert_accurate(PCA(2).fit(X), X)


def test_long_components_of_few_values_have_unit_length():
    X = np.repeat(np.random.default_rng(0).normal(size=(3, 10)), 40_000, axis=1)
    lengths = np.sum(PCA(2).fit(X).components_ ** 2, axis=1)  # NumPy sums in pairs
    assert_close(lengths, np.ones(2), 1e-12)


@pytest.mark.parametrize("shape", [(90, 90), (90, 300)])
def test_the_direction_that_centring_empties(shape, dtype):
    X = noise(*shape, dtype=dtype)
    model = PCA().fit(X)
    assert_accurate(model, X)
    assert model.singular_values_[-1] == PCA(89).fit(X).reconstruction_error(X).max().round(6) == 0


def test_krylov_on_a_flat_spectrum(dtype):
    X = noise(1100, 901, dtype=dtype)
    assert_accurate(PCA(5, svd_solver="krylov").fit(X), X)


@pytest.mark.parametrize("k", [12, 100])
def test_variance_left_out_survives_rounding(k):
    X = data("steep").astype("float32")
    exact = np.linalg.eigvalsh(np.cov(X.T, dtype=np.float64))[:-k].mean()
    assert PCA(k).fit(X).noise_variance_ == pytest.approx(exact, rel=2e-3)


def whole_numbers(dtype, top=256):
    return np.random.default_rng(0).integers(-top, top, (2600, 61)).astype(dtype)


def assert_covariance_is_exact(X):
    # One float64 row makes the result float64, which shows every digit.
    actual = dimfold.Covariance().update(X).update(np.zeros((1, 61))).matrix()
    expected = reference.covariance(np.r_[X, np.zeros((1, 61))])
    units = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_close(actual / units, expected / units, rounding("float64", 2600))


@pytest.mark.kernels
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", ["float16", "float32", "float64", "int16", "int64"])
@pytest.mark.parametrize("top", [2, 1023, 2047])
def test_whole_numbers_are_summed_exactly(kind, order, top):
    assert_covariance_is_exact(np.asarray(whole_numbers(kind, top), order=order))


@pytest.mark.kernels
@pytest.mark.parametrize("rows", [1, 512, 2599, slice(1, 150)], ids=str)
@pytest.mark.parametrize("value", [0.5, 1e-25, 2047, 2048, -2048, 40_000, 2.0**40])
def test_other_numbers_among_whole_ones(value, rows, dtype):
    X = whole_numbers(dtype)
    X[:, 7] = X[:, 60] = 0
    X[rows, 7] = X[rows, 8] = X[rows, 60] = value
    assert_covariance_is_exact(X)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_gap_among_whole_numbers_is_named(value, dtype):
    X = whole_numbers(dtype)
    X[1001, 5] = value
    with pytest.raises(ValueError, match="row 1001, column 5"):
        dimfold.PCA(2).fit(X)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["uint8", "int8"])
@pytest.mark.parametrize("n", [513, 514, 515, 2600])
def test_extreme_bytes_are_summed_exactly(kind, n):
    X = whole_numbers("int64")[:n].astype(kind)
    X[1:, 0], X[1:, 1] = np.iinfo(kind).min, np.iinfo(kind).max
    assert_covariance_is_exact(X)


@pytest.mark.kernels
@pytest.mark.parametrize("value", [0, 255, 256, -1, 383, 254.5, 1e-25])
def test_other_numbers_among_bytes(value, dtype):
    X = whole_numbers("uint8").astype(dtype)
    X[1001, 7] = X[2599, 60] = value
    assert_covariance_is_exact(X)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "kinds", [("uint8", "int8"), ("int8", "uint8"), ("int8", "float64")], ids=str
)
def test_two_views_of_different_bytes(kinds):
    X = whole_numbers("uint8")
    x, y = (
        X[:, :40].astype(kinds[0]),
        np.roll(X[:, :40] // 2 + X[:, 21:] // 2, 1, 1).astype(kinds[1]),
    )
    expected = dimfold.CCA(2).fit(x + 0.5, y + 0.5).correlations_
    assert_close(dimfold.CCA(2).fit(x, y).correlations_, expected, 1e-10)


@pytest.mark.kernels
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("k", [5, 70])
@pytest.mark.parametrize(
    ("kind", "base", "stray"),
    [
        ("uint8", 0, 1),
        ("int8", -100, 1),
        ("int64", 500, 1),
        ("float32", 0, 1),
        ("float64", 9, 0.5),
        ("int32", 0, 10**9),
    ],
)
def test_wide_whole_numbers(kind, base, stray, k, order):
    X = np.asarray(
        base + np.random.default_rng(0).binomial(2, uniform()[:, 0], (70, N)), kind, order
    )
    X[33, 1] = stray  # where no sample looks
    assert_accurate(PCA(k, svd_solver="auto" if k > 5 else "gram_eigh").fit(X), X)
    plain = dimfold.TruncatedSVD(5, algorithm="gram_eigh").fit(X).singular_values_
    assert_close(plain, np.linalg.svd(X.astype(float), compute_uv=False)[:5], 1e-5)


# The dense eigensolver turns to float32 once what is left of the matrix is level enough.
RANKS = np.arange(1.0, 401)
LEVEL_RESTS = {
    "level": 2 - RANKS / 400,
    "giants_first": np.where(RANKS < 30, 1e4 / RANKS, 2 - RANKS / 400),
    "cliff_before_k": np.where(RANKS < 70, 2 - RANKS / 400, 1e-4 / RANKS**0.1),
    "cliff_after_k": np.where(RANKS < 120, 2 - RANKS / 400, 1e-4),
    "clusters": 2 - RANKS // 16 / 25,
    "gentle": RANKS**-0.5,
}


@pytest.mark.kernels
@pytest.mark.parametrize("name", LEVEL_RESTS)
@pytest.mark.parametrize("shape", [(450, 400), (401, 450)])
def test_reduction_that_ends_in_float32(name, shape):
    X = with_spectrum(*shape, LEVEL_RESTS[name]).astype("float32")
    assert_accurate(PCA(90).fit(X), X)


@pytest.mark.parametrize("k", [3, 9, 60])
@pytest.mark.parametrize(("power", "mean"), [(0.2, 0), (0.5, 1e3), (1.5, 1)])
def test_passes_over_more_than_the_cache_holds(k, power, mean):
    X = with_spectrum(2501, 1237, np.arange(1.0, 201) ** -power, mean=mean).astype("float32")
    assert_accurate(PCA(k, svd_solver="krylov").fit(X), X)


def test_equal_entries_whose_float32_errors_add_up():
    d = 1300
    half = np.eye(d) + (np.sqrt(1 + 0.025 * d) - 1) / d  # every pair of columns correlates alike
    model = PCA(d // 4).fit(np.vstack([half, -half]).astype("float32"))
    assert_close(model.singular_values_[1:], np.full(d // 4 - 1, np.sqrt(2)), 1e-5)
