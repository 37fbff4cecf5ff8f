"""How a random projection changes pairwise distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from dimfold import GaussianRandomProjection, SparseRandomProjection
from helpers import dense, noise
from reference import reading

every_projection = pytest.mark.parametrize(
    "Model", [GaussianRandomProjection, SparseRandomProjection]
)


@every_projection
@pytest.mark.parametrize(("factor", "mean"), [(1, 0), (1, 10_000), (1e-25, 0), (1e25, 0)])
def test_agrees_with_the_reference(Model, factor, mean, dtype):
    X = noise(40, 60)
    X[7], X[9] = X[3], X[4] + 1e-6 * X[5]  # an equal pair, and a close one
    X = (X * factor + mean).astype(dtype)
    model = Model(20, random_state=0).fit(X)
    ratios = model.distortion(X)
    assert ratios.dtype == dtype
    assert_allclose(ratios, reading.distortion(X, dense(model.components_)), rtol=1e-6)


@every_projection
@pytest.mark.parametrize("max_rows", [20, 1000])
def test_every_container_gives_the_same_ratios(Model, max_rows):
    import dask.array as da

    X = (noise(50, 60) > 1).astype(float)
    X[5] = X[6] = 0
    model = Model(20, random_state=0).fit(X)
    expected = model.distortion(X, max_rows=max_rows)
    forms = X.astype(bool), X.astype("u1"), np.asfortranarray(X), da.from_array(X, 17)
    for form in (*forms, sparse.csr_array(X), sparse.csc_matrix(X), sparse.coo_array(X)):
        assert_allclose(model.distortion(form, max_rows=max_rows), expected, rtol=1e-10)


def test_the_automatic_size_keeps_its_promise():
    X = noise(100, 1000)
    ratios = GaussianRandomProjection(eps=0.5, random_state=0).fit(X).distortion(X)
    assert len(ratios) == 4950
    assert np.abs(ratios - 1).max() < 0.5


def test_a_huge_table_is_sampled():
    X = np.lib.stride_tricks.sliding_window_view(noise(2**21, dtype="float32"), 2048)  # 4e9 entries
    model = GaussianRandomProjection(50, random_state=0, n_threads=1).fit(X[:2])
    ratios = model.distortion(X, max_rows=200)
    assert ratios.shape == (19_900,)
    assert ratios.std() == pytest.approx((2 / 50) ** 0.5, rel=0.15)
    assert_array_equal(model.set_params(n_threads=3).distortion(X, max_rows=200), ratios)
    assert not np.array_equal(model.distortion(X, max_rows=200, random_state=1), ratios)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((0, 4)), {}, "2 different rows"),
        (np.ones(4), {}, "2 different rows"),
        (np.ones((9, 4)), {}, "2 different rows"),
        (np.eye(5), {}, "5 features"),
        (np.diag([1, 1, np.nan, 1]), {}, "NaN in row 2"),
        (np.eye(4), {"max_rows": 1}, "max_rows"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        GaussianRandomProjection(2).fit(np.eye(4)).distortion(X, **options)
