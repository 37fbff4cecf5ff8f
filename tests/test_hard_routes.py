"""The right values on hard inputs, for every route to principal components and every method."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import dimfold
import reference
from dimfold import PCA
from helpers import (
    ACCURACY,
    assert_accurate,
    assert_close,
    decaying,
    noise,
    rounding,
    with_spectrum,
)


def streamed(model, X):
    for batch in np.split(X, [0, 1, 3, 3, len(X) // 2]):
        model.partial_fit(batch)
    return model


# With ten spare directions, the approximate routes are exact on these few columns.
ROUTES = {
    "incremental": lambda k, X, **more: dimfold.IncrementalPCA(k, **more).fit(X),
    "stream": lambda k, X, **more: streamed(PCA(k, **more), X),
    "accumulator": lambda k, X, **more: PCA(k, **more).fit_covariance(
        dimfold.Covariance().update(X)
    ),
    "sparse": lambda k, X, **more: PCA(k, **more).fit(sp.csr_array(X)),
    "randomized": lambda k, X, **more: PCA(k, svd_solver="randomized", random_state=0, **more).fit(
        X
    ),
    "oja": lambda k, X, **more: PCA(k, svd_solver="oja", random_state=0, **more).fit(X),
    "oja_stream": lambda k, X, **more: streamed(
        PCA(k, svd_solver="oja", random_state=0, **more), X
    ),
    "truncated_svd": lambda k, X: dimfold.TruncatedSVD(k).fit(X),
}

HARD = {
    "large_mean": lambda: decaying(2000, 6, mean=1e4),
    "time_stamp": lambda: np.c_[1.7e9 + 60.0 * np.arange(2000), noise(2000, 5)],
    "sorted_classes": lambda: noise(2000, 6) + np.repeat(1000 * noise(4, 6, seed=1), 500, axis=0),
    "huge_first_row": lambda: np.r_[1e7 * noise(1, 6), noise(2000, 6, seed=1)],
    "tiny": lambda: 1e-25 * decaying(200, 6),
    "huge": lambda: 1e25 * decaying(200, 6),
    "repeated_columns": lambda: np.tile(noise(90, 2), 3),
    "constant_columns": lambda: np.c_[noise(90, 2), np.full((90, 4), 0.1)],
    "one_hot": lambda: np.eye(4)[np.arange(90) % 7 % 4],
    "equal_values": lambda: with_spectrum(90, 6, [2, 2, 2 - 1e-9, 1, 1, 1]),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", HARD)
def test_every_route_is_accurate(route, kind, dtype):
    X = HARD[kind]().astype(dtype)
    model = ROUTES[route](4, X)
    assert_accurate(model, X, squared=True)
    assert model.explained_variance_ratio_.min() >= 0
    assert model.explained_variance_ratio_.sum() <= 1 + rounding(dtype)


@pytest.mark.parametrize("route", ROUTES)
def test_single_column_and_constant_data(route, dtype):
    model = ROUTES[route](1, noise(40, 1, dtype=dtype))
    assert_close(model.explained_variance_ratio_, [1], rounding(dtype, 40))
    assert not ROUTES[route](2, np.full((40, 3), 0.1, dtype)).explained_variance_ratio_.any()


@pytest.mark.parametrize("route", ROUTES)
def test_tied_entries_give_the_sign_to_the_first(route, dtype):
    column = noise(80, 1, dtype=dtype)
    model = ROUTES[route](1, np.c_[-column, column, column / 2])
    assert_close(model.components_, [[2 / 3, -2 / 3, -1 / 3]], ACCURACY[dtype].orthonormal)


@pytest.mark.parametrize("route", ["incremental", "stream", "accumulator", "sparse"])
def test_mixed_units_whiten_and_come_back(route, dtype):
    X = (noise(500, 6) * np.logspace(-3, 3, 6)).astype(dtype)
    model = ROUTES[route](6, X, whiten=True)
    Z, tol = model.transform(X), 20 * ACCURACY[dtype].relative
    assert_close(Z.var(axis=0, ddof=1, dtype=np.float64), np.ones(6), tol)
    assert_close(model.inverse_transform(Z) / X.std(axis=0), X / X.std(axis=0), tol)


@pytest.mark.parametrize("route", ["stream", "accumulator", "sparse"])
@pytest.mark.parametrize(("fraction", "k"), [(0.5, 1), (0.75, 2), (0.999999, 4)])
def test_fraction_that_is_met_exactly(route, fraction, k, dtype):
    X = with_spectrum(90, 6, np.sqrt([4, 2, 1, 1]), dtype=dtype)
    assert ROUTES[route](fraction, X).n_components_ == k


@pytest.mark.parametrize("kind", [dimfold.TruncatedSVD, dimfold.IncrementalPCA])
def test_too_many_components(kind):
    with pytest.raises(ValueError, match=r"n_samples=5.*n_features=9.*7"):
        kind(7).fit(noise(5, 9))


def test_ten_million_rows_do_not_drift():
    block = noise(10_000, 2, dtype="float32") + np.float32(300)
    X, exact = np.tile(block, (1000, 1)), reference.pca(block, ddof=0)
    for model in dimfold.IncrementalPCA(2).fit(X), streamed(PCA(), X):
        assert_close(model.mean_, exact.mean_, np.finfo(np.float32).eps)
        assert_close(model.total_variance_, exact.total_variance_, rounding("float32", 10))
    variances = dimfold.TruncatedSVD(2).fit(X).explained_variance_
    assert_close(variances.sum(), exact.total_variance_, 1e-4)
    means = [
        dimfold.Covariance().update(X).mean,
        dimfold.FastICA(1, random_state=0).fit(X).mean_,
        dimfold.CCA(1).fit(X, X[:, 0]).x_mean_,
    ]
    assert_close(means, [exact.mean_] * 3, np.finfo(np.float32).eps)


def test_fit_and_transform_of_more_than_two_billion_elements():
    period, d = 257, 256
    n = period * (2**31 // d // period + 1)
    signal = np.random.default_rng(0).integers(0, 256, period, dtype=np.uint8)
    X = sliding_window_view(np.tile(signal, n // period + 1)[: n + d - 1], d)
    model, exact = PCA(1, ddof=0).fit(X), reference.pca(X[:period], 1, ddof=0)
    assert_close(model.explained_variance_, exact.explained_variance_, 1e-7)
    Z = model.transform(X)
    assert_close(Z[-period:], Z[:period], 1e-12)


def test_more_than_two_billion_rows_seen():
    moments = dimfold.Covariance().update(decaying(256, 3))
    for _ in range(24):
        moments.merge(moments)
    model = PCA(ddof=0).fit_covariance(moments)
    assert model.n_samples_ == 2**32
    assert_close(
        model.explained_variance_, PCA(ddof=0).fit(decaying(256, 3)).explained_variance_, 1e-12
    )


def mixed_sources(n):
    return np.random.default_rng(0).laplace(size=(n, 3)) @ noise(3, 3)


UNIQUE_ANSWERS = {
    "scaled": lambda X: PCA(3, scale=True).fit_transform(X),
    "kernel": lambda X: dimfold.KernelPCA(3, kernel="rbf", gamma=0.1).fit_transform(X),
    "ica": lambda X: dimfold.FastICA(3, random_state=0, tol=1e-9).fit_transform(X),
    "cca": lambda X: dimfold.CCA(1).fit(X[:, :2], X[:, 2]).transform(X[:, :2]),
}


@pytest.mark.parametrize("method", UNIQUE_ANSWERS)
@pytest.mark.parametrize("kind", ["large_mean", "time_stamp", "sorted_classes", "huge_first_row"])
def test_neither_the_mean_nor_the_order_of_rows_matters(method, kind):
    X = mixed_sources(400)
    if kind == "time_stamp":
        X[:, 0] = 1e5 + np.arange(400) / 64
    elif kind == "sorted_classes":
        X += np.repeat(5 * noise(4, 3), 100, axis=0)
    elif kind == "huge_first_row":
        X[0] *= 1e4
    X = (X + 1e4 * (kind == "large_mean")).astype(np.float32)
    order = np.random.default_rng(1).permutation(400)
    shuffled = X[order].astype(np.float64)
    expected = UNIQUE_ANSWERS[method](shuffled - shuffled.mean(axis=0))
    assert_close(UNIQUE_ANSWERS[method](X)[order], expected, 1e-3)


@pytest.mark.parametrize("name", ["GaussianRandomProjection", "SparseRandomProjection"])
@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_projections_scale_with_the_data(name, scale):
    X = decaying(50, 30, "float32")
    model = getattr(dimfold, name)(5, random_state=0).fit(X)
    assert_close(model.transform(X * np.float32(scale)) / scale, model.transform(X), 1e-5)


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_shares_do_not_depend_on_the_scale(scale, tmp_path):
    X = decaying(60, 5)
    dimfold.TruncatedSVD(2).fit(X * scale).save(tmp_path / "model")
    shares = dimfold.load(tmp_path / "model").explained_variance_ratio_
    assert_close(shares, dimfold.TruncatedSVD(2).fit(X).explained_variance_ratio_, 1e-7)
    x, y = X[:, :3], X[:, 3:]
    score = dimfold.CCA(1).fit(x, y * scale).score(x, y * scale)
    assert_close(score, dimfold.CCA(1).fit(x, y).score(x, y), 1e-7)


def test_later_parameters_do_not_change_a_fit():
    X = decaying(60, 5)
    assert PCA(2).partial_fit(X).set_params(n_components=4).n_components_ == 2
    model = dimfold.KernelPCA(2, fit_inverse_transform=True).fit(X)
    before = model.dual_coef_
    assert_array_equal(model.set_params(alpha=10).dual_coef_, before)


def test_a_stream_that_cannot_be_solved_takes_new_parameters():
    assert PCA("mle").partial_fit(noise(4, 6)).set_params(n_components=2).n_components_ == 2


@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize("power", [7, 8, 8.5, 9, 9.5, 10, 11, 12])
def test_flat_tail_far_below_the_top(solver, power):
    X = with_spectrum(200, 200, np.where(np.arange(199) < 9, 1, 10.0**-power))
    model = PCA(13, svd_solver=solver).fit(X)
    assert_accurate(model, X, squared=False)
    assert model.n_iter_ < 100


def test_cosine_of_subnormal_rows():
    X = noise(50, 7)
    model = dimfold.KernelPCA(2, kernel="cosine").fit(X)
    assert_close(model.transform(X * 1e-310), model.transform(X), 1e-10)
