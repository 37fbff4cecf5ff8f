"""Gaussian and sparse random projection."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn import random_projection

import reference
from dimfold import GaussianRandomProjection, SparseRandomProjection, johnson_lindenstrauss_min_dim
from helpers import assert_close, dense, noise, rounding

both = pytest.mark.parametrize("Projection", [GaussianRandomProjection, SparseRandomProjection])
SAMPLER_ERROR = 5e-6  # of a unit normal that is computed in float32


def matrix(Projection, k, d, **options):
    return dense(Projection(k, **options).fit(np.zeros((2, d))).components_)


@pytest.mark.kernels
@pytest.mark.parametrize("seed", [0, 42, 2**32 + 5, 2**64 - 1])
@pytest.mark.parametrize(("k", "d"), [(1, 1), (3, 17), (7, 33), (50, 1031)])
@pytest.mark.parametrize("normalize", [True, False])
def test_gaussian_matrix_matches_the_reference(seed, k, d, normalize, dtype):
    model = GaussianRandomProjection(k, normalize=normalize, random_state=seed)
    model.fit(np.zeros((2, d), dtype))
    assert (model.seed_, model.n_components_) == (seed, k)
    assert (model.components_.shape, model.components_.dtype) == ((k, d), dtype)
    error = np.abs(model.components_ - reference.gaussian_matrix(seed, k, d, normalize)).max()
    assert error <= SAMPLER_ERROR / (np.sqrt(k) if normalize else 1)


def test_gaussian_entries_are_independent_normals():
    V = matrix(GaussianRandomProjection, 400, 512, normalize=False, random_state=1)
    assert stats.kstest(V.ravel(), "norm").pvalue > 1e-3
    for shift, axis in [(1, 0), (1, 1), (16, 1), (32, 1)]:
        assert abs(np.mean(V * np.roll(V, shift, axis))) < 5 / np.sqrt(V.size)


@pytest.mark.parametrize("density", ["auto", 1 / 3, 1.0])
def test_sparse_entries_have_the_chosen_density(density):
    k, d = 200, 900
    model = SparseRandomProjection(k, density=density, random_state=0).fit(np.zeros((2, d)))
    p, V = 1 / 30 if density == "auto" else density, model.components_
    assert model.density_ == pytest.approx(p)
    assert (V.format, V.shape) == ("csr", (k, d))
    assert abs(V.nnz - p * k * d) <= 5 * np.sqrt(k * d * p * (1 - p))
    assert_close(np.abs(V.data), np.full(V.nnz, 1 / np.sqrt(p * k)), rounding("float32"))
    assert abs(np.sign(V.data).sum()) <= 5 * np.sqrt(V.nnz)
    assert stats.chisquare(np.bincount(V.indices, minlength=d)).pvalue > 1e-3


@both
@pytest.mark.parametrize(
    "state", [None, 7, np.random.RandomState(0)], ids=["none", "int", "legacy"]
)
def test_recorded_seed_gives_the_matrix_again(Projection, state):
    model = Projection(6, random_state=state).fit(noise(3, 90))
    assert_array_equal(
        dense(model.components_), matrix(Projection, 6, 90, random_state=model.seed_)
    )


@both
@pytest.mark.parametrize("seeds", [(None, None), (1, 2), (1, 2**32 + 1)], ids=str)
def test_other_seeds_give_other_matrices(Projection, seeds):
    assert not np.array_equal(*(matrix(Projection, 6, 90, random_state=seed) for seed in seeds))


@pytest.mark.kernels
@both
@pytest.mark.parametrize(("n", "d", "k"), [(1, 50, 3), (37, 131, 19), (1031, 301, 53)])
def test_products_match_numpy(Projection, n, d, k, dtype):
    X = noise(n, d, dtype=dtype) + 1
    model = Projection(k, random_state=0).fit(X)
    V, U = dense(model.components_).astype(np.float64), model.transform(X)
    assert U.dtype == dtype
    assert_close(U, X @ V.T, rounding(dtype, d))
    assert_close(model.back_project(U), U @ V, rounding(dtype, k))
    assert_close(model.back_project(U[0]), U[0] @ V, rounding(dtype, k))
    tol = rounding(dtype, d) * np.linalg.cond(V) ** 2
    assert_close(model.inverse_transform(U), U @ np.linalg.pinv(V).T, tol)


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "part of F": lambda X: np.asfortranarray(np.r_[X, X[:3] * np.nan])[:-3],
    "spaced": lambda X: np.stack([X, X * np.nan], axis=2)[:, :, 0],
    "reversed": lambda X: np.asfortranarray(X[::-1, ::-1])[::-1, ::-1],
}


@pytest.mark.kernels
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("n", "d", "k"), [(6, 300, 40), (77, 130, 50), (1031, 40, 30), (8999, 3, 2), (20, 17000, 12)]
)
def test_sparse_projection_of_a_batch_in_every_layout(n, d, k, layout, dtype):
    X = noise(n, d, dtype=dtype)
    model = SparseRandomProjection(k, random_state=0).fit(LAYOUTS[layout](X))
    Z = model.transform(LAYOUTS[layout](X))
    assert Z.dtype == dtype
    assert_close(Z, X.astype(np.float64) @ dense(model.components_).T, rounding(dtype, 100))
    assert_array_equal(model.set_params(n_threads=1).transform(LAYOUTS[layout](X)), Z)
    for row, column in (0, 0), (n // 2, d // 2), (n - 1, d - 1):
        bad = X.copy()
        bad[row, column] = np.inf
        for call in model.transform, model.fit:
            with pytest.raises(ValueError, match=f"row {row}, column {column};"):
                call(LAYOUTS[layout](bad))


@both
def test_inverse_components(Projection):
    model = Projection(5, compute_inverse_components=True, random_state=0).fit(noise(3, 90))
    expected = np.linalg.pinv(dense(model.components_))
    assert_close(model.inverse_components_, expected, rounding("float64", 90 * 90))


@both
@pytest.mark.filterwarnings("ignore:.*components")
def test_more_components_than_columns_loses_nothing(Projection):
    X = noise(9, 6)
    model = Projection(40, random_state=0).fit(X)
    assert_close(model.inverse_transform(model.transform(X)), X, rounding("float64", 40 * 40))


@both
def test_back_projection_is_unbiased(Projection):
    x, k, trials = noise(30), 10, 400
    models = [Projection(k, random_state=seed).fit(x[None]) for seed in range(trials)]
    samples = np.array([model.back_project(model.transform(x)) for model in models])
    assert np.all(np.abs(samples.mean(axis=0) - x) <= 5 * stats.sem(samples))


@both
@pytest.mark.parametrize("eps", [0.3, 0.5])
def test_pairwise_distances_are_kept(Projection, eps):
    X = noise(40, 2000)
    model = Projection(eps=eps, random_state=0).fit(X)
    assert model.n_components_ == johnson_lindenstrauss_min_dim(40, eps=eps)
    assert np.abs(pdist(model.transform(X)) / pdist(X) - 1).max() <= eps


@pytest.mark.parametrize("dense_output", [False, True])
def test_sparse_input_gives_sparse_output_unless_asked(dense_output):
    X = sp.csr_array(np.eye(50))
    model = SparseRandomProjection(5, dense_output=dense_output, random_state=0).fit(X)
    assert sp.issparse(model.transform(X)) != dense_output
    assert isinstance(model.transform(X.toarray()), np.ndarray)


@pytest.mark.parametrize(
    ("n", "eps"), [(1e6, 0.5), (100, 0.1), (1000, [0.5, 0.1, 0.01]), ([10, 10**12], 0.2)]
)
def test_minimum_dimension_matches_scikit_learn(n, eps):
    expected = random_projection.johnson_lindenstrauss_min_dim(n, eps=eps)
    assert_array_equal(johnson_lindenstrauss_min_dim(n, eps=eps), expected)


@pytest.mark.parametrize(("n", "eps"), [(100, 0), (100, 1), (100, -0.1), (0, 0.1), (-5, 0.1)])
def test_minimum_dimension_refuses_bad_arguments(n, eps):
    with pytest.raises(ValueError, match=r"eps|n_samples"):
        johnson_lindenstrauss_min_dim(n, eps=eps)


@both
def test_size_above_d_names_the_distortion_that_d_allows(Projection):
    with pytest.raises(ValueError, match="500") as error:
        Projection(eps=0.1).fit(np.zeros((1000, 500)))
    numbers = [float(text) for text in re.findall(r"0\.\d+", str(error.value))]
    assert pytest.approx(0.386, abs=0.01) in numbers  # 4·ln(1000) / (ε²/2 − ε³/3) = 500


@pytest.mark.parametrize(
    ("Projection", "name", "value"),
    [
        *[(GaussianRandomProjection, "n_components", value) for value in (0, -2, "many")],
        *[(GaussianRandomProjection, "random_state", value) for value in (-1, 2**64)],
        *[(SparseRandomProjection, "density", value) for value in (0.0, 1.5)],
    ],
)
def test_bad_parameter_is_named(Projection, name, value):
    with pytest.raises(ValueError, match=name):
        Projection(3).set_params(**{name: value}).fit(noise(5, 20))
