"""Every solver against the reference, and against the others."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import reference
from dimfold import PCA, ConvergenceWarning
from helpers import (
    ACCURACY,
    EXACT_SOLVERS,
    SOLVERS,
    assert_accurate,
    assert_close,
    assert_orthonormal,
    assert_same_components,
    decaying,
    fitted_state,
    noise,
    with_spectrum,
)

exact_solvers = pytest.mark.parametrize("solver", EXACT_SOLVERS)


@pytest.mark.kernels
@exact_solvers
@pytest.mark.parametrize("whiten", [False, True], ids=["plain", "whitened"])
@pytest.mark.parametrize("rank", [None, 4], ids=["full_rank", "deficient"])
@pytest.mark.parametrize("shape", [(211, 53), (53, 211)], ids=["tall", "wide"])
def test_solvers_agree(solver, shape, rank, whiten, dtype):
    X = decaying(*shape, dtype, rank=rank)
    model, exact = PCA(6, svd_solver=solver, whiten=whiten).fit(X), reference.pca(X)
    assert_accurate(model, X)

    r, residual, spectrum = rank or 6, ACCURACY[dtype].residual, exact.explained_variance_
    assert_same_components(model.components_[:r], exact.components_[:r], spectrum, residual)
    scores = np.zeros((len(X), 6))
    scores[:, :r] = (X - exact.mean_) @ exact.components_[:r].T
    if whiten:
        scores[:, :r] /= np.sqrt(spectrum[:r])
    assert_close(
        model.transform(X), scores, residual * spectrum[0] / (spectrum[5] if r == 6 else 1)
    )


@pytest.mark.kernels
@exact_solvers
@pytest.mark.parametrize("shape", [(2, 2), (3, 1), (2, 9), (17, 17), (49, 47), (33, 65)], ids=str)
def test_all_components_of_small_shapes(solver, shape, dtype):
    X = noise(*shape, dtype=dtype)
    assert_accurate(PCA(min(shape), svd_solver=solver).fit(X), X)


@exact_solvers
@pytest.mark.parametrize(
    "leading",
    [[2, 2, 2, 2], [2, 2 - 1e-9, 2 - 2e-9], [2, 2 - 1e-4, 2 - 2e-4], [1] * 30],
    ids=["equal", "nearly_equal", "close", "flat"],
)
@pytest.mark.parametrize("k", [2, 5])
def test_clustered_eigenvalues(solver, leading, k, dtype):
    X = with_spectrum(120, 30, [*leading, *0.8 ** np.arange(30 - len(leading))], dtype=dtype)
    assert_accurate(PCA(k, svd_solver=solver).fit(X), X)


@pytest.mark.kernels
@pytest.mark.parametrize("solver", ["auto", "full"])
@pytest.mark.parametrize("shape", [(300, 41), (42, 300)], ids=["tall", "wide"])
def test_small_singular_values_are_resolved(solver, shape, dtype):
    X = with_spectrum(*shape, np.logspace(0, -11, 41), dtype=dtype)
    assert_accurate(PCA(svd_solver=solver).fit(X), X)


@pytest.mark.kernels
@exact_solvers
@pytest.mark.parametrize("seed", range(3))
def test_tie_for_the_largest_entry_goes_to_the_first(solver, seed, dtype):
    X = 0.1 * noise(150, 9, seed=seed)
    X[:, 2] = 5 * noise(150, seed=seed + 10)
    X[:, 6] = -X[:, 2]
    first = PCA(2, svd_solver=solver).fit(X.astype(dtype)).components_[0]
    assert first[2] > 0.7
    assert first[6] < -0.7


@pytest.mark.parametrize("solver", [*SOLVERS[1:], "arpack"])
def test_solver_that_ran_is_reported(solver):
    model = PCA(2, svd_solver=solver, random_state=0).fit(decaying(2000))
    assert model.solver_ == {"arpack": "krylov"}.get(solver, solver)


@pytest.mark.parametrize("shape", [(500, 10), (10, 500), (600, 600)], ids=str)
def test_auto_is_never_approximate(shape):
    X = noise(*shape)
    model = PCA(3).fit(X)
    assert model.solver_ in EXACT_SOLVERS[1:]
    assert_accurate(model, X)


@exact_solvers
def test_exact_fits_are_deterministic_without_a_seed(solver):
    X = decaying(150, 60)
    first, second = (PCA(4, svd_solver=solver).fit(X) for _ in range(2))
    assert fitted_state(first) == fitted_state(second)


@pytest.mark.parametrize("solver", ["power", "krylov"])
def test_stopping_short_warns(solver):
    with pytest.warns(ConvergenceWarning):
        model = PCA(3, svd_solver=solver, max_iter=1).fit(noise(700, 600))
    assert np.all(np.asarray(model.n_iter_) >= 1)
    assert_orthonormal(model.components_, ACCURACY["float64"].orthonormal)


@pytest.mark.parametrize("solver", ["power", "krylov"])
def test_looser_tolerance_takes_fewer_steps(solver):
    X = noise(700, 600)
    loose, tight = (PCA(2, svd_solver=solver, tol=tol).fit(X) for tol in (1e-2, 1e-9))
    assert np.sum(loose.n_iter_) < np.sum(tight.n_iter_)


@pytest.mark.kernels
@pytest.mark.parametrize(("solver", "missed"), [("randomized", 1e-3), ("oja", 2e-2)])
@pytest.mark.parametrize("shape", [(5003, 61), (301, 517)], ids=["tall", "wide"])
def test_approximate_solvers_keep_nearly_all_the_variance(solver, missed, shape, dtype):
    X = decaying(*shape, dtype, mean=50)
    model, exact = PCA(5, svd_solver=solver, random_state=0).fit(X), reference.pca(X, 5)
    assert model.components_.dtype == dtype
    assert_orthonormal(model.components_, ACCURACY[dtype].orthonormal)
    kept = np.var((X - exact.mean_) @ model.components_.T, axis=0, ddof=1).sum()
    assert kept >= (1 - missed) * exact.explained_variance_.sum()
    assert_close(model.explained_variance_, exact.explained_variance_, 5 * missed)
    assert_close(model.total_variance_, exact.total_variance_, ACCURACY[dtype].relative)


@pytest.mark.filterwarnings("ignore::dimfold.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["randomized", "oja"])
def test_approximate_solvers_follow_their_seed(solver):
    X = noise(400, 150)
    a, b, c = (fitted_state(PCA(3, svd_solver=solver, random_state=s).fit(X)) for s in (1, 1, 2))
    assert a == b
    assert a != c


@given(
    n=st.integers(2, 70),
    d=st.integers(1, 70),
    decay=st.sampled_from([1.0, 0.9, 0.5, 0.05]),
    scale=st.sampled_from([1e-12, 1.0, 1e12]),
    offset=st.sampled_from([0.0, 1.0, 1e3]),
    precision=st.sampled_from(["float32", "float64"]),
    solver=st.sampled_from(EXACT_SOLVERS),
    data=st.data(),
)
def test_any_spectrum(n, d, decay, scale, offset, precision, solver, data):
    rank = data.draw(st.integers(1, min(n - 1, d)), label="rank")
    k = data.draw(st.integers(1, min(n, d)), label="k")
    X = with_spectrum(n, d, scale * decay ** np.arange(rank), mean=scale * offset, dtype=precision)
    assert_accurate(PCA(k, svd_solver=solver).fit(X), X)


@given(
    X=arrays(np.int8, st.tuples(st.integers(2, 12), st.integers(1, 12))),
    precision=st.sampled_from(["int8", "float32", "float64"]),
    solver=st.sampled_from(EXACT_SOLVERS),
)
def test_any_small_integer_matrix(X, precision, solver):
    X = X.astype(precision)
    assert_accurate(PCA(svd_solver=solver).fit(X), X)


@pytest.mark.parametrize("seed", [689, 746, 766, 1214])
@pytest.mark.parametrize("inside", [4, 8])  # as many as a block of Lanczos has vectors
@pytest.mark.parametrize(
    ("power", "first", "outside", "spread", "gap", "precision"),
    [
        (2, 2, 1, 0, 3e-4, "float32"),
        (2, 3, 4, 1e-4, 1e-3, "float32"),
        (1, 3, 3, 3e-4, 0.1, "float32"),
        (1, 0, 2, 1e-9, 1e-2, "float64"),
    ],
)
def test_k_ends_inside_a_cluster(power, first, outside, spread, gap, precision, inside, seed):
    size, deviations = inside + outside, np.arange(1.0, 301) ** -power
    deviations[first : first + size] = deviations[first] * (1 - spread * np.arange(size) / size)
    deviations[first + size :] *= deviations[first] * (1 - gap) / deviations[first + size]
    X = with_spectrum(500, 300, deviations, dtype=precision, seed=seed)
    assert_accurate(PCA(first + inside).fit(X), X)
    strided = np.repeat(X, 2, axis=1)[:, ::2]  # takes the larger block
    assert_accurate(PCA(first + inside, svd_solver="krylov").fit(strided), X)
