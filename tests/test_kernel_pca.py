"""Kernel PCA against its definition, on ordinary and on hard input."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import dimfold
from dimfold import KernelPCA
from helpers import accuracy, assert_close, assert_orthonormal, decaying, noise
from reference import kernel_pca as reference

KERNELS = ["linear", "poly", "rbf", "laplacian", "sigmoid", "cosine"]


def assert_matches(model, X, new, expected):
    """The accuracy of PCA. A score may be off by residual·λ₁/gap of the largest."""
    values, scores, new_scores = expected
    tol = accuracy(X)
    Z = model.fit_transform(X)
    assert Z.dtype == model.eigenvalues_.dtype == model.transform(new).dtype == X.dtype
    found = np.sqrt(model._fitted["eigenvalues_"])
    assert_allclose(found, np.sqrt(values), rtol=tol.relative, atol=tol.floor * found[0])
    assert_orthonormal(model.eigenvectors_.T, tol.orthonormal)
    bound = tol.residual * values[0] / np.abs(np.diff(values)).min()
    assert_close(Z, scores, bound)
    assert_close(model.transform(X), scores, bound)
    assert_close(model.transform(new), new_scores, bound)
    assert_close(model.transform(new[0]), new_scores[0], bound * 10)


@cache
def ordinary(kernel, dtype):
    X = decaying(530, 11, dtype, mean=0.5)
    return X[:500], X[500:], reference.fit(X[:500], 3, X[500:], kernel=kernel)


@pytest.mark.kernels
@pytest.mark.parametrize("solver", ["dense", "krylov"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_matches_the_definition(kernel, solver, dtype):
    assert_matches(KernelPCA(3, kernel=kernel, eigen_solver=solver), *ordinary(kernel, dtype))


def far_clusters():
    X = decaying(130, 12)
    X[::3] += 1e5
    return X


HARD = {
    "off centre": (decaying(130, 12, mean=1e4), {"kernel": "rbf"}),
    "off centre, laplacian": (decaying(130, 12, mean=1e4), {"kernel": "laplacian"}),
    "off centre, linear": (decaying(130, 12, mean=1e4), {"kernel": "linear"}),
    "off centre, cosine": (decaying(130, 12, mean=1e3), {"kernel": "cosine"}),
    "off centre, poly": (decaying(130, 12, mean=1e3), {"kernel": "poly"}),
    "far clusters": (far_clusters(), {"kernel": "rbf"}),
    "nearly constant kernel": (decaying(130, 12), {"kernel": "rbf", "gamma": 1e-9}),
    "tiny": (decaying(130, 12) * 1e-25, {"kernel": "rbf"}),
    "tiny, with a gamma to suit": (decaying(130, 12) * 1e-25, {"kernel": "rbf", "gamma": 1e49}),
    "huge, with a gamma to suit": (decaying(130, 12) * 1e25, {"kernel": "rbf", "gamma": 1e-51}),
    "beyond float32 inside": (decaying(130, 12) * 1e7, {"kernel": "poly"}),
    "fractional degree": (decaying(130, 12, mean=5), {"kernel": "poly", "degree": 2.5}),
    "one column": (decaying(130, 1), {"kernel": "rbf"}),
    "wide": (decaying(60, 1100), {"kernel": "rbf", "gamma": 0.05}),
}


@pytest.mark.kernels
@pytest.mark.parametrize(("X", "kernel"), HARD.values(), ids=HARD)
def test_hard_input(X, kernel, dtype):
    X, new = X[10:].astype(dtype), X[:10].astype(dtype)
    model = KernelPCA(3, eigen_solver="krylov", **kernel)
    assert_matches(model, X, new, reference.fit(X, 3, new, **kernel))


@pytest.mark.kernels
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("fraction", [None, 100, 261], ids=["whole", "in training", "in a query"])
@pytest.mark.parametrize("apart", [30, 1e3, 1e9])
def test_far_clusters_of_long_rows_of_whole_numbers(apart, fraction, order):
    X = np.rint(3 * decaying(270, 1100, rank=5, mean=0) + noise(270, 1100))
    X[::3] += apart
    if fraction:
        X[fraction] += 0.1
    X, new = np.asarray(X[:260], order=order), X[260:]
    expected = reference.fit(X, 3, new, kernel="rbf", gamma=4e-4)
    assert_matches(KernelPCA(3, kernel="rbf", gamma=4e-4), X, new, expected)


def long_rows(kind):
    X = decaying(210, 300, rank=20, mean=0)
    if kind == "far clusters":
        X[::3] += 1e3
    if kind == "an outlier between the probes":
        X[1] += 1e7
    if kind in ("bytes", "counts", "huge integers"):
        X = np.rint((X - X.min()) * (255 / np.ptp(X)))
        X = {"bytes": X.astype("u1"), "counts": 50 * X.astype("i4")}.get(
            kind, X.astype("i8") + 2**40
        )
    return X + 1e6 if kind == "off centre" else X.astype(kind) if kind == "float32" else X


@pytest.mark.parametrize("rows", [20, 200])
@pytest.mark.parametrize("reach", [1e-9, 1])
@pytest.mark.parametrize(
    "kind",
    [
        *("plain", "float32", "off centre", "far clusters", "an outlier between the probes"),
        *("bytes", "counts", "huge integers"),
    ],
)
def test_rows_longer_than_they_are_many(kind, reach, rows):
    data = long_rows(kind)
    X, floats = data[:rows], data.astype(kind if kind == "float32" else float)
    gamma = reach / np.sum((floats[2] - floats[4]) ** 2, dtype=float)
    values, scores, _ = reference.fit(floats[:rows], 3, floats[200:], kernel="rbf", gamma=gamma)
    model, tol = KernelPCA(3, kernel="rbf", gamma=gamma), accuracy(floats)
    Z = model.fit_transform(X)
    assert_allclose(
        model.eigenvalues_**0.5, values**0.5, tol.relative, tol.floor * values[0] ** 0.5
    )
    assert_close(Z, scores, tol.residual * values[0] / np.abs(np.diff(values)).min())


def test_nan_in_long_rows_is_located():
    X = noise(60, 300)
    X[1, 250] = np.nan
    with pytest.raises(ValueError, match="NaN in row 1, column 250"):
        KernelPCA(2, kernel="rbf").fit(X)


@pytest.mark.parametrize("value", [0, 7, 0.1])
def test_equal_long_rows_have_no_variance(value):
    assert_array_equal(KernelPCA(2, kernel="rbf").fit_transform(np.full((400, 500), value)), 0)


def test_float32_is_used_only_where_it_resolves_the_last_component():
    X = decaying(300, 2, "float32")
    assert KernelPCA(2, kernel="rbf", eigen_solver="krylov").fit(X).single_
    steep = KernelPCA(12, kernel="rbf", gamma=1e-3, eigen_solver="krylov").fit(X)
    values = reference.fit(X, 12, X[:1], kernel="rbf", gamma=1e-3)[0]
    assert not steep.single_
    assert_allclose(steep.eigenvalues_**0.5, values**0.5, rtol=1e-4, atol=1e-6 * values[0] ** 0.5)


@pytest.mark.parametrize("k", [30, 250])
def test_a_fit_in_float64_may_map_in_float32(k):
    X, new = np.split(noise(310, 200, dtype="float32"), [300])
    model = KernelPCA(k, kernel="rbf", eigen_solver="dense").fit(X)
    precise = KernelPCA(k, kernel="rbf", eigen_solver="dense").fit(X.astype(float))
    assert model.single_
    assert_close(model.transform(new), precise.transform(new.astype(float)), 1e-4)


def test_precomputed_and_callable_kernels(dtype):
    X, new, expected = ordinary("poly", dtype)
    K, rows = (reference.kernel_matrix(A, X, "poly").astype(dtype) for A in (X, new))
    for solver in "dense", "krylov":
        assert_matches(KernelPCA(3, kernel="precomputed", eigen_solver=solver), K, rows, expected)
    model = KernelPCA(3, kernel=lambda x, y, p: (x @ y / 11 + 1) ** p, kernel_params={"p": 2})
    assert_matches(model, X[:40], new, reference.fit(X[:40], 3, new, kernel="poly", degree=2))


def test_randomized_solver():
    X, _, (values, *_) = ordinary("rbf", "float64")
    model = KernelPCA(3, kernel="rbf", eigen_solver="randomized", random_state=0).fit(X)
    assert_allclose(model.eigenvalues_, values, rtol=1e-6)


def test_rank_decides_the_number_of_components(dtype):
    X = decaying(100, 3, dtype, mean=10)
    assert KernelPCA().fit_transform(X).shape == (100, 3)
    assert KernelPCA(kernel="poly", degree=2).fit(X).n_components_ == 9
    assert KernelPCA(kernel="precomputed").fit(X @ X.T).n_components_ == 3
    assert KernelPCA(kernel="cosine").fit(np.outer(range(1, 50), [1, 2, 3.3])).n_components_ == 0
    assert KernelPCA(5, remove_zero_eig=True).fit(X).n_components_ == 3
    for options in {}, {"kernel": "poly", "degree": 1, "eigen_solver": "krylov"}:
        model = KernelPCA(5, **options).fit(X)
        assert_array_equal(model.eigenvalues_ > 0, [1, 1, 1, 0, 0])
        assert_orthonormal(model.eigenvectors_.T, accuracy(X).orthonormal)
        assert not model.transform(X)[:, 3:].any()


def test_an_indefinite_kernel_gives_no_nan():
    X = 3 * noise(60, 4)
    model = KernelPCA(60, kernel="sigmoid", fit_inverse_transform=True).fit(X)
    assert model.eigenvalues_.min() == 0
    assert np.isfinite(model.reconstruct(X)).all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rows", [1, 50])
def test_constant_data(kernel, rows, dtype):
    X = np.full((rows, 10), 0.7, dtype)
    assert KernelPCA(kernel=kernel).fit(X).transform(X).shape == (rows, 0)
    landmarks = None if kernel == "sigmoid" else 5
    for options in {"eigen_solver": "krylov"}, {"n_landmarks": landmarks, "random_state": 0}:
        assert not KernelPCA(1, kernel=kernel, **options).fit(X).transform(X + 1).any()


def test_equal_eigenvalues(dtype):
    X = 1e3 * noise(300, 20, dtype=dtype)  # every row is far from every other
    model = KernelPCA(20, kernel="rbf", eigen_solver="krylov").fit(X)
    assert_allclose(model.eigenvalues_, 1, rtol=accuracy(X).relative)
    assert_close(model.transform(X), model.eigenvectors_, accuracy(X).residual)


@pytest.mark.parametrize("kernel", KERNELS)
def test_preimages(kernel):
    X = decaying(210, 4, mean=2)
    model = KernelPCA(3, kernel=kernel, gamma=0.05, alpha=0.1, fit_inverse_transform=True)
    Z = model.fit_transform(X)
    expected = reference.preimages(Z, X, Z[:9] / 2, 0.1, kernel=kernel, gamma=0.05)
    assert_close(model.inverse_transform(Z[:9] / 2), expected, 1e-8)
    assert_close(model.dual_coef_, (X - model.inverse_transform(Z)) / 0.1, 1e-6)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "n_landmarks": 40}])
def test_the_inverse_restores_the_mean(options, dtype):
    X = decaying(100, 3, dtype, mean=1e3)
    model = KernelPCA(3, alpha=0.1, fit_inverse_transform=True, random_state=0, **options)
    back = model.fit(X).reconstruct(X)
    assert back.dtype == X.dtype
    assert_close(back.mean(axis=0, dtype=float), X.mean(axis=0, dtype=float), 1e-7)
    assert (back - X).var() < X.var(axis=0).mean() / 2


def test_a_linear_inverse_with_no_penalty_is_exact():
    X = decaying(50, 3, mean=100)
    assert_close(KernelPCA(5, alpha=0, fit_inverse_transform=True).fit(X).reconstruct(X), X, 1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_landmarks_give_the_nystroem_approximation(kernel, dtype):
    X, _, (exact, *_) = ordinary(kernel, dtype)
    model = KernelPCA(3, kernel=kernel, n_landmarks=260, random_state=0)
    Z, rows, tol = model.fit_transform(X), model.landmark_indices_, accuracy(X)
    assert len(set(rows)) == 260
    assert_array_equal(model.X_fit_, X[rows])
    expected = reference.nystroem_values(X, rows, 3, kernel=kernel)
    assert_allclose(model.eigenvalues_, expected, rtol=tol.relative)
    assert_allclose(model.eigenvalues_, exact, rtol=0.05)
    assert_close(model.transform(X), Z, tol.residual)


def test_enough_landmarks_are_exact():
    X = decaying(80, 6)
    options = {"kernel": "rbf", "fit_inverse_transform": True}
    exact, model = KernelPCA(3, **options), KernelPCA(3, n_landmarks=99, random_state=0, **options)
    assert_close(model.fit_transform(X), exact.fit_transform(X), 1e-8)
    assert_close(model.reconstruct(X), exact.reconstruct(X), 1e-6)


def test_landmarks_stop_at_the_rank_and_find_a_rare_cluster():
    X = noise(5000, 2)
    assert (
        len(KernelPCA(kernel="poly", degree=2, n_landmarks=50, random_state=0).fit(X).X_fit_) == 6
    )
    steep = KernelPCA(kernel="rbf", n_landmarks=300, random_state=0).fit(X[:400])
    assert_orthonormal(steep.eigenvectors_.T, 1e-12)
    X *= 1e-3
    X[:2] += 10
    model = KernelPCA(1, kernel="rbf", n_landmarks=4, random_state=0).fit(X)
    assert model.landmark_indices_.min() < 2


@pytest.mark.parametrize("options", [{}, {"n_landmarks": 30, "random_state": 0}])
def test_bits_do_not_depend_on_threads_or_the_cache(options, dtype):
    X = decaying(1000, 12, dtype)
    options = {"kernel": "rbf", "eigen_solver": "krylov", "random_state": 0, **options}
    first = KernelPCA(3, n_threads=1, **options).fit(X).transform(X)
    for threads, megabytes in (3, None), (2, 1), (1, 0):
        model = KernelPCA(3, n_threads=threads, cache_size=megabytes, **options)
        assert_array_equal(model.fit(X).transform(X), first)


@pytest.mark.parametrize("kernel", KERNELS)
def test_layouts_and_dtypes(kernel):
    X = np.abs(decaying(70, 10, mean=0)).round()
    model = KernelPCA(3, kernel=kernel, fit_inverse_transform=True)
    Z, back = model.fit(X).transform(X), model.reconstruct(X)
    others = [np.asfortranarray(X), X[::-1].copy()[::-1], X.astype(">f8"), X.astype(np.uint8)]
    for other in *others, X.tolist(), scipy.sparse.csr_array(X), scipy.sparse.csc_matrix(X):
        assert_close(model.fit(other).transform(other), Z, 1e-8)
        assert_close(model.reconstruct(other), back, 1e-8)
    half = model.fit(X.astype(np.float16)).transform(X.astype(np.float16))
    assert half.dtype == np.float32
    assert_close(half, Z, 1e-4)
    assert model.transform(X[:0]).shape == (0, 3)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "sigmoid"])
def test_very_sparse_rows(kernel, dtype):
    X = noise(260, 200, dtype=dtype)
    X[np.abs(X) < 2.3] = 0
    X[:, 0] *= 4
    model = KernelPCA(3, kernel=kernel, eigen_solver="krylov")
    Z, sparse = model.fit(X).transform(X), scipy.sparse.csr_array(X)
    values = model.eigenvalues_
    assert_allclose(model.fit(sparse).eigenvalues_, values, rtol=accuracy(X).relative)
    for rows in X, sparse, sparse.tocsc():
        assert_close(model.transform(rows), Z, accuracy(X).residual)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(kernel, bad, dtype):
    X = decaying(100, 10, dtype)
    model = KernelPCA(2, kernel=kernel, eigen_solver="krylov").fit(X)
    before, broken = model.transform(X), X.copy()
    broken[99, 7] = bad
    for method in model.fit, model.transform:
        with pytest.raises(ValueError, match="row 99, column 7"):
            method(broken)
    assert_array_equal(model.transform(X), before)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_components": 21}, "n_samples=20, got 21"),
        ({"n_components": 0}, "n_components"),
        ({"kernel": "gauss"}, "'rbf'.*'gauss'"),
        ({"gamma": -1}, "gamma"),
        ({"degree": None}, "degree"),
        ({"coef0": np.nan}, "coef0"),
        ({"eigen_solver": "qr"}, "eigen_solver"),
        ({"n_components": 5, "n_landmarks": 4}, "at least 5, got 4"),
        ({"kernel": "sigmoid", "n_landmarks": 4}, "n_landmarks"),
        ({"kernel": "precomputed", "fit_inverse_transform": True}, "precomputed"),
        ({"kernel": "precomputed"}, "symmetric"),
        ({"kernel": "poly", "degree": 0.5, "coef0": -9}, "not finite"),
        ({"kernel": "poly", "degree": 5000}, "not finite"),
        ({"kernel": lambda x, y: np.nan}, "finite"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(ValueError, match=words):
        KernelPCA(**options).fit(noise(20, 20))


def test_stopping_short_warns():
    with pytest.warns(dimfold.ConvergenceWarning):
        KernelPCA(3, kernel="rbf", eigen_solver="krylov", max_iter=1).fit(noise(200, 9))


def test_a_refit_leaves_no_trace():
    X = decaying(50, 4)
    model = KernelPCA(2, kernel="rbf", n_landmarks=9, fit_inverse_transform=True).fit(X)
    model.set_params(n_landmarks=None, fit_inverse_transform=False).fit(X)
    assert not hasattr(model, "landmark_indices_")
    assert not hasattr(model, "dual_coef_")
    with pytest.raises(dimfold.NotFittedError, match="fit_inverse_transform"):
        model.reconstruct(X)
