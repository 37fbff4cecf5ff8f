"""Streams that start with fewer rows than columns, and streams too wide for a square matrix."""

import copy
import pickle

import numpy as np
import pytest

import dimfold
from dimfold import PCA, IncrementalPCA
from helpers import assert_accurate, assert_close, decaying, fitted_state, noise, rounding

streaming = pytest.mark.parametrize("Model", [PCA, IncrementalPCA])


@streaming
@pytest.mark.parametrize("step", [1, 17, 79, 80])
def test_every_stage_gives_the_one_shot_answer(Model, step, dtype):
    X, model = decaying(120, 80, dtype, mean=100), Model(3)
    for end in range(step, 120 + step, step):
        model.partial_fit(X[end - step : end])
        if end > 3:
            assert_accurate(model, X[:end], squared=True)


@streaming
@pytest.mark.parametrize("rows", [30, 100])
def test_weights_in_some_batches(Model, rows):
    X, weights = decaying(rows, 80), np.arange(10.0) % 3
    model = Model(3).partial_fit(X[:5]).partial_fit(X[5:15], sample_weight=weights)
    repeated = np.r_[X[:5], X[5:15].repeat(weights.astype(int), axis=0), X[15:]]
    weights[:] = 7  # the stream must have its own copy
    assert_accurate(model.partial_fit(X[15:]), repeated, squared=True)


@streaming
def test_batches_in_different_dtypes_and_a_reused_buffer(Model):
    X = np.rint(20 * decaying(40, 80))
    buffer, model = X[:20].astype("float32"), Model(3)
    model.partial_fit(buffer).partial_fit(X[:0])
    buffer[:] = 0
    assert_accurate(model.partial_fit(X[20:].astype("int16")), X, squared=True)


@streaming
@pytest.mark.parametrize("rows", [2, 100], ids=["held", "summed"])
def test_rejected_batch_changes_nothing(Model, rows):
    X = decaying(30, 80)
    model = Model(3).partial_fit(X[:20])
    with pytest.raises(ValueError, match="NaN in row 1"):
        model.partial_fit(np.r_[X[:1], np.full((rows - 1, 80), np.nan)])
    expected = Model(3).partial_fit(X[:20]).partial_fit(X[20:])
    assert fitted_state(model.partial_fit(X[20:])) == fitted_state(expected)


@streaming
def test_more_components_than_rows(Model):
    X = decaying(4, 80)
    model = Model(6).partial_fit(X)
    assert model.components_.shape == (6, 80)
    assert_close(model.singular_values_, np.r_[PCA(3).fit(X).singular_values_, 0, 0, 0], 1e-7)


@streaming
def test_copies_have_the_same_fit_but_not_the_rows(Model, dtype, tmp_path):
    X = decaying(100, 80, dtype)
    model = Model(3).partial_fit(X[:20])
    pickled = pickle.dumps(model)
    model.save(tmp_path / "model")
    for stored in pickled, (tmp_path / "model").read_bytes():
        assert not any(row.astype(kind).tobytes() in stored for row in X[1:20] for kind in "fd")
    for twin in pickle.loads(pickled), dimfold.load(tmp_path / "model"), copy.deepcopy(model):
        assert fitted_state(twin) == fitted_state(model)
        assert_accurate(twin.partial_fit(X[20:]), X, squared=True)


@pytest.mark.parametrize(("k", "rows"), [(None, 25), (3, 12), (3, 60)])
def test_sketch_is_exact_up_to_its_rank(k, rows, dtype):
    X = decaying(rows, 5000, dtype, rank=None if rows < 60 else 9, mean=0.1)
    model = IncrementalPCA(k)
    for batch in np.array_split(X, 1 if k is None else 4):
        model.partial_fit(batch)
    assert_accurate(model, X, squared=True)
    assert_close(model.var_, X.var(axis=0, dtype=np.float64), rounding(dtype, rows))
    assert fitted_state(pickle.loads(pickle.dumps(model))) == fitted_state(model)


@pytest.mark.parametrize(
    ("make", "kept"),
    [(lambda: IncrementalPCA(3), 0.999), (lambda: PCA(3, svd_solver="oja", random_state=0), 0.95)],
    ids=["svd", "oja"],
)
def test_wide_sketch_of_full_rank_data_resumes(make, kept, tmp_path):
    X = decaying(300, 4200, mean=10)
    X += 0.01 * X.std() * noise(300, 4200)
    make().partial_fit(X[:8]).save(tmp_path / "model")
    model = dimfold.load(tmp_path / "model")
    for batch in np.array_split(X[8:], 6):
        model.partial_fit(batch)
    best = PCA(3).fit(X).explained_variance_.sum()
    assert model.transform(X).var(axis=0, ddof=1).sum() >= kept * best
