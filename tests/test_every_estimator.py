"""The hard inputs that can reach any estimator, for all of them."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from estimators import MODELS, fitted, sample, scores
from helpers import decaying, dense, linux_only, noise

pytestmark = [
    pytest.mark.filterwarnings("ignore::dimfold.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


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


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("kind", [complex, str])
def test_complex_and_text_are_refused(name, kind, boxed):
    bad = sample().astype(kind)
    if boxed:
        bad = np.array([list(row) for row in bad], dtype=object)
    model = fitted(name, sample())
    calls = [model.transform, lambda X: fitted(name, X), getattr(model, "partial_fit", None)]
    for call in filter(None, [*calls, name == "cca" and (lambda y: model.fit(sample(), y))]):
        with pytest.raises(ValueError, match="dtype"):
            call(bad)


def test_strided_row_equals_its_copy(name):
    model, row = fitted(name, sample()), np.asfortranarray(sample())[3:4]
    assert_array_equal(model.transform(row), model.transform(row.copy()))


def test_zero_strides_equal_their_copy(name):
    model, X = fitted(name, sample()), np.broadcast_to(sample()[:, :1], (60, 8))
    assert_array_equal(model.transform(X), model.transform(X.copy()))


def test_errors_name_the_row_in_the_whole_input(name):
    model, bad = fitted(name, sample()), np.tile(sample(), (100, 1))
    bad[5000, 3] = np.nan
    for method in "transform", "reconstruction_error", "hotelling_t2", "score_samples":
        if hasattr(model, method):
            with pytest.raises(ValueError, match="row 5000, column 3"):
                getattr(model, method)(bad)


def untidy(X):
    """X as CSR with int64 indices that fall, and each entry split in two halves."""
    tidy = sp.csr_array(X[:, ::-1])
    parts = np.repeat(tidy.data / 2, 2), np.repeat(7 - tidy.indices, 2), 2 * tidy.indptr
    return sp.csr_array((parts[0], *(part.astype(np.int64) for part in parts[1:])), X.shape)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("ica", "cca")])
def test_untidy_sparse_input_equals_the_tidy_one(name):
    X = sample() * (noise(60, 8) > 0)
    X[7] = 0
    assert_array_equal(dense(scores(name, untidy(X))), dense(scores(name, sp.csr_array(X))))
    bad = untidy(X)
    bad.indices[5] = 8
    with pytest.raises(ValueError, match="range"):
        fitted(name, bad)


@pytest.mark.parametrize("name", ["zca", "ica", "cca"])
def test_fit_transform_equals_transform(name):
    Z = MODELS[name]().fit_transform(sample(), noise(60, 3, seed=9))
    assert_array_equal(Z[0] if name == "cca" else Z, scores(name, sample()))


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
