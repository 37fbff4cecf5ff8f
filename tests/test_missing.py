"""missing="impute"."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dimfold
import reference
from dimfold import PCA
from helpers import (
    ACCURACY,
    assert_accurate,
    assert_close,
    assert_orthonormal,
    decaying,
    noise,
    rounding,
)


def with_gaps(X, share=0.15):
    return np.where(np.random.default_rng(5).random(X.shape) < share, np.nan, X)


def imputing(k=3, **options):
    return PCA(k, missing="impute", **options)


@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"scale": True}], ids=str)
def test_low_rank_data_is_recovered(options, dtype):
    X = decaying(300, 30, dtype, rank=3, mean=5)
    gappy = with_gaps(X)
    model = imputing(**options).fit(gappy)
    filled = model.reconstruct(gappy)
    assert filled.dtype == model.components_.dtype == dtype
    assert_orthonormal(model.components_, ACCURACY[dtype].orthonormal)
    assert_close(filled - 5, X - 5, 1e-2)  # filling with column means is off by about 1
    assert_array_equal(gappy, with_gaps(X))


def test_fit_around_gaps_is_close_to_the_complete_fit():
    X = decaying(1000, 30)
    model, exact = imputing().fit(with_gaps(X, 0.05)), reference.pca(X, 3)
    assert np.all(np.sum(model.components_ * exact.components_, axis=1) ** 2 > 0.99)
    assert_close(model.explained_variance_, exact.explained_variance_, 0.02)


def test_complete_data_gives_the_ordinary_fit(dtype):
    X = decaying(dtype=dtype)
    assert_accurate(imputing().fit(X), X)


def expected_rows(model, gappy):
    """The conditional mean of the Gaussian with the model's covariance."""
    C, mean = model.get_covariance().astype(np.float64), model.mean_.astype(np.float64)
    rows = gappy - mean
    for x in rows:
        gap = np.isnan(x)
        x[gap] = C[gap][:, ~gap] @ np.linalg.solve(C[~gap][:, ~gap], x[~gap])
    return rows + mean


@pytest.mark.parametrize("options", [{}, {"whiten": True}, {"scale": True}], ids=str)
def test_gaps_get_their_expected_values(options, dtype):
    X = decaying(60, 20, dtype)
    model, gappy = imputing(**options).fit(X), with_gaps(X)
    gappy[0], gappy[1, 1:] = np.nan, np.nan  # fewer entries than components
    rows, tol = expected_rows(model, gappy), rounding(dtype, 400)
    assert_close(model.transform(gappy), model.transform(rows), tol)
    assert_close(model.reconstruct(gappy), model.reconstruct(rows), tol)
    assert_close(model.transform(gappy[1]), model.transform(rows[1]), tol)


def test_too_many_components_do_not_amplify_noise():
    X = noise(500, 3) @ noise(3, 10, seed=1) + 0.3 * noise(500, 10, seed=2)
    gappy = with_gaps(X, 0.3)
    errors = (imputing(6).fit(gappy).reconstruct(gappy) - X)[np.isnan(gappy)]
    assert errors.std() < 0.5 * X.std()


@pytest.mark.parametrize("scale", [2.0**-660, 2.0**660])
def test_scale_does_not_change_the_steps(scale):
    gappy = with_gaps(decaying())
    plain, scaled = imputing().fit(gappy), imputing().fit(gappy * scale)
    assert scaled.n_iter_ == plain.n_iter_
    assert_close(scaled.components_, plain.components_, 1e-9)


def test_fit_transform_and_saved_model_agree(tmp_path):
    gappy, model = with_gaps(decaying(rank=3)), imputing()
    Z = model.fit_transform(gappy)
    model.save(tmp_path / "model.npz")
    assert_array_equal(dimfold.load(tmp_path / "model.npz").transform(gappy), Z)


def test_stopping_short_warns():
    with pytest.warns(dimfold.ConvergenceWarning):
        imputing(max_iter=1).fit(with_gaps(decaying(), 0.4))


@pytest.mark.parametrize("k", [None, 0.9, "mle"])
def test_component_count_must_be_an_integer(k):
    with pytest.raises(ValueError, match="n_components"):
        imputing(k).fit(with_gaps(decaying()))


def test_infinity_is_still_refused():
    X = with_gaps(decaying())
    X[3, 3] = np.inf
    for method in imputing().fit, imputing().fit(decaying()).transform:
        with pytest.raises(ValueError, match=r"(?i)inf"):
            method(X)


def test_column_without_any_value_is_named():
    X = decaying()
    X[:, 13] = np.nan
    with pytest.raises(ValueError, match="13"):
        imputing().fit(X)
