"""The affine map that all linear models share."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import reference
from dimfold import PCA
from helpers import SOLVERS, assert_close, decaying, every_model, noise, rounding


@pytest.mark.kernels
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    ("d", "k"), [(1, 1), (7, 3), (16, 16), (33, 17), (48, 8), (97, 49), (531, 70)]
)
def test_products_match_numpy_at_every_batch_size(d, k, whiten, dtype):
    model = PCA(k, whiten=whiten).fit(noise(150, d, dtype=dtype) + 1)
    V, mean = model.components_.astype(np.float64), model.mean_.astype(np.float64)
    spread = np.sqrt(model.explained_variance_.astype(np.float64)) if whiten else 1
    for n in [1, 2, 3, 5, 8, 13, 49, 257, 1031]:
        X, Z = noise(n, d, dtype=dtype, seed=n), noise(n, k, dtype=dtype, seed=n)
        tol = rounding(dtype, d + k)
        assert_close(model.transform(X), (X - mean) @ V.T / spread, tol)
        assert_close(model.inverse_transform(Z), (Z * spread) @ V + mean, tol)
        kept = (X - mean) @ V.T @ V + mean
        assert_close(model.reconstruct(X), kept, tol)
        errors = model.reconstruction_error(X) - np.sum((X - kept) ** 2, axis=1)
        assert np.abs(errors).max() <= tol * np.sum((X - mean) ** 2, axis=1).max()


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["float32", "float64", "float16", "uint8", "int64"])
@pytest.mark.parametrize(("d", "k"), [(3, 1), (7, 3), (19, 19), (45, 7), (131, 2), (300, 17)])
@pytest.mark.parametrize("mean", [0, 200])
def test_narrow_maps_in_every_layout(kind, d, k, mean):
    X = (mean + 8 * np.abs(noise(4099, d))).astype(kind)
    model = PCA(k).fit(X)
    centred = reference.centre(X)[0]
    expected = centred @ model.components_.T.astype(np.float64)
    errors = np.sum((centred - expected @ model.components_) ** 2, axis=1)
    tol = rounding(model.components_.dtype.name, 30 * d)
    for laid_out in X, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], np.c_[X, X][:, :d]:
        assert_close(model.transform(laid_out), expected, tol)
        apart = np.abs(model.reconstruction_error(laid_out) - errors)
        assert apart.max() <= tol * np.sum(centred**2, axis=1).max()
    backwards = X[::-1, ::-1].copy()[::-1, ::-1]
    assert_close(model.transform(backwards), expected, tol)


@pytest.mark.kernels
@pytest.mark.parametrize("mean", [0, 1e4])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("d", "k"), [(1, 1), (3, 3), (4, 1), (7, 4), (12, 2), (30, 2)])
def test_many_short_rows(d, k, order, mean, dtype):
    X = np.asarray(noise(9013, d) + mean, dtype, order)
    model = PCA(k).fit(X)
    V, centre = model.components_.astype(np.float64), model.mean_.astype(np.float64)
    Z = model.transform(X)
    assert_close(Z, (X - centre) @ V.T, rounding(dtype, d) * (1 + mean / 100))
    assert_close(model.inverse_transform(Z), Z @ V + centre, rounding(dtype, d))
    for row in 4321, 9012:
        bad = X.copy(order)
        bad[row, -1] = np.nan
        with pytest.raises(ValueError, match=f"NaN in row {row}, column {d - 1};"):
            model.transform(bad)


def test_small_reconstruction_errors_do_not_cancel():
    X = (decaying(rank=3) + 1e-3 * noise(200, 20, seed=7)).astype(np.float32)
    model = PCA(3).fit(X)
    centred, V = X - X.mean(axis=0, dtype=np.float64), model.components_.astype(np.float64)
    expected = np.linalg.norm(centred - centred @ V.T @ V, axis=1)
    error = np.abs(np.sqrt(model.reconstruction_error(X)) - expected)
    assert error.max() <= rounding("float32") * np.linalg.norm(X, axis=1).max()


@every_model
def test_fit_transform_equals_fit_then_transform(make, dtype):
    X = decaying(dtype=dtype)
    assert_array_equal(make().fit_transform(X), make().fit(X).transform(X))


@pytest.mark.parametrize("solver", SOLVERS)
def test_fit_transform_with_every_solver(solver):
    X, model = decaying(600, 40), PCA(3, svd_solver=solver, whiten=True, random_state=0)
    assert_array_equal(model.fit_transform(X), model.fit(X).transform(X))


@every_model
def test_one_vector_in_gives_one_vector_out(make, dtype):
    X, tol = decaying(dtype=dtype), rounding(dtype, 20)
    model = make().fit(X)
    Z = model.transform(X)
    assert model.transform(X[3]).dtype == dtype
    assert_close(model.transform(X[3]), Z[3], tol)
    assert_close(model.transform(X[3].tolist()), Z[3], tol)
    assert_close(model.inverse_transform(Z[3]), model.inverse_transform(Z)[3], tol)


@every_model
def test_results_are_fresh_writable_arrays(make):
    X = decaying()
    model = make().fit(X)
    first, second = model.transform(X[0]), model.transform(X[1])
    assert first.flags.writeable
    assert not np.shares_memory(first, second)
