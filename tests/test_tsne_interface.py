"""t-SNE as an estimator: input, errors, threads, files and scikit-learn's protocol."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.utils.estimator_checks import parametrize_with_checks

import dimfold
from dimfold import TSNE
from helpers import noise, output_of
from test_format_1 import load
from test_tsne import clusters, every_metric, quick


@parametrize_with_checks(
    [TSNE(perplexity=2, max_iter=250)],
    expected_failed_checks=lambda _: {
        "check_fit2d_predict1d": "transform takes one 1-D vector and returns one 1-D vector"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_namesake_takes_the_arguments_and_has_the_attributes():
    X = clusters(20)
    theirs = manifold.TSNE(perplexity=5, max_iter=250, method="exact").fit(X)
    for name, parameter in inspect.signature(manifold.TSNE).parameters.items():
        assert inspect.signature(TSNE).parameters[name].default == parameter.default
    ours = TSNE(**theirs.get_params()).fit(X)
    for name, value in vars(theirs).items():
        if name.endswith("_") and not name.startswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(value), name
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def packed_field(X):
    records = np.zeros(len(X), [("flag", "u1"), ("x", X.dtype, X.shape[1])])
    records["x"] = X
    return records["x"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "record": packed_field,
    "frame": pd.DataFrame,
    "csr": scipy.sparse.csr_array,
    "coo": scipy.sparse.coo_matrix,
}


@pytest.mark.parametrize("arrange", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_give_the_same_bits(arrange, dtype):
    X, new = clusters(60, dtype=dtype), clusters(9, dtype=dtype, seed=1)
    model, clean = quick().fit(arrange(X)), quick().fit(X)
    assert model.embedding_.dtype == model.transform(new).dtype == dtype
    assert_array_equal(model.embedding_, clean.embedding_)
    assert_array_equal(model.transform(arrange(new)), clean.transform(new))


@pytest.mark.parametrize("stored", ["uint8", "int16", "int64", "bool", "float16"])
def test_other_dtypes_give_the_map_of_their_values(stored):
    X = (5 * clusters(60)).clip(0).astype(stored)
    wide = X.astype("float32" if stored == "float16" else "float64")
    Y, expected = quick().fit_transform(X), quick().fit_transform(wide)
    assert Y.dtype == expected.dtype
    assert_array_equal(Y, expected)


def test_the_model_does_not_share_the_callers_arrays():
    X, start, new = clusters(60), noise(60, 2), clusters(5, seed=1)
    model = quick(init=start)
    Y = model.fit_transform(X)
    before = model.transform(new)
    X[:], Y[:] = 0, 0
    assert_array_equal(model.set_params(metric="cosine").transform(new), before)
    assert_array_equal(start, noise(60, 2))


def test_threads_do_not_change_the_bits():
    X, new = clusters(3000, dtype="float32"), clusters(200, seed=1)
    one, three = (TSNE(perplexity=5, max_iter=301, n_threads=n).fit(X) for n in (1, 3))
    assert_array_equal(one.embedding_, three.embedding_)
    assert one.kl_divergence_ == three.kl_divergence_
    expected = one.transform(new)
    with ThreadPoolExecutor(8) as pool:
        for placed in pool.map(three.transform, [new] * 8):
            assert_array_equal(placed, expected)


def test_only_a_random_start_uses_the_seed():
    def differ(init):
        a, b = (quick(init=init, random_state=seed).fit_transform(clusters(40)) for seed in (0, 1))
        return not np.array_equal(a, b)

    assert differ("random")
    assert not differ("pca")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"perplexity": 40}, "less than n_samples=40, got 40"),
        ({"perplexity": 0}, "perplexity .* above 0, got 0"),
        ({"n_components": 4}, "from 1 to 3, got 4"),
        ({"early_exaggeration": 0.5}, "at least 1, got 0.5"),
        ({"learning_rate": "fast"}, "'auto' or .*, got 'fast'"),
        ({"learning_rate": 1e300, "n_components": 1}, "diverged"),
        ({"max_iter": 10}, "at least 250, got 10"),
        ({"metric": "manhattan"}, "'cosine'.*got 'manhattan'"),
        ({"metric_params": {"p": 3}}, "metric_params"),
        ({"metric": "precomputed"}, r"square matrix, got shape \(40, 7\)"),
        ({"init": "spectral"}, "'random', got 'spectral'"),
        ({"init": np.zeros((39, 2))}, r"\(40, 2\), got \(39, 2\)"),
        ({"init": np.full((40, 2), np.nan)}, "init .* got nan"),
        ({"method": "fft"}, "'exact', got 'fft'"),
        ({"angle": 2}, "from 0 to 1, got 2"),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_the_fit(params, message):
    model = quick().fit(clusters(30))
    before = model.embedding_
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(clusters(40))
    assert model.embedding_ is before


@every_metric
@pytest.mark.parametrize("init", ["pca", "random"])
def test_nan_is_located(metric, init):
    X = np.abs(noise(30, 30))
    model = quick(metric=metric, init=init).fit(X)
    X[4, 2] = np.nan
    for call in model.fit, model.transform:
        with pytest.raises(ValueError, match="NaN in row 4, column 2"):
            call(X)


def test_impossible_distances_are_refused():
    with pytest.raises(ValueError, match="row 0, column 1 must be at least 0"):
        quick(metric="precomputed").fit(np.eye(30) - 1)
    with pytest.raises(ValueError, match="row 0 is over 1e18 times"):
        quick().fit(clusters(30)).transform(np.full(7, 1e30))


def test_ctrl_c_stops_each_stage_and_keeps_the_previous_fit():
    code = """
        import os, signal, threading, dimfold, helpers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        small, large = helpers.noise(500, 8), helpers.noise(400_000, 8, dtype="float32")
        model = dimfold.TSNE(max_iter=250, init="random").fit(small)
        before = model.embedding_
        model.set_params(max_iter=10**9, n_iter_without_progress=10**9, min_grad_norm=0)
        for call, X in (model.fit, large), (model.fit, small), (model.transform, large):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                call(X)
            except KeyboardInterrupt:
                print(model.embedding_ is before)
    """
    assert output_of(code, timeout=30, DIMFOLD_NUM_THREADS="2").split() == ["True"] * 3


def test_verbose_draws_a_bar(capsys):
    quick(verbose=2).fit(clusters(30))
    assert "TSNE" in capsys.readouterr().err


@every_metric
def test_files_and_pickles_place_points_alike(metric, dtype, tmp_path):
    X, new = clusters(40, dtype=dtype), clusters(5, seed=1)
    if metric == "precomputed":
        X, new = cdist(X, X).astype(dtype), cdist(new, X)
    model = quick(metric=metric, init=noise(40, 2)).fit(X)
    model.save(tmp_path / "model.npz")
    for twin in dimfold.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert twin.kl_divergence_ == model.kl_divergence_
        assert_array_equal(twin.transform(new), model.transform(new))


ATTRIBUTES = {"kl_divergence_": 0.5, "learning_rate_": 50.0, "n_iter_": 1000}


def test_format_1(tmp_path):
    arrays = {"embedding_": np.array([[-2.0, 1], [2, 1], [0, 9]]), "X_fit_": np.eye(3)}
    attributes = {**ATTRIBUTES, "effective_metric_": "euclidean"}
    model = load(tmp_path, "TSNE", {"perplexity": 1.0}, attributes, arrays)
    assert_array_equal(model.transform([0.0, 1, 0]), [2, 1])
    assert_allclose(model.transform([0.0, 0.1, 0.9]), [0, 9], atol=0.5)


def test_an_inconsistent_model_raises():
    model = quick().fit(clusters(30))
    model.embedding_ = model.embedding_[:10]
    with pytest.raises(ValueError, match="a point per training sample"):
        model.transform(np.ones(7))
