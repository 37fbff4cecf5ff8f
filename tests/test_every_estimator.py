"""The hard inputs and the damaged files that can reach any estimator, for all of them."""

import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dimfold
from helpers import LINEAR_MODELS, assert_close, decaying, linux_only, noise, output_of

pytestmark = [
    pytest.mark.filterwarnings("ignore::dimfold.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

MODELS = {
    **LINEAR_MODELS,
    "zca": lambda: dimfold.PCA(5, whiten="zca"),
    "kernel": lambda: dimfold.KernelPCA(3, kernel="rbf", fit_inverse_transform=True),
    "landmarks": lambda: dimfold.KernelPCA(3, kernel="rbf", n_landmarks=20, random_state=0),
    "ica": lambda: dimfold.FastICA(3, random_state=0, max_iter=20),
    "cca": lambda: dimfold.CCA(2),
    "nmf": lambda: dimfold.NMF(3, random_state=0, max_iter=20),
    "tsne": lambda: dimfold.TSNE(perplexity=5, max_iter=250, random_state=0),
    "autoencoder": lambda: dimfold.Autoencoder(3, hidden=(8,), max_epochs=3, random_state=0),
}


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def sample(dtype="float64"):
    return np.abs(decaying(60, 8, dtype))


def fitted(name, X, model=None):
    return (model or MODELS[name]()).fit(X, noise(len(X), 3, seed=9))  # only CCA reads the second


def scores(name, X):
    return fitted(name, X).transform(X)


def packed_field(X):
    records = np.zeros(len(X), [("tag", "u1"), ("row", X.dtype, X.shape[1])])
    records["row"] = X
    return records["row"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "packed_field": packed_field,
    "negative_strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big_endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_matter(name, layout, dtype):
    X = sample(dtype)
    assert_array_equal(scores(name, LAYOUTS[layout](X)), scores(name, X))


def test_objects_convert_exactly(name):
    assert_array_equal(scores(name, sample().astype(object)), scores(name, sample()))


@pytest.mark.parametrize("kind", [complex, str])
def test_complex_and_text_are_refused(name, kind):
    with pytest.raises(ValueError, match="dtype"):
        fitted(name, sample().astype(kind))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_failed_fit_leaves_the_previous_one(name, value):
    X = sample()
    model, bad = fitted(name, X), X.copy()
    before = model.transform(X)
    bad[41, 5] = value
    for call in model.transform, lambda data: fitted(name, data, model):
        with pytest.raises(ValueError, match=r"row 41, column 5"):
            call(bad)
    assert_array_equal(model.transform(X), before)


def test_second_fit_leaves_no_trace_of_the_first(name):
    X = sample()
    model = fitted(name, np.abs(noise(70, 11, dtype="float32")))
    assert_array_equal(fitted(name, X, model).transform(X), scores(name, X))


def test_transform_changes_nothing(name):
    model = fitted(name, sample())
    before = pickle.dumps(model)
    model.transform(sample()[:7])
    assert pickle.dumps(model) == before


DEGENERATE = {
    "constant": lambda X: np.full_like(X, 0.1),
    "zero": np.zeros_like,
    "zero_strides": lambda X: np.broadcast_to(X[0], X.shape),
    "one_row": lambda X: X[:1],
    "one_column": lambda X: X[:, :1],
    "repeated_columns": lambda X: np.tile(X[:, :2], 4),
    "one_hot": lambda X: np.eye(8, dtype=X.dtype)[np.arange(60) % 3],
    "huge_first_row": lambda X: np.r_[1e7 * X[:1], X[1:]],
    "large_mean": lambda X: X + 1e4,
    "tiny": lambda X: X * 1e-25,
    "huge": lambda X: X * 1e25,
}
TOO_SMALL = ("one_row", "one_column")


@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_data_gives_finite_scores_or_a_clear_error(name, kind, dtype):
    X = DEGENERATE[kind](sample(dtype))
    try:
        Z = scores(name, X)
    except ValueError as error:
        assert kind in TOO_SMALL or "constant" in str(error) or "variance" in str(error), error
    else:
        assert len(Z) == len(X)
        assert np.isfinite(Z).all()


def test_eight_threads_share_one_model(name):
    X = sample()
    model = fitted(name, X)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.transform, [X] * 32))
    for Z in results:
        assert_array_equal(Z, results[0])


def large_scores(name):
    return scores(name, np.abs(decaying(400, 64, "float32")))


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fit_fork_fit(name):
    expected = large_scores(name)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(large_scores, [name]).get(120), expected)


def test_flipped_bytes_give_a_clear_error_or_the_right_model(name, tmp_path):
    X, path, rng = sample(), tmp_path / "model.npz", np.random.default_rng(0)
    model = fitted(name, X)
    model.save(path)
    whole, refused = np.fromfile(path, np.uint8), 0
    for _ in range(60):
        damaged = whole[
            : rng.choice([len(whole), rng.integers(1, len(whole))], p=[0.8, 0.2])
        ].copy()
        damaged[rng.integers(len(damaged), size=2)] ^= rng.integers(1, 256, 2, np.uint8)
        damaged.tofile(path)
        try:
            loaded = dimfold.load(path)
        except ValueError as error:
            assert "cannot load" in str(error)
            refused += 1
        else:
            assert_array_equal(loaded.transform(X), model.transform(X))
    assert refused


def test_arrays_of_the_wrong_size_are_refused_or_harmless(name, tmp_path):
    X, path = sample(), tmp_path / "model.npz"
    model = fitted(name, X)
    model.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    assert json.loads(arrays["header"].item())["format"] == 1
    for key, array in arrays.items():
        for axis in range(array.ndim):
            np.savez(path, **{**arrays, key: np.delete(array, 0, axis)})
            try:
                loaded = dimfold.load(path)
            except ValueError as error:
                assert "cannot load" in str(error)
            else:  # a history, such as a loss curve, may have any length
                assert_close(loaded.transform(X), model.transform(X), 0)


@linux_only
@pytest.mark.memory
def test_impossible_sizes_are_refused_under_a_cap():
    code = """
        import resource, warnings, numpy as np, dimfold, helpers
        warnings.simplefilter("ignore")
        tall, wide = np.broadcast_to(np.arange(4.0), (10**11, 4)), np.ones((3, 10**6), np.uint8)
        small, model = helpers.noise(30, 4), dimfold.PCA(2).fit(helpers.noise(30, 4))
        helpers.cap_memory(300)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        for call in [
            lambda: model.transform(tall),
            lambda: dimfold.covariance(wide),
            lambda: dimfold.PCA(2).partial_fit(wide),
            lambda: dimfold.PCA(2, svd_solver="covariance_eigh").fit(wide),
            lambda: dimfold.PCA(2, svd_solver="gram_eigh").fit(tall),
            lambda: dimfold.PCA(2, missing="impute").fit(tall),
            lambda: dimfold.svd(tall),
            lambda: dimfold.PCA(10**30).fit(small),
            lambda: dimfold.GaussianRandomProjection(10**14).fit(small),
            lambda: dimfold.GaussianRandomProjection(10**30).fit(small),
            lambda: dimfold.SparseRandomProjection(10**14).fit(small),
            lambda: dimfold.KernelPCA(2, kernel="rbf").fit(tall),
            lambda: dimfold.KernelPCA(2, kernel="rbf", n_landmarks=10**6).fit(tall),
            lambda: dimfold.FastICA(2).fit(tall),
            lambda: dimfold.NMF(10**12).fit(abs(small)),
            lambda: dimfold.NMF(2).fit(tall),
            lambda: dimfold.TSNE().fit(tall),
            lambda: dimfold.Autoencoder(2, hidden=(10**13,)).fit(small),
            lambda: dimfold.Autoencoder(2).fit(tall),
        ]:
            print(call.__code__.co_firstlineno, flush=True)
            try:
                call()
                print("accepted")
            except (MemoryError, ValueError):
                pass
    """
    assert "accepted" not in output_of(code)


@linux_only
@pytest.mark.memory
def test_a_million_calls_and_a_thousand_fits_leak_nothing():
    code = """
        import gc, resource, sys, warnings, numpy as np, test_every_estimator as every
        warnings.simplefilter("ignore")
        X = every.sample()
        project, x, z = every.fitted("pca", X).projector(), X[0], np.empty(5)
        held = project, x, z, x.dtype
        def work(calls, fits):
            references = sum(map(sys.getrefcount, held))
            for _ in range(calls // 2):
                project(x), project(x, out=z)
            assert sum(map(sys.getrefcount, held)) == references
            for i in range(fits):
                every.scores(list(every.MODELS)[i % len(every.MODELS)], X)
                every.fitted("pca", X).projector()(list(x))
                try:
                    project(x * np.nan)
                except ValueError:
                    pass
            gc.collect()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            return np.array([peak, sys.getallocatedblocks()])
        before = work(1000, 160)
        print(*(work(1_000_000, 1000) - before))
    """
    kilobytes, objects = map(int, output_of(code).split())
    assert kilobytes < 1024
    assert objects < 500
