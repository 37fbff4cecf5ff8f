"""NMF against its reference, its optimality conditions, and hard inputs."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_array_equal

import dimfold
from dimfold import NMF
from helpers import assert_close, rounding
from reference import nmf as reference

every_solver = pytest.mark.parametrize(
    "params", [{}, {"solver": "mu"}, {"beta_loss": 1}, {"beta_loss": 1.5}], ids=str
)


def factors(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(0.5, size=(n, k)), rng.gamma(0.5, size=(k, d))


def parts(n=150, d=37, k=4, dtype="float64", noise=0.5):
    """Positive data near rank k."""
    W, H = factors(n, d, k)
    return (W @ H + noise * np.random.default_rng(1).random((n, d))).astype(dtype)


def with_gaps(X, share=0.3):
    return np.where(np.random.default_rng(2).random(X.shape) < share, np.nan, X)


def start(X, k):
    return [factor + 0.1 for factor in factors(*X.shape, k, seed=3)]


def penalties(shape, alpha_W, alpha_H, l1_ratio):
    shares = np.array([l1_ratio, 1 - l1_ratio])
    return shape[1] * alpha_W * shares, shape[0] * alpha_H * shares


def stationarity(X, W, H, beta=2, penalty=(0, 0)):
    """The projected gradient in W, as a share of its parts. It is 0 at the optimum."""
    gain, cost = reference.gradient_parts(X, W, H, beta, *penalty)
    return np.abs(np.where(W > 0, cost - gain, np.minimum(cost - gain, 0))).max() / gain.max()


@pytest.mark.kernels
@pytest.mark.parametrize("beta", [2, 1, 0, -0.5, 0.5, 1.5, 3])
@pytest.mark.parametrize("kind", ["dense", "gaps", "csr", "csc"])
def test_multiplicative_updates_are_those_of_the_reference(beta, kind, dtype):
    X = 50 * parts(150, 101, dtype=dtype)
    if kind == "gaps":
        X = with_gaps(X)
    elif kind != "dense" and beta > 0:
        X = np.nan_to_num(with_gaps(X))
    data = scipy.sparse.coo_array(X).asformat(kind) if kind in ("csr", "csc") else X
    W, H = start(X, 5)
    weights = {"alpha_W": 1e-3, "alpha_H": 2e-3, "l1_ratio": 0.3}
    model = NMF(init="custom", solver="mu", beta_loss=beta, tol=0, max_iter=6, **weights)
    scores = model.set_params(missing="impute" if kind == "gaps" else "raise").fit_transform(
        data, W=W, H=H
    )
    expected = reference.multiplicative(X, W, H, 6, beta, *penalties(X.shape, **weights))[1]
    assert scores.dtype == model.components_.dtype == dtype
    assert_close(model.components_, expected, rounding(dtype, 150))
    loss = reference.divergence(X, scores, model.components_, beta)
    assert model.reconstruction_err_ == pytest.approx(np.sqrt(2 * loss), rel=rounding(dtype, 150))


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(333, 37), (20, 4200)], ids=["tall", "wide"])
def test_hals_reaches_the_loss_of_a_long_plain_run(shape, dtype):
    X = parts(*shape, dtype=dtype)
    W, H = reference.hals(X, *reference.nndsvd(X.astype(float), 4, 0.1), 150)
    model = NMF(4).fit(X)
    assert model.n_iter_ < 100
    assert model.reconstruction_err_**2 / 2 <= reference.divergence(X, W, H) * (1 + model.tol)


@pytest.mark.kernels
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("weights", [(0, 0, 0), (0.01, 0.02, 0.5), (0.02, 0.01, 1)])
def test_hals_ends_at_a_stationary_point(weights, gaps):
    X = np.maximum(parts() - 0.5, 0)  # zeros pin the factors, which could otherwise turn freely
    X = with_gaps(X) if gaps else X
    params = dict(zip(["alpha_W", "alpha_H", "l1_ratio"], weights, strict=True))
    model = NMF(4, tol=0, max_iter=600, missing="impute", shuffle=gaps, random_state=0, **params)
    W, H = model.fit_transform(X), model.components_
    on_w, on_h = penalties(X.shape, *weights)
    assert stationarity(X, W, H, penalty=on_w) < 1e-12
    assert stationarity(X.T, H.T, W.T, penalty=on_h) < 1e-6


@pytest.mark.parametrize("init", ["nndsvd", "nndsvda"])
def test_the_start_is_nndsvd(init):
    X = parts()
    W, H = reference.nndsvd(X, 4, np.sqrt(X.mean() / 4) if init == "nndsvda" else 0)
    expected = NMF(init="custom", tol=0, max_iter=1).fit(X, W=W, H=H).components_
    assert_close(NMF(4, init=init, tol=0, max_iter=1).fit(X).components_, expected, 1e-7)


@pytest.mark.parametrize("init", ["random", "nndsvdar"])
def test_a_seed_names_the_random_start(init):
    a, b, c = (NMF(4, init=init, random_state=seed).fit(parts()) for seed in (0, 0, 1))
    assert_array_equal(a.components_, b.components_)
    assert not np.array_equal(a.components_, c.components_)
    assert c.reconstruction_err_ == pytest.approx(a.reconstruction_err_, rel=1e-3)


@pytest.mark.kernels
def test_transform_is_exact_even_for_components_that_are_alike():
    X = parts(k=9) + 20
    model = NMF(9, tol=0, max_iter=20).fit(X)
    model.components_ = model.components_ + 3
    expected = [scipy.optimize.nnls(model.components_.T, row)[0] for row in X]
    assert_close(model.transform(X), expected, 1e-9)


@pytest.mark.kernels
@pytest.mark.parametrize("k", [1, 7, 40, 41, 70, 150])  # rows share a vector up to 40
@pytest.mark.parametrize("missing", ["raise", "impute"])
def test_each_row_gets_its_own_exact_scores(k, missing):
    rng, d = np.random.default_rng(k), max(120, 2 * k)
    H = rng.random((k, d)) + 2
    X = (rng.random((37, k)) < 0.5) @ H + rng.random((37, d))
    model = NMF(k, missing=missing, tol=0, max_iter=1).fit(X)
    model.components_ = H
    if missing == "impute":
        X[rng.random(X.shape) < 0.1] = np.nan
    seen = ~np.isnan(X)
    expected = [
        scipy.optimize.nnls(H.T[has], row[has])[0] for row, has in zip(X, seen, strict=True)
    ]
    assert_close(model.transform(X), expected, 1e-8)
    assert_close(model.transform(X[5]), expected[5], 1e-8)


@pytest.mark.parametrize("beta", [0, 1, 1.5, 3])
def test_transform_minimises_the_divergence(beta):
    X = parts()
    model = NMF(4, beta_loss=beta, tol=0, max_iter=50).fit(X).set_params(tol=1e-4)
    W, H = model.transform(X), model.components_
    best = model.set_params(tol=1e-9, max_iter=100_000).transform(X)
    gain, cost = reference.gradient_parts(X, best, H, beta)
    assert np.abs(best * (cost - gain)).sum() < 1e-8 * (best * cost).sum()
    loss = reference.divergence(X, best, H, beta)
    assert loss <= reference.divergence(X, W, H, beta) <= loss * (1 + 1e-4)


@every_solver
def test_each_row_is_transformed_on_its_own(params):
    X = parts()
    model = NMF(4, **params)
    W = model.fit_transform(X)
    assert_array_equal(model.transform(X), W)
    assert_close(model.transform(X[7]), W[7], 1e-10)
    assert model.transform(X[:0]).shape == (0, 4)
    assert_close(model.inverse_transform(W), W @ model.components_, 1e-14)


@pytest.mark.parametrize("beta", [2, 1])
def test_missing_entries_are_completed(beta, dtype):
    X = parts(dtype=dtype, noise=0)
    holed = np.ma.masked_invalid(with_gaps(X))
    holed[5] = np.ma.masked
    model = NMF(4, beta_loss=beta, missing="impute", tol=0, max_iter=800).fit(holed)
    completed = model.reconstruct(holed)
    assert not completed[5].any()
    assert_close(np.delete(completed, 5, 0), np.delete(X, 5, 0), 1e-2)


@every_solver
@pytest.mark.parametrize("shape", [(12, 5), (4, 30), (1, 6), (6, 1)])
@pytest.mark.parametrize("init", [None, "nndsvdar", "random"])
def test_more_components_than_the_data_has(params, shape, init):
    X = parts(*shape)
    model = NMF(8, init=init, random_state=0, tol=0, max_iter=300, **params)
    W = model.fit_transform(X)
    assert min(W.min(), model.components_.min()) >= 0
    assert_close(W @ model.components_, X, 1e-2)
    assert_array_equal(model.transform(X), W)


@every_solver
def test_zero_rows_and_columns_give_zeros(params, dtype):
    X = parts(dtype=dtype)
    X[3], X[:, 5] = 0, 0
    model = NMF(4, **params)
    assert not model.fit_transform(X)[3].any()
    assert model.components_[:, 5].max() <= rounding(dtype) * model.components_.max()


@every_solver
@pytest.mark.parametrize("value", [0.0, 7.0])
def test_constant_data(params, value, dtype):
    X = np.full((20, 6), value, dtype)
    assert_close(NMF(3, **params).fit(X).reconstruct(X), X, 1e-3)


@every_solver
@pytest.mark.parametrize(
    ("dtype", "power"), [("float32", -84), ("float32", 84), ("float64", -600), ("float64", 600)]
)
def test_the_scale_of_the_data_changes_only_the_scale_of_the_fit(params, dtype, power):
    X = parts(dtype=dtype)
    plain, scaled = (NMF(4, **params).fit(data) for data in (X, np.ldexp(X, power)))
    assert_close(np.ldexp(scaled.components_, -power // 2), plain.components_, 1e-3)
    unit = 2 ** (power * params.get("beta_loss", 2) / 2)
    assert scaled.reconstruction_err_ / unit == pytest.approx(plain.reconstruction_err_, rel=1e-4)


@pytest.mark.parametrize("k", [1, 4])
def test_a_large_mean_still_gives_the_best_loss(k, dtype):
    X = (parts() + 10_000).astype(dtype)  # so far from zero that the constraints cost nothing
    best = np.linalg.norm(np.linalg.svd(X.astype(float), compute_uv=False)[k:])
    assert NMF(k).fit(X).reconstruction_err_ == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("shape", [(1, 6), (9, 2), (14, 11)])
def test_spare_components_do_not_drift_in_a_long_run(shape):
    X = parts(*shape, k=2, noise=0)
    model = NMF(9, init="random", random_state=0, tol=0, max_iter=1000).fit(X)
    assert model.components_.max() < 1e3 * np.sqrt(X.max())
    assert model.reconstruction_err_ < 1e-6 * np.linalg.norm(X)


def test_a_nearly_exact_float32_fit_is_not_limited_by_float32_products():
    X = parts(dtype="float32", noise=0)
    assert NMF(4, tol=0, max_iter=500).fit(X).reconstruction_err_ < 1e-6 * np.linalg.norm(X)


def untidy(X):
    """CSR with int64 indices, each of them twice and in falling order."""
    n, d = X.shape
    indices = np.tile(np.arange(d)[::-1], 2 * n)
    values = np.tile(X[:, ::-1] / 2, 2).ravel()
    return scipy.sparse.csr_array((values, indices, np.arange(n + 1) * 2 * d), X.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda X: X.astype(">f8"),
    "uint8": lambda X: X.astype("uint8"),
    "list": np.ndarray.tolist,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "untidy": untidy,
}


@every_solver
@pytest.mark.parametrize("convert", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_result_of_a_clean_array(params, convert):
    X = np.floor(2 * parts())
    X[9] = 0
    clean, other = NMF(4, **params), NMF(4, **params)
    assert_close(other.fit_transform(convert(X)), clean.fit_transform(X), 1e-7)
    assert_close(other.components_, clean.components_, 1e-7)
    assert other.reconstruction_err_ == pytest.approx(clean.reconstruction_err_, rel=1e-9)


@pytest.mark.parametrize("beta", [2, 1])
@pytest.mark.parametrize("kind", ["dense", "gaps", "sparse"])
def test_the_thread_count_changes_no_bit(kind, beta):
    X = parts(2100, 110, dtype="float32")
    X = {"dense": X, "gaps": with_gaps(X), "sparse": scipy.sparse.csr_array(X * (X > 1))}[kind]
    params = {"beta_loss": beta, "tol": 0.1, "missing": "impute" if kind == "gaps" else "raise"}
    one, three = (NMF(5, n_threads=count, **params) for count in (1, 3))
    assert_array_equal(one.fit_transform(X), three.fit_transform(X))
    assert_array_equal(one.components_, three.components_)
    assert one.reconstruction_err_ == three.reconstruction_err_


@every_solver
def test_stopping_short_warns(params):
    with pytest.warns(dimfold.ConvergenceWarning, match="after 3 iteration"):
        assert NMF(4, max_iter=3, **params).fit(parts()).n_iter_ == 3
