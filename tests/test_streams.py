"""Covariance, partial_fit, fit_covariance and IncrementalPCA give the one-shot answer."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import dimfold
import reference
from dimfold import PCA, Covariance, IncrementalPCA
from helpers import (
    ACCURACY,
    assert_accurate,
    assert_close,
    assert_orthonormal,
    decaying,
    fitted_state,
    linux_only,
    noise,
    output_of,
    rounding,
)

TOL = rounding("float64", 200)
CUTS = {
    "whole": [],
    "even": range(50, 200, 50),
    "single_rows": range(1, 200),
    "below_k": range(3, 200, 3),
    "with_empty": [0, 0, 1, 90, 90, 200],
}
BAD_BATCHES = {
    "nan": np.r_[noise(600, 20), np.full((1, 20), np.nan)],
    "inf": np.full((2, 20), np.inf),
    "width": noise(5, 19),
}
streaming = pytest.mark.parametrize("Model", [PCA, IncrementalPCA])


def stream(model, batches):
    for batch in batches:
        assert model.partial_fit(batch) is model
    return model


def accumulate(*batches):
    moments = Covariance()
    for batch in batches:
        moments.update(batch)
    return moments


def assert_moments(moments, X, tol=TOL):
    assert moments.count == len(X)
    assert_close(moments.mean, reference.centre(X)[1], tol)
    assert_close(moments.matrix(), reference.covariance(X), tol)
    assert_close(moments.matrix(ddof=0), reference.covariance(X, ddof=0), tol)


@pytest.mark.kernels
@pytest.mark.parametrize("cuts", CUTS)
def test_accumulator_takes_any_batches(cuts, dtype):
    X = decaying(dtype=dtype)
    assert_moments(accumulate(*np.split(X, CUTS[cuts])), X, rounding(dtype, 200))


@given(cuts=st.lists(st.integers(0, 200), max_size=6), order=st.randoms(use_true_random=False))
def test_merges_in_any_order(cuts, order):
    X = decaying() + np.arange(200)[:, None]
    parts = [accumulate(batch) for batch in np.split(X, sorted(cuts))]
    while len(parts) > 1:
        order.shuffle(parts)
        parts.append(parts.pop().merge(parts.pop()))
    assert_moments(parts[0], X)


def test_merge_is_in_place_and_leaves_the_other_alone():
    X, total = decaying(), Covariance()
    other = accumulate(X[:80])
    assert total.merge(other) is total
    total.update(X[80:])
    assert_moments(total.merge(Covariance()), X)
    assert_moments(other, X[:80])
    assert_moments(other.merge(other), np.r_[X[:80], X[:80]])


def test_merge_refuses_another_width():
    X = decaying()
    moments = accumulate(X)
    with pytest.raises(ValueError, match="19"):
        moments.merge(accumulate(noise(5, 19)))
    assert_moments(moments, X)


def test_counts_beyond_32_bits():
    X = decaying()
    moments = accumulate(X)
    for _ in range(30):
        moments.merge(copy.deepcopy(moments))
    assert moments.count == 200 * 2**30
    assert_close(moments.matrix(ddof=0), reference.covariance(X, ddof=0), TOL)


@pytest.mark.parametrize("n", [0, 1])
def test_matrix_needs_enough_rows(n):
    with pytest.raises(ValueError):
        accumulate(noise(n, 3)).matrix()


@pytest.mark.parametrize("bad", BAD_BATCHES)
def test_accumulator_survives_a_rejected_batch_and_a_pickle(bad):
    X = decaying()
    moments = accumulate(X[:80])
    with pytest.raises(ValueError, match=r"(?i)nan|inf|19"):
        moments.update(BAD_BATCHES[bad])
    moments = pickle.loads(pickle.dumps(moments))
    moments.update(X[80:])
    assert_moments(moments, X)


@streaming
@pytest.mark.parametrize("cuts", CUTS)
def test_partial_fit_takes_any_batches(Model, cuts, dtype):
    X = decaying(dtype=dtype)
    model, exact = stream(Model(5), np.split(X, CUTS[cuts])), reference.pca(X, 5)
    assert_accurate(model, X, squared=True)
    assert_close(model.mean_, exact.mean_, rounding(dtype, 200))
    tol = 4 * ACCURACY[dtype].relative
    assert_close(model.explained_variance_ratio_, exact.explained_variance_ratio_, tol)


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["large_mean", "steep", "drift"])
def test_long_stream_of_hard_data(kind, dtype):
    X = decaying(5000, 131, mean=1e4 if kind == "large_mean" else 0)
    if kind == "steep":
        X = X @ reference.covariance(X)
    elif kind == "drift":
        X[:, 0] += np.arange(5000) / 100
    X = X.astype(dtype)
    assert_accurate(stream(PCA(12), np.split(X, [2309, 2400, 4900])), X, squared=True)


@streaming
def test_results_can_be_read_between_batches(Model):
    X, model = decaying(), Model(3)
    for end in 50, 100, 150, 200:
        model.partial_fit(X[end - 50 : end])
        Z = model.transform(X)
        assert_accurate(model, X[:end], squared=True)
        assert_close(Z, (X - model.mean_) @ model.components_.T, TOL)


@pytest.mark.parametrize(
    "options",
    [{"n_components": 0.9}, {"whiten": True}, {"center": False}, {"scale": True}, {"ddof": 0}],
    ids=str,
)
def test_partial_fit_honours_the_options(options):
    X, options = decaying(), {"n_components": 4, **options}
    model, expected = stream(PCA(**options), np.split(X, 8)), PCA(**options).fit(X)
    assert_close(model.explained_variance_, expected.explained_variance_, 1e-6)
    assert_close(model.transform(X), expected.transform(X), 1e-6)


@streaming
@pytest.mark.parametrize("bad", BAD_BATCHES)
def test_rejected_batch_leaves_the_stream_as_it_was(Model, bad):
    batches = np.split(decaying(), 2)
    model = Model(3).partial_fit(batches[0])
    with pytest.raises(ValueError, match=r"(?i)nan|inf|19"):
        model.partial_fit(BAD_BATCHES[bad])
    assert fitted_state(model.partial_fit(batches[1])) == fitted_state(stream(Model(3), batches))


@streaming
def test_batch_buffer_can_be_reused(Model):
    X, model, buffer = decaying(), Model(3), np.empty((2, 20))
    for buffer[:] in np.split(X, 100):
        model.partial_fit(buffer)
    assert_accurate(model, X, squared=True)


@streaming
@pytest.mark.parametrize("how", ["save", "pickle"])
@pytest.mark.parametrize("seen", [2, 80], ids=["below_k", "above_k"])
def test_stream_can_be_resumed(Model, how, seen, dtype, tmp_path):
    X = decaying(dtype=dtype)
    model = Model(3).partial_fit(X[:seen])
    if how == "save":
        model.save(tmp_path / "stream.npz")
        resumed = dimfold.load(tmp_path / "stream.npz")
    else:
        resumed = pickle.loads(pickle.dumps(model))
    assert_accurate(resumed.partial_fit(X[seen:]), X, squared=True)


@streaming
def test_fit_forgets_the_stream(Model):
    X = decaying()
    model = Model(3).partial_fit(noise(40, 9))
    assert fitted_state(model.fit(X)) == fitted_state(Model(3).fit(X))


@pytest.mark.parametrize("solver", ["auto", "power", "covariance_eigh"])
def test_fit_covariance_from_an_accumulator(solver):
    X = decaying()
    moments = accumulate(X)
    model = PCA(4, svd_solver=solver).fit_covariance(moments)
    moments.update(noise(50, 20))  # must not reach the model
    assert_accurate(model, X, squared=True)
    assert_close(model.transform(X), PCA(4).fit_transform(X), 1e-6)


def test_fit_covariance_from_a_matrix():
    X = decaying()
    model, exact = PCA(4).fit_covariance(np.cov(X.T)), reference.pca(X, 4)
    for name in ["components_", "explained_variance_", "explained_variance_ratio_"]:
        assert_close(getattr(model, name), getattr(exact, name), 1e-6)
    assert_array_equal(model.mean_, np.zeros(20))


@pytest.mark.parametrize(
    "cov", [np.ones((3, 4)), np.triu(np.ones((3, 3))), np.diag([1, np.nan]), Covariance()]
)
def test_fit_covariance_refuses_bad_input(cov):
    with pytest.raises(ValueError):
        PCA(1).fit_covariance(cov)


@pytest.mark.parametrize("batch_size", [None, 1, 7, 1000])
def test_incremental_pca_is_exact_at_any_batch_size(batch_size, dtype):
    X = decaying(dtype=dtype)
    model = IncrementalPCA(4, batch_size=batch_size).fit(X)
    assert_accurate(model, X, squared=True)
    assert model.n_samples_seen_ == 200
    assert_close(model.var_, X.var(axis=0, dtype=np.float64), rounding(dtype, 200))


def test_incremental_pca_goes_on_after_fit():
    X = decaying()
    assert_accurate(IncrementalPCA(4).fit(X[:90]).partial_fit(X[90:]), X, squared=True)


def test_oja_stream_finds_the_leading_subspace():
    X = decaying(20_000, 50)
    model = stream(PCA(3, svd_solver="oja", random_state=0), np.split(X, 100))
    assert_orthonormal(model.components_, ACCURACY["float64"].orthonormal)
    kept = model.transform(X).var(axis=0, ddof=1).sum()
    assert kept >= 0.98 * reference.pca(X, 3).explained_variance_.sum()


@linux_only
@pytest.mark.parametrize(
    ("model", "missed"),
    [("IncrementalPCA(3)", 1e-6), ("PCA(3, svd_solver='oja', random_state=0)", 0.05)],
)
@pytest.mark.memory
def test_stream_too_wide_for_a_square_matrix(model, missed):
    code = f"""
        import numpy as np, dimfold, helpers
        basis = helpers.orthonormal(60_000, 3).T.astype("float32")
        helpers.cap_memory(400)
        model = dimfold.{model}
        for seed in range(15):
            model.partial_fit(helpers.noise(20, 3, dtype="float32", seed=seed) @ basis)
        V = np.linalg.qr(model.components_.T.astype("float64"))[0]
        print(1 - np.sum((basis @ V) ** 2) / 3)
    """
    assert float(output_of(code, DIMFOLD_NUM_THREADS="2")) <= missed
