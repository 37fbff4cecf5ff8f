"""Kernel PCA among its neighbours: scikit-learn, files, signals and memory."""

import inspect
import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.utils.estimator_checks import parametrize_with_checks

import dimfold
from dimfold import KernelPCA
from helpers import assert_close, decaying, linux_only, output_of

EXPECTED_FAILURES = {
    "check_fit2d_predict1d": "transform takes one 1-D vector and returns one 1-D vector",
}
PRECOMPUTED_FAILURES = {
    "check_estimators_nan_inf": "its rows with NaN also have the wrong width, which is named first",
}


def expected_failures(estimator):
    return EXPECTED_FAILURES | (PRECOMPUTED_FAILURES if estimator.kernel == "precomputed" else {})


@parametrize_with_checks(
    [
        KernelPCA(),
        KernelPCA(2, kernel="rbf"),
        KernelPCA(2, kernel="rbf", n_landmarks=10),
        KernelPCA(2, kernel="precomputed"),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "cosine"])
def test_namesake(kernel):
    Theirs, X = decomposition.KernelPCA, decaying(60, 5)
    assert set(inspect.signature(Theirs).parameters) <= set(inspect.signature(KernelPCA).parameters)
    theirs = Theirs(3, kernel=kernel, fit_inverse_transform=True).fit(X)
    ours = KernelPCA(**theirs.get_params()).fit(X)
    for name, value in vars(theirs).items():
        if name.endswith("_") and not name.startswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(value), name
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())
    assert_close(ours.eigenvectors_, theirs.eigenvectors_, 1e-8)
    assert_close(ours.transform(X + 0.1), theirs.transform(X + 0.1), 1e-8)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "cosine"}, {"kernel": "rbf"}, {"kernel": "poly", "n_landmarks": 20}]
)
def test_save_and_pickle_keep_the_bits(options, container, dtype, tmp_path):
    X = decaying(60, 10, dtype)
    model = KernelPCA(3, fit_inverse_transform=True, **options).fit(container(X))
    model.save(tmp_path / "model.npz")
    for twin in dimfold.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.transform(X), model.transform(X))
        assert_array_equal(twin.reconstruct(X), model.reconstruct(X))


def load_literal(folder, **changes):
    attributes = {
        **{"n_features_in_": 1, "n_components_": 1, "n_iter_": 1, "kernel_": "poly"},
        **{"gamma_": 1.0, "degree_": 2.0, "coef0_": 0.0, "offset_": 4.0, "single_": False},
        **{"inverse_offset_": 0.0, "inverse_single_": False},
    }
    arrays = {
        "X_fit_": np.array([[1.0], [3.0]]),
        "eigenvalues_": np.array([32.0]),
        "eigenvectors_": np.array([[1.0], [-1.0]]) / 2**0.5,
        "weights_": np.array([[0.125], [-0.125]]),
        "centre_": np.array([1.0, 41.0]),
        "X_transformed_fit_": np.array([[4.0], [-4.0]]),
        "mean_": np.array([2.0]),
        "inverse_weights_": np.array([[-1.0], [1.0]]),
        "inverse_centre_": np.array([256.0, 256.0]),
    }
    params = {"n_components": 1, "kernel": "poly", "degree": 2, "coef0": 0}
    header = {"format": 1, "class": "KernelPCA", "params": params, "attributes": attributes}
    np.savez(folder / "model.npz", header=np.array(json.dumps(header)), **arrays | changes)
    return dimfold.load(folder / "model.npz")


def test_format_1(tmp_path):
    """Every later release must open this file. Never change it."""
    model = load_literal(tmp_path)
    assert_allclose(model.transform([[1.0], [2.0]]), [[4], [1]], rtol=1e-14)  # 5 − x²
    assert_allclose(model.inverse_transform([1.0]), [2], rtol=1e-14)


def test_a_file_whose_sizes_disagree_is_refused(tmp_path):
    with pytest.raises(ValueError, match="do not fit"):
        load_literal(tmp_path, X_fit_=np.ones((3, 1))).transform([1.0])


def test_the_model_keeps_its_own_rows_and_serves_many_threads():
    X = decaying(300, 10)
    rows = X.copy()
    model = KernelPCA(3, kernel="rbf").fit(rows)
    rows[:] = 0
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.transform, [X] * 8))
    assert_array_equal(results, [KernelPCA(3, kernel="rbf").fit(X).transform(X)] * 8)


def test_verbose_draws_a_bar(capfd):
    KernelPCA(2, kernel="rbf", verbose=True).fit(decaying())
    assert "KernelPCA" in capfd.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_fit_and_keeps_the_previous_one():
    code = """
        import os, signal, threading, dimfold, helpers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = helpers.noise(400_000, 16, dtype="float32")
        for options in {"cache_size": 0}, {"n_landmarks": 4000}:
            model = dimfold.KernelPCA(3, kernel="rbf", **options).fit(X[:50])
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                model.fit(X)
            except KeyboardInterrupt:
                print(len(model.eigenvectors_))
    """
    assert output_of(code, timeout=60, DIMFOLD_NUM_THREADS="2").split() == ["50", "50"]


def test_a_dense_solve_that_cannot_fit_is_refused_with_the_way_out():
    with pytest.raises(MemoryError, match="n_landmarks"):
        KernelPCA(kernel="rbf").fit(np.broadcast_to(1.0, (3_000_000, 2)))


@linux_only
def test_an_exact_fit_needs_no_room_for_the_matrix():
    code = """
        import dimfold, helpers
        X = helpers.decaying(6000, 2)  # half of the matrix takes 144 MB
        helpers.cap_memory(80)
        print(dimfold.KernelPCA(2, kernel="rbf", gamma=0.01).fit_transform(X).shape)
    """
    assert output_of(code, DIMFOLD_NUM_THREADS="2") == "(6000, 2)"
