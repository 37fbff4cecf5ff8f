"""The likelihood, the model covariance, T² and ZCA whitening."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import decomposition
from sklearn.model_selection import GridSearchCV

import dimfold
from dimfold import PCA
from helpers import assert_close, decaying, noise, output_of, with_spectrum
from reference import reading

TOL = {"float32": 2e-4, "float64": 1e-9}
ROW_METHODS = pytest.mark.parametrize("method", ["score_samples", "hotelling_t2"])


@pytest.mark.kernels
@pytest.mark.parametrize("k", [0, 4, 17, 20])
@pytest.mark.parametrize(
    "options", [{}, {"whiten": True}, {"whiten": "zca", "scale": True}], ids=str
)
def test_the_model_is_the_reference_gaussian(k, options, dtype):
    X = decaying(dtype=dtype, mean=10_000)
    model, tol = PCA(k, **options).fit(X), TOL[dtype]
    covariance = reading.model_covariance(X, k, "scale" in options)
    expected = reading.log_density(X, X.mean(axis=0, dtype=float), covariance)
    assert_close(model.get_covariance(), covariance, tol)
    assert_close(model.get_precision(), np.linalg.inv(covariance), tol)
    assert_close(model.score_samples(X), expected, tol)
    assert model.score(X) == pytest.approx(expected.mean(), rel=tol)
    assert model.score_samples(X).dtype == model.get_covariance().dtype == dtype


@pytest.mark.parametrize("Model", [PCA, dimfold.IncrementalPCA])
@pytest.mark.parametrize("shape", [(200, 20), (20, 50)], ids=["tall", "wide"])
def test_scikit_learns_numbers(Model, shape):
    X = decaying(*shape)
    ours, theirs = Model(4).fit(X), decomposition.PCA(4, svd_solver="full").fit(X)
    assert_close(ours.score_samples(X), theirs.score_samples(X), 1e-9)
    assert_close(ours.get_covariance(), theirs.get_covariance(), 1e-9)
    assert_close(ours.get_precision(), theirs.get_precision(), 1e-9)


@pytest.mark.kernels
@pytest.mark.parametrize("size", [1e-15, 1, 1e15])
def test_covariances_of_many_columns(size, dtype):
    X = (size * noise(400, 203)).astype(dtype)
    model, expected = PCA(40).fit(X), reading.model_covariance(X, 40, False)
    assert_close(model.get_covariance(), expected, TOL[dtype])
    assert_close(model.get_precision(), np.linalg.inv(expected), TOL[dtype])
    for matrix in dimfold.covariance(X), dimfold.Covariance().update(X).matrix():
        assert_close(matrix, np.cov(X.T, dtype=np.float64), TOL[dtype])
        assert_array_equal(matrix, matrix.T)


def test_held_out_likelihood_finds_the_rank():
    X = with_spectrum(600, 15, [8, 6, 4]) + noise(600, 15, seed=5)
    assert GridSearchCV(PCA(), {"n_components": [1, 2, 3, 6, 12]}).fit(X).best_index_ == 2


@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_extreme_units_only_shift_the_likelihood(factor):
    X = decaying()
    scaled = (X * factor).astype("float32")
    model, plain = PCA(4).fit(scaled), PCA(4).fit(X)
    assert_allclose(
        model.score_samples(scaled) + 20 * np.log(factor), plain.score_samples(X), atol=2e-3
    )
    assert_close(model.hotelling_t2(scaled), plain.hotelling_t2(X), 1e-4)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("k", [5, 8])
def test_a_singular_model_has_its_density_on_its_subspace(k, scale, dtype):
    X = decaying(200, 8, rank=3)
    exact = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T), allow_singular=True)
    model = PCA(k, scale=scale).fit(X.astype(dtype))
    assert_close(model.score_samples(X.astype(dtype)), exact.logpdf(X), TOL[dtype])
    assert model.score_samples(X[0] + 0.01 * noise(8)) == -np.inf
    covariance = model.get_covariance()
    assert_close(covariance @ model.get_precision() @ covariance, covariance, TOL[dtype])


def test_constant_data():
    X = np.full((10, 3), 7.0)
    model = PCA(2).fit(X)
    assert_array_equal(model.score_samples([X[0], X[0] + 1]), [0, -np.inf])
    assert not model.hotelling_t2(X).any()
    assert not model.get_precision().any()
    assert model.outlier_limits() == pytest.approx((0, 0))


@pytest.mark.kernels
@pytest.mark.parametrize("whiten", [False, True, "zca"])
def test_t2_is_the_squared_length_of_the_whitened_scores(whiten, dtype):
    X = decaying(dtype=dtype, mean=10_000)
    expected = np.sum(reading.zca(X, 4) ** 2, axis=1)
    assert_close(PCA(4, whiten=whiten).fit(X).hotelling_t2(X), expected, TOL[dtype])


@ROW_METHODS
def test_every_container_gives_the_same_rows(method):
    import dask.array as da

    X = np.random.default_rng(0).integers(0, 4, (2100, 12)).astype(float)
    call = getattr(PCA(4).fit(X), method)
    expected = call(X)
    same = [np.asfortranarray(X), X.astype("u1"), X.astype(">f8"), X[::-1].copy()[::-1]]
    same += [pd.DataFrame(X), sparse.csr_array(X), sparse.csc_array(X), da.from_array(X, (700, 5))]
    for form in same:
        assert_close(call(form), expected, 1e-12)
    assert call(X[3]).shape == ()
    assert call(X[3]) == pytest.approx(expected[3], rel=1e-12)
    assert call(X[:0]).shape == (0,)


@ROW_METHODS
def test_bad_rows_are_refused(method):
    X = decaying(3000)
    with pytest.raises(dimfold.NotFittedError):
        getattr(PCA(), method)(X)
    call = getattr(PCA(4).fit(X), method)
    with pytest.raises(ValueError, match="19 features"):
        call(X[:, 1:])
    X[2500, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in row 2500, column 3"):
        call(X)
    assert np.isfinite(getattr(PCA(4, missing="impute").fit(X), method)(X)).all()


def test_threads_do_not_change_the_bits():
    X = noise(5000, 100, dtype="float32")
    one, three = (PCA(10, n_threads=threads).fit(X) for threads in (1, 3))
    assert_array_equal(one.score_samples(X), three.score_samples(X))
    assert one.outlier_limits() == three.outlier_limits()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "call", ["dimfold.PCA(90).fit(X[:100]).score(X)", "dimfold.varimax(X[:600].T, tol=0)"]
)
def test_ctrl_c(call):
    code = f"""
        import os, signal, threading, numpy as np, dimfold
        signal.signal(signal.SIGINT, signal.default_int_handler)
        values = np.random.default_rng(0).standard_normal(2**21, "float32")
        X = np.lib.stride_tricks.sliding_window_view(values, 8192)
        try:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            {call}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert output_of(code, timeout=20) == "interrupted"


@pytest.mark.parametrize(("d", "k"), [(20, 20), (20, 4), (300, 4), (300, 0), (20, 0)])
def test_zca(d, k, dtype, tmp_path):
    X, tol = decaying(200, d, dtype, mean=100), TOL[dtype]
    model, plain = PCA(k, whiten="zca", svd_solver="full"), PCA(k, svd_solver="full").fit(X)
    Z = model.fit_transform(X)
    assert Z.dtype == dtype
    assert len(model.get_feature_names_out()) == d
    assert_close(Z, reading.zca(X, k), tol)
    assert_close(model.transform(X[0]), Z[0], tol)
    assert_close(model.projector()(X), Z, tol)
    assert_close(model.inverse_transform(Z) - 100, plain.reconstruct(X) - 100, tol)
    assert_close(model.projector().inverse(Z) - 100, plain.reconstruct(X) - 100, tol)
    if k < d:
        assert_close(model.reconstruction_error(X), plain.reconstruction_error(X), tol)
    model.save(tmp_path / "model")
    for copy in dimfold.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.transform(X), Z)


@pytest.mark.parametrize("scale", [False, True])
def test_zca_of_columns_in_very_different_units(scale, dtype):
    X = (decaying(500, 6) * np.logspace(0, 6, 6)).astype(dtype)
    model = PCA(whiten="zca", scale=scale).fit(X)
    Z = model.transform(X)
    assert_close(np.cov(Z.T), np.eye(6), 1e-3)
    assert_close(model.inverse_transform(Z) / X.std(axis=0), X / X.std(axis=0), 1e-3)


def test_zca_gives_zero_beyond_the_rank_and_follows_a_stream():
    X = decaying(200, 8, rank=3)
    model = dimfold.IncrementalPCA(whiten="zca").partial_fit(X[:70]).partial_fit(X[70:])
    assert_close(model.transform(X), reading.zca(X, 3), 1e-6)
    assert_close(model.truncate(2).transform(X), reading.zca(X, 2), 1e-6)


def test_wide_data_needs_no_square_matrix():
    X = noise(6, 250_000, dtype="float32")
    model = PCA(2, whiten="zca").fit(X)
    assert_close(model.transform(X), reading.zca(X, 2), 1e-3)
    assert model.reconstruct(X).shape == X.shape
    assert np.isfinite(model.score(X))
