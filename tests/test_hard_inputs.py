"""Data on which a careless PCA cancels, drifts, overflows or amplifies noise."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import dimfold
import reference
from dimfold import PCA
from helpers import (
    ACCURACY,
    EXACT_SOLVERS,
    SOLVERS,
    assert_accurate,
    assert_close,
    assert_orthonormal,
    decaying,
    linux_only,
    noise,
    output_of,
    rounding,
)

exact_solvers = pytest.mark.parametrize("solver", EXACT_SOLVERS)


@pytest.mark.kernels
@exact_solvers
@pytest.mark.parametrize(("precision", "mean"), [("float32", 1e4), ("float64", 1e9)])
def test_large_mean(solver, precision, mean):
    X = decaying(300 if solver == "gram_eigh" else 20_000, 20, precision, mean=mean)
    assert_accurate(PCA(5, svd_solver=solver).fit(X), X)


@pytest.mark.kernels
@pytest.mark.parametrize("rows", [slice(None), slice(3), 0], ids=["batch", "few", "vector"])
def test_transform_does_not_cancel(rows):
    X = decaying(20_000, 20, "float32", mean=1e4)
    model = PCA(5).fit(X)
    V, X64 = model.components_.astype(np.float64), X.astype(np.float64)
    # Subtracting the exact mean and subtracting its float32 rounding are both right.
    answers = [(X64[rows] - mean) @ V.T for mean in (X64.mean(axis=0), model.mean_)]
    for Z in model.transform(X[rows]), model.projector()(X[rows]):
        assert min(np.abs(Z - answer).max() for answer in answers) <= 3 * rounding("float32", 20)


def test_ten_million_rows_do_not_drift():
    block = noise(10_000, 2, dtype="float32") + np.float32(300)
    model, exact = PCA(ddof=0).fit(np.tile(block, (1000, 1))), reference.pca(block, ddof=0)
    assert_close(model.mean_, exact.mean_, np.finfo(np.float32).eps)
    assert_close(model.total_variance_, exact.total_variance_, rounding("float32", 10))


@pytest.mark.kernels
@pytest.mark.parametrize("kind", ["time_stamp", "sorted_classes", "huge_first_row"])
def test_row_order_does_not_matter(kind, dtype):
    X = noise(20_000, 9)
    if kind == "time_stamp":
        X[:, 0] = 1.7e9 + 60.0 * np.arange(len(X))
    elif kind == "sorted_classes":
        X += np.repeat(1000 * noise(4, 9, seed=1), 5000, axis=0)
    else:
        X[0] *= 1e7
    X = X.astype(dtype)
    assert_accurate(PCA().fit(X), X)


@pytest.mark.parametrize("shape", [(500, 6), (2500, 130)], ids=str)
def test_mixed_units_whiten_to_unit_variance(shape, dtype):
    X = (noise(*shape) * np.logspace(-3, 3, shape[1])).astype(dtype)
    Z = PCA(whiten=True).fit_transform(X)
    tol = 2e-3 if dtype == "float32" else 2 * (1e-7 + 1e-12 * 1e6)
    assert_close(Z.var(axis=0, ddof=1, dtype=np.float64), np.ones(shape[1]), tol)


@pytest.mark.kernels
@exact_solvers
@pytest.mark.parametrize(
    ("precision", "scale"),
    [("float32", 1e-25), ("float32", 1e25), ("float64", 1e-120), ("float64", 1e120)],
)
def test_extreme_scales(solver, precision, scale):
    X = (scale * decaying()).astype(precision)
    model = PCA(4, svd_solver=solver, whiten=True).fit(X)
    assert_accurate(model, X)
    tol = 16 * ACCURACY[precision].relative
    assert_close(
        model.explained_variance_ratio_, reference.pca(X, 4).explained_variance_ratio_, tol
    )
    assert_close(model.transform(X).std(axis=0, ddof=1), np.ones(4), tol)


DEFICIENT = {
    "repeated": lambda: np.tile(noise(90, 3), 2),
    "constant": lambda: np.c_[noise(90, 3), np.full((90, 3), 0.1)],
    "one_hot": lambda: np.eye(4)[np.arange(90) % 7 % 4],
    "few_rows": lambda: noise(4, 9),
}


@exact_solvers
@pytest.mark.parametrize("kind", DEFICIENT)
def test_whitening_gives_zero_beyond_the_rank(solver, kind, dtype):
    X = DEFICIENT[kind]().astype(dtype)  # each has rank 3
    model = PCA(svd_solver=solver, whiten=True).fit(X)
    assert_accurate(model, X)
    Z, tol = model.transform(X), 10 * ACCURACY[dtype].relative
    assert_close(Z[:, :3].std(axis=0, ddof=1), np.ones(3), tol)
    assert not Z[:, 3:].any()
    assert_close(model.inverse_transform(Z), X, tol)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e6])
def test_constant_data(solver, value, dtype):
    X = np.full((30, 5), value, dtype)
    model = PCA(3, svd_solver=solver, whiten=True, random_state=0).fit(X)
    assert_orthonormal(model.components_, ACCURACY[dtype].orthonormal)
    assert np.all(model.singular_values_ <= rounding(dtype, X.size) * value)
    assert np.all(model.explained_variance_ratio_ >= 0)
    assert model.explained_variance_ratio_.sum() <= 1
    assert not model.transform(X).any()
    assert_close(model.reconstruct(X), X, rounding(dtype))


def test_single_row():
    X = noise(1, 5)
    with pytest.raises(ValueError, match=r"\b1\b"):
        PCA(1).fit(X)
    model = PCA(1, ddof=0).fit(X)
    assert model.explained_variance_[0] == 0
    assert 0 <= model.explained_variance_ratio_[0] <= 1
    assert_close(model.reconstruct(X), X, rounding("float64"))


@pytest.mark.parametrize("solver", SOLVERS)
def test_single_column(solver, dtype):
    model = PCA(1, svd_solver=solver, random_state=0).fit(noise(40, 1, dtype=dtype))
    assert_close(model.components_, [[1]], rounding(dtype))
    assert 0 < model.explained_variance_ratio_[0] <= 1


def test_more_than_two_billion_elements():
    period, d = 257, 64
    n = period * (2**31 // d // period + 1)
    signal = np.random.default_rng(0).integers(0, 256, period, dtype=np.uint8)
    X = sliding_window_view(np.tile(signal, n // period + 1)[: n + d - 1], d)
    assert X.size > 2**31
    assert_close(dimfold.covariance(X, ddof=0), reference.covariance(X[:period], ddof=0), 1e-8)


@linux_only
@pytest.mark.memory
def test_very_wide_data_needs_no_square_matrix():
    code = """
        import dimfold, helpers
        X = helpers.noise(40, 250_000, dtype="float32")
        helpers.cap_memory(400)
        print(dimfold.PCA(3).fit(X).components_.shape)
        try:
            dimfold.covariance(X)
        except MemoryError:
            print("MemoryError")
        print(dimfold.PCA(3).fit(X[:, :50]).components_.shape)
    """
    assert output_of(code).splitlines() == ["(3, 250000)", "MemoryError", "(3, 50)"]


@exact_solvers
def test_variance_left_out_beside_a_dominant_column(solver):
    X = noise(200, 6) * [1e9, 5, 4, 3, 2, 1]
    exact = reference.pca(X).explained_variance_[2:].mean()
    for model in PCA(2, svd_solver=solver).fit(X), PCA().fit(X).truncate(2):
        assert model.noise_variance_ == pytest.approx(exact, rel=1e-6)
        assert model.outlier_limits(0.01)[1] < 20 * 4 * exact
        assert model.score_samples(model.mean_ + 50 * np.eye(6)[5]) < model.score(X) - 100


def test_stream_whitens_mixed_units_and_zeroes_null_directions():
    X = noise(300, 5) @ noise(5, 5, seed=1) * np.logspace(-4, 4, 5)
    Z = dimfold.IncrementalPCA(whiten=True).fit_transform(np.c_[X, X[:, 1]])
    assert_close(Z[:, :5].var(axis=0, ddof=1), np.ones(5), 1e-5)
    assert not Z[:, 5].any()


def test_sparse_input_with_a_huge_constant_column():
    from scipy.sparse import csr_array

    X = np.c_[decaying(), np.full(200, 1.7e18)]
    model = PCA(3, svd_solver="krylov").fit(csr_array(X))
    assert_close(model.singular_values_, PCA(3).fit(X[:, :-1]).singular_values_, 1e-7)


@pytest.mark.parametrize("n", [20, 200])
def test_weights_that_sum_to_one_need_ddof_zero(n):
    with pytest.raises(ValueError, match="ddof=0"):
        PCA(2).fit(decaying(n, 5), sample_weight=np.full(n, 1 / n))


def test_indefinite_covariance_is_refused():
    with pytest.raises(ValueError, match="semidefinite"):
        PCA(2).fit_covariance([[1, 5], [5, 1]])


def test_half_weights_survive_mixed_units(dtype):
    X = (decaying(200, 6) * [1e6, 1e3, 1, 1e-3, 1e-6, 1]).astype(dtype)
    model = PCA(3, scale=True).fit(X)
    project = model.projector(weights="float16")
    assert_close(project(X), model.transform(X), 2e-3)
    assert_close(project(X[0]), project(X)[0], rounding(dtype, 6))
