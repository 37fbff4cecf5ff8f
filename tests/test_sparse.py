"""SciPy sparse input, and TruncatedSVD."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn import decomposition

import reference
from dimfold import PCA, GaussianRandomProjection, SparseRandomProjection, TruncatedSVD
from helpers import (
    ACCURACY,
    EXACT_SOLVERS,
    assert_accurate,
    assert_close,
    decaying,
    linux_only,
    noise,
    output_of,
    rounding,
)

MODELS = {
    "pca": lambda: PCA(4),
    "truncated_svd": lambda: TruncatedSVD(4),
    "gaussian": lambda: GaussianRandomProjection(4, random_state=0),
    "sparse": lambda: SparseRandomProjection(4, random_state=0),
}
sparse_models = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def sparse_data(n=211, d=67, dtype="float64"):
    """About a tenth filled, with an empty first and last row and an empty column."""
    X = (noise(n, d) + 2) * (noise(n, d, seed=1) > 1.3) / np.sqrt(np.arange(1, d + 1))
    X[[0, -1]] = X[:, 5] = 0
    return sp.csr_array(X.astype(dtype))


def unsorted(X):
    order = np.lexsort((-X.indices, np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))))
    return sp.csr_array((X.data[order], X.indices[order], X.indptr), X.shape)


def repeated(X):
    return sp.csr_array((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape)


def wide_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMATS = [sp.csr_matrix, sp.csc_array, sp.coo_array, sp.lil_matrix, sp.bsr_array]
FORMATS += [unsorted, repeated, wide_indices]


@pytest.mark.kernels
@pytest.mark.parametrize("solver", [s for s in EXACT_SOLVERS if s != "full"])
@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("shape", [(211, 67), (67, 211)], ids=["tall", "wide"])
def test_pca_gives_the_dense_answer(solver, layout, shape, dtype):
    X = sparse_data(*shape, dtype).asformat(layout)
    model, exact = PCA(4, svd_solver=solver).fit(X), reference.pca(X.toarray())
    assert_accurate(model, X)
    assert_close(model.mean_, exact.mean_, rounding(dtype, 211))
    assert_close(model.total_variance_, exact.total_variance_, ACCURACY[dtype].relative)


@sparse_models
@pytest.mark.parametrize("convert", FORMATS)
def test_any_format_gives_the_dense_answer(make, convert, dtype):
    X, array = convert(sparse_data(dtype=dtype)), sparse_data(dtype=dtype).toarray()
    model = make().fit(X)
    if hasattr(model, "singular_values_"):
        assert_accurate(model, array)
        expected = make().fit(array).explained_variance_ratio_
        assert_close(model.explained_variance_ratio_, expected, 10 * ACCURACY[dtype].relative)
    assert model.transform(X).dtype == dtype
    assert_close(model.transform(X), model.transform(array), rounding(dtype, 67))


@sparse_models
@pytest.mark.parametrize("convert", [unsorted, repeated])
def test_input_is_not_tidied_in_place(make, convert):
    X, before = convert(sparse_data()), convert(sparse_data())
    make().fit(X).transform(X)
    for name in ["data", "indices", "indptr"]:
        assert_array_equal(getattr(X, name), getattr(before, name))


@pytest.mark.parametrize("kind", ["int64", "uint8", "bool"])
def test_counts(kind):
    X = (10 * abs(sparse_data())).astype(kind)
    assert_accurate(PCA(4).fit(X), X)


def test_column_with_a_large_mean(dtype):
    X = sparse_data().toarray()
    X[:, 0] = 1e4 + noise(len(X), seed=4)
    X = sp.csr_array(X.astype(dtype))
    assert_accurate(PCA(4).fit(X), X)


def test_variance_fraction_and_randomized_solver():
    X = sparse_data()
    exact = reference.pca(X.toarray())
    k = np.searchsorted(np.cumsum(exact.explained_variance_ratio_), 0.7) + 1
    assert PCA(0.7).fit(X).n_components_ == k
    model = PCA(3, svd_solver="randomized", random_state=0).fit(X)
    assert_close(model.singular_values_, exact.singular_values_[:3], 1e-2)


def test_no_stored_entries():
    X = sp.csr_array((30, 9))
    assert_accurate(PCA(2).fit(X), X)


@sparse_models
@pytest.mark.parametrize(
    ("name", "value"),
    [("indices", 67), ("indices", -1), ("indptr", 10**6), ("indptr", -1), ("data", np.nan)],
)
@pytest.mark.parametrize("method", ["fit_transform", "transform"])
def test_damaged_matrix_is_an_error(make, name, value, method):
    model, X = make().fit(sparse_data()), sparse_data()
    getattr(X, name)[20] = value
    with pytest.raises(ValueError, match=r"(?i)ind|nan|sparse"):
        getattr(model, method)(X)


@linux_only
@pytest.mark.memory
def test_sparse_input_is_never_made_dense():
    code = """
        import numpy as np, scipy.sparse as sp, dimfold, helpers
        n, d = 50_000, 20_000  # 8 GB if dense
        rng = np.random.default_rng(0)
        cells = rng.integers(n, size=200_000), rng.zipf(1.3, 200_000) % d
        X = sp.csr_array((np.ones(200_000), cells), (n, d))
        helpers.cap_memory(400)
        for name in "PCA", "TruncatedSVD", "GaussianRandomProjection", "SparseRandomProjection":
            print(getattr(dimfold, name)(3).fit_transform(X).shape)
    """
    assert output_of(code, DIMFOLD_NUM_THREADS="2").splitlines() == ["(50000, 3)"] * 4


@pytest.mark.parametrize("options", [{}, {"algorithm": "arpack"}], ids=["default", "arpack"])
@pytest.mark.parametrize(
    "X", [decaying(), decaying(20, 90), sparse_data()], ids=["tall", "wide", "csr"]
)
def test_truncated_svd_matches_scikit_learn(X, options):
    ours = TruncatedSVD(3, **options).fit(X)
    theirs = decomposition.TruncatedSVD(3, algorithm="arpack", random_state=0).fit(X)
    assert_accurate(ours, X, squared=bool(options))
    for name in ["components_", "explained_variance_", "explained_variance_ratio_"]:
        assert_close(getattr(ours, name), getattr(theirs, name), 1e-6)
    Z = theirs.transform(X)
    assert_close(ours.transform(X), Z, 1e-6)
    assert_close(ours.inverse_transform(Z), theirs.inverse_transform(Z), 1e-6)


def test_truncated_svd_randomized():
    X = decaying(300, 90)
    model = TruncatedSVD(3, algorithm="randomized", n_iter=7, random_state=0).fit(X)
    assert_close(model.singular_values_, np.linalg.svd(X, compute_uv=False)[:3], 1e-4)
