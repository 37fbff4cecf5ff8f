"""PCA's attributes, options and textbook identities."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.linalg import hadamard
from sklearn import decomposition

import reference
from dimfold import PCA
from helpers import (
    ACCURACY,
    EXACT_SOLVERS,
    SOLVERS,
    assert_accurate,
    assert_close,
    decaying,
    fitted_state,
    noise,
    orthonormal,
    rounding,
    with_spectrum,
)

TOL = ACCURACY["float64"].relative


@pytest.mark.kernels
@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("shape", [(203, 21), (21, 53)])
def test_attributes_match_the_reference(shape, ddof, dtype):
    X = decaying(*shape, dtype)
    model, expected = PCA(4, ddof=ddof).fit(X), reference.pca(X, 4, ddof=ddof)
    assert (model.n_samples_, model.n_features_in_, model.n_components_) == (*shape, 4)
    for name, value in vars(expected).items():
        assert_close(getattr(model, name), value, 10 * ACCURACY[dtype].relative)
    assert_close(model.mean_, expected.mean_, rounding(dtype))
    assert model.mean_.dtype == model.explained_variance_.dtype == dtype


def test_loadings_are_covariances_of_columns_with_unit_scores():
    X = decaying()
    model = PCA(4, whiten=True).fit(X)
    assert_close(model.loadings_, (X - X.mean(axis=0)).T @ model.transform(X) / (len(X) - 1), TOL)


@pytest.mark.parametrize("shape", [(30, 7), (7, 30), (7, 7)])
def test_default_keeps_every_component(shape, dtype):
    X = noise(*shape, dtype=dtype)
    model = PCA().fit(X)
    assert model.n_components_ == 7
    assert_accurate(model, X)
    assert_close(model.explained_variance_ratio_.sum(), 1, 2 * ACCURACY[dtype].relative)


def test_eigenvalues_are_squared_singular_values_over_n():
    X = decaying()
    s = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_close(len(X) * PCA(ddof=0).fit(X).explained_variance_, s**2, 2 * TOL)


@pytest.mark.parametrize("k", [1, 5, 19])
def test_reconstruction_error_is_the_variance_left_out(k):
    X = decaying()
    model = PCA(k, ddof=0).fit(X)
    errors = np.sum((X - model.reconstruct(X)) ** 2, axis=1)
    assert_close(model.reconstruction_error(X), errors, TOL)
    left_out = model.total_variance_ - model.explained_variance_.sum()
    expected = pytest.approx(errors.mean(), abs=2 * TOL * model.total_variance_)
    assert left_out == expected
    assert model.reconstruction_error_ == expected


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("ddof", [0, 1])
def test_scores_are_centred_and_uncorrelated(whiten, ddof, dtype):
    X = decaying(dtype=dtype)
    model = PCA(4, whiten=whiten, ddof=ddof)
    Z = model.fit_transform(X).astype(np.float64)
    expected = np.eye(4) if whiten else np.diag(model.explained_variance_)
    assert_close(np.cov(Z.T, ddof=ddof), expected, 16 * ACCURACY[dtype].residual)  # λ₁/λ₄ = 16
    assert np.abs(Z.mean(axis=0)).max() <= rounding(dtype, 20) * np.abs(Z).max()


def test_direction_of_greatest_variance_has_the_least_error():
    X = reference.centre(decaying(100, 3))[0]
    model = PCA(1, ddof=0).fit(X)
    for v in (orthonormal(3, 1, seed) for seed in range(2, 100)):
        assert np.var(X @ v) < model.explained_variance_[0]
        assert np.sum((X - X @ v @ v.T) ** 2) / len(X) > model.reconstruction_error_


@pytest.mark.parametrize("solver", EXACT_SOLVERS)
def test_without_centring(solver, dtype):
    X = decaying(dtype=dtype)
    model = PCA(3, center=False, svd_solver=solver).fit(X)
    assert_accurate(model, X)
    assert_close(model.transform(X), X @ model.components_.T, rounding(dtype, 20))


@pytest.mark.parametrize("whiten", [False, True])
def test_all_components_give_the_data_back(whiten, dtype):
    X = decaying(dtype=dtype)
    model = PCA(whiten=whiten).fit(X)
    before = fitted_state(model)
    assert_close(model.inverse_transform(model.transform(X)), X, 5 * ACCURACY[dtype].orthonormal)
    assert fitted_state(model) == before


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("fraction", "k"), [(0.3, 1), (0.85, 2), (0.96, 3)])
def test_variance_fraction(solver, fraction, k):
    X = with_spectrum(2000, 30, 0.5 ** np.arange(30))  # cumulative shares 0.75, 0.94, 0.98, ...
    model = PCA(fraction, svd_solver=solver, random_state=0).fit(X)
    assert model.n_components_ == len(model.components_) == k


@pytest.mark.parametrize("solver", EXACT_SOLVERS)
def test_variance_fraction_that_needs_many_components(solver):
    X = decaying(150, 90)
    shares = np.cumsum(reference.pca(X).explained_variance_ratio_)
    model = PCA((shares[38] + shares[39]) / 2, svd_solver=solver).fit(X)
    assert model.n_components_ == 40
    assert_accurate(model, X)


@pytest.mark.parametrize("solver", EXACT_SOLVERS)
@pytest.mark.parametrize(("fraction", "k"), [(4 / 8, 1), (5 / 8, 2), (6 / 8, 3)])
def test_variance_fraction_that_is_met_exactly(solver, fraction, k, dtype):
    X = (hadamard(16)[:, 1:6] * [2, 1, 1, 1, 1]).astype(dtype)
    assert PCA(fraction, svd_solver=solver).fit(X).n_components_ == k


@pytest.mark.parametrize("solver", EXACT_SOLVERS)
def test_variance_fraction_near_one_stops_at_the_rank(solver, dtype):
    X = decaying(300, 40, dtype, rank=6)
    assert PCA(0.999999, svd_solver=solver).fit(X).n_components_ == 6


@pytest.mark.parametrize("rank", [1, 3, 8])
def test_mle_agrees_with_scikit_learn(rank):
    X = decaying(500, 15, rank=rank) + 0.05 * noise(500, 15, seed=9)
    expected = decomposition.PCA("mle", svd_solver="full").fit(X).n_components_
    assert PCA("mle").fit(X).n_components_ == expected


@pytest.mark.parametrize("whiten", [False, True])
def test_truncate_equals_a_smaller_fit(whiten):
    X = decaying()
    model = PCA(8, whiten=whiten).fit(X)
    before = fitted_state(model)
    small, refit = model.truncate(3), PCA(3, whiten=whiten).fit(X)
    assert fitted_state(model) == before
    assert small.n_components_ == small.get_params()["n_components"] == 3
    assert_array_equal(small.components_, model.components_[:3])
    assert_close(small.transform(X), model.transform(X)[:, :3], rounding("float64", 20))
    for name in ["explained_variance_ratio_", "noise_variance_", "reconstruction_error_"]:
        assert_close(getattr(small, name), getattr(refit, name), 10 * TOL)


@pytest.mark.parametrize("k", [-1, 9])
def test_truncate_refuses_an_impossible_size(k):
    with pytest.raises(ValueError, match=str(k)):
        PCA(8).fit(decaying()).truncate(k)


@pytest.mark.parametrize("name", ["components_", "mean_", "explained_variance_"])
def test_fitted_arrays_are_read_only(name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(PCA(3).fit(decaying()), name)[0] = 0


def test_assigned_arrays_take_effect():
    X = decaying()
    model = PCA(3).fit(X)
    Z = model.transform(X)
    model.components_ = -model.components_
    assert_close(model.transform(X), -Z, rounding("float64", 20))
    model.mean_ = np.zeros(20)
    assert_close(model.transform(X), X @ model.components_.T, rounding("float64", 20))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_components", value) for value in (-1, 1.5, -0.5, "many")],
        ("svd_solver", "magic"),
        ("whiten", "bleach"),
        ("missing", "guess"),
        ("tol", -1.0),
        ("max_iter", -3),
    ],
)
def test_bad_parameter_is_named_at_fit(name, value):
    model = PCA(2).set_params(**{name: value})
    with pytest.raises(ValueError, match=name) as error:
        model.fit(decaying())
    assert str(value) in str(error.value)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(37, 11), (11, 37)])
def test_too_many_components_names_n_d_and_k(shape, solver):
    with pytest.raises(ValueError, match="23") as error:
        PCA(23, svd_solver=solver).fit(noise(*shape))
    assert "37" in str(error.value)
    assert "11" in str(error.value)
