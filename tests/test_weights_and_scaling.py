"""sample_weight and scale=True."""

import numpy as np
import pytest
import scipy.sparse as sp

import reference
from dimfold import PCA, Covariance
from helpers import ACCURACY, EXACT_SOLVERS, assert_accurate, assert_close, decaying, rounding

exact_solvers = pytest.mark.parametrize("solver", EXACT_SOLVERS)
UNITS = np.logspace(-6, 6, 20)


def counts(n):
    return np.random.default_rng(0).integers(0, 4, n)


@pytest.mark.kernels
@exact_solvers
@pytest.mark.parametrize("shape", [(203, 21), (41, 67)], ids=["tall", "wide"])
def test_integer_weights_equal_repeated_rows(solver, shape, dtype):
    X, w = decaying(*shape, dtype), counts(shape[0])
    model, repeated = PCA(4, svd_solver=solver).fit(X, sample_weight=w), np.repeat(X, w, axis=0)
    assert_accurate(model, repeated)
    exact = reference.pca(repeated, 4)
    for name in ["mean_", "explained_variance_", "total_variance_", "reconstruction_error_"]:
        assert_close(getattr(model, name), getattr(exact, name), 10 * ACCURACY[dtype].relative)


@pytest.mark.kernels
def test_weights_on_a_large_input(dtype):
    X, w = decaying(2309, 139, dtype, mean=100), counts(2309)
    assert_accurate(PCA(12).fit(X, sample_weight=w), np.repeat(X, w, axis=0))


def test_weights_on_sparse_input():
    X, w = np.maximum(decaying(mean=0), 0), counts(200)
    assert_accurate(PCA(4).fit(sp.csr_array(X), sample_weight=w), np.repeat(X, w, axis=0))


def test_weights_in_a_stream():
    X, w = decaying(), counts(200)
    w[:50] = 0  # a whole batch without weight
    model, moments, repeated = PCA(4), Covariance(), np.repeat(X, w, axis=0)
    for rows in np.split(np.arange(200), 4):
        model.partial_fit(X[rows], sample_weight=w[rows])
        moments.update(X[rows], sample_weight=w[rows])
    assert_accurate(model, repeated, squared=True)
    assert moments.count == w.sum()
    assert_close(moments.matrix(), np.cov(repeated.T), rounding("float64", 200))


@pytest.mark.parametrize("factor", [1e-9, 1.0, 1e9])
def test_fractional_weights_of_any_size(factor):
    X, w = decaying(), np.random.default_rng(0).random(200)
    model = PCA(4, ddof=0).fit(X, sample_weight=factor * w)
    expected = np.linalg.eigvalsh(reference.covariance(X, ddof=0, weights=w))[::-1][:4]
    assert_close(model.explained_variance_, expected, 2 * ACCURACY["float64"].relative)


def test_row_without_weight_has_no_influence(dtype):
    X = decaying(dtype=dtype)
    X[0] = 1e12
    assert_accurate(PCA(4).fit(X, sample_weight=np.arange(200) > 0), X[1:])


def test_fit_transform_passes_the_weights_on():
    X, w = decaying(), counts(200)
    expected = PCA(4).fit(X, sample_weight=w).transform(X)
    assert_close(PCA(4).fit_transform(X, sample_weight=w), expected, rounding("float64", 20))


@pytest.mark.parametrize(
    "w",
    [np.ones(199), np.ones((200, 2)), np.zeros(200)]
    + [np.r_[np.ones(199), last] for last in (-1, np.nan, np.inf)],
    ids=["short", "two_columns", "all_zero", "negative", "nan", "inf"],
)
def test_bad_weights_are_refused(w):
    with pytest.raises(ValueError, match="weight"):
        PCA(2).fit(decaying(), sample_weight=w)


@pytest.mark.kernels
@exact_solvers
@pytest.mark.parametrize("ddof", [0, 1])
def test_scale_gives_the_pca_of_the_correlation_matrix(solver, ddof, dtype):
    X, tol = (decaying() * UNITS).astype(dtype), ACCURACY[dtype]
    model = PCA(4, scale=True, ddof=ddof, svd_solver=solver).fit(X)
    centred = reference.centre(X)[0]
    spread = centred.std(axis=0, ddof=ddof)
    assert_close(model.scale_ / spread, np.ones(20), tol.relative)
    assert_close(model.total_variance_, 20, tol.relative)
    R, V = np.corrcoef(centred.T), model.components_.T.astype(np.float64)
    values = np.linalg.eigvalsh(R)[::-1][:4]
    assert_close(model.explained_variance_, values, 2 * tol.relative)
    assert np.linalg.norm(R @ V - V * values, axis=0).max() <= tol.residual * values[0]
    assert_close(model.transform(X), centred / model.scale_ @ V, rounding(dtype, 200))


@pytest.mark.parametrize("whiten", [False, True])
def test_inverse_restores_the_units(whiten, dtype):
    X = (decaying() * UNITS).astype(dtype)
    model = PCA(scale=True, whiten=whiten).fit(X)
    restored = model.inverse_transform(model.transform(X))
    assert_close(restored / UNITS, X / UNITS, 5 * ACCURACY[dtype].orthonormal)


@exact_solvers
@pytest.mark.parametrize("value", [0.0, 0.1, 1e6 / 3])
def test_scale_is_safe_on_constant_columns(solver, value, dtype):
    X, tol = decaying(dtype=dtype), ACCURACY[dtype].relative
    X[:, 3] = value
    model = PCA(4, scale=True, svd_solver=solver).fit(X)
    without = PCA(4, scale=True).fit(np.delete(X, 3, axis=1))
    assert model.scale_[3] == 1
    assert_close(model.total_variance_, 19, tol)
    assert_close(model.explained_variance_, without.explained_variance_, 4 * tol)
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_scale_with_weights(convert):
    X, w = np.maximum(decaying(mean=0), 0) * UNITS, counts(200)
    model = PCA(4, scale=True).fit(convert(X), sample_weight=w)
    expected = PCA(4, scale=True).fit(np.repeat(X, w, axis=0))
    assert_close(model.transform(convert(X)), expected.transform(X), 1e-6)
