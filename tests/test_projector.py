"""The serving path: model.projector()."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dimfold import PCA, GaussianRandomProjection, NotFittedError
from helpers import assert_close, decaying, every_model, noise, rounding

X32 = decaying(dtype="float32")


@pytest.fixture
def project():
    return PCA(5).fit(X32).projector()


@every_model
@pytest.mark.parametrize("rows", [0, slice(1), slice(None)], ids=["vector", "one_row", "batch"])
def test_projector_agrees_with_its_model(make, rows, dtype):
    X, tol = decaying(dtype=dtype), rounding(dtype, 20)
    model = make().fit(X)
    project, x = model.projector(), X[rows]
    z = project(x)
    assert z.dtype == dtype
    assert (project.matrix.shape, project.offset.shape) == ((5, 20), (5,))
    assert_close(z, model.transform(x), tol)
    assert_close(z, x @ project.matrix.T.astype(np.float64) + project.offset, tol)
    assert_close(project.inverse(z), model.inverse_transform(z), tol)


@pytest.mark.kernels
@pytest.mark.parametrize("weights", [None, "float16"])
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("d", "k"), [(1, 1), (15, 7), (32, 8), (67, 33), (384, 64), (771, 130)])
def test_every_size_and_option(d, k, normalize, weights, dtype):
    X = noise(70, d, dtype=dtype)
    model = GaussianRandomProjection(k, random_state=0).fit(X)
    project = model.projector(normalize=normalize, weights=weights)
    expected = X @ model.components_.T.astype(np.float64)
    if normalize:
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    tol = 2 * np.finfo(np.float16).eps if weights else rounding(dtype, d)
    for rows in 0, slice(2), slice(5), slice(None):
        assert_close(project(X[rows]), expected[rows], tol)


@pytest.mark.parametrize("scale", [1e-8, 1.0, 1e8])
def test_half_size_weights_survive_any_scale_and_mean(scale):
    X = (scale * decaying(mean=100)).astype(np.float32)
    model = PCA(5, whiten=True).fit(X)
    project = model.projector(weights="float16")
    assert_close(project(X), model.transform(X), 4 * np.finfo(np.float16).eps)


@pytest.mark.parametrize("scale", [0.0, 1e-25, 1e25])
def test_normalize_at_extreme_lengths(scale):
    project = PCA(5, center=False).fit(X32).projector(normalize=True)
    expected = project(X32[0]) if scale else np.zeros(5)
    assert_close(project(np.float32(scale) * X32[0]), expected, rounding("float32", 20))


@pytest.mark.parametrize("rows", [0, slice(9)], ids=["vector", "batch"])
def test_out_is_filled_and_returned(project, rows):
    expected = project(X32[rows])
    out = np.full_like(expected, np.nan)
    assert project(X32[rows], out=out) is out
    assert_array_equal(out, expected)


def test_out_allocates_no_result(project):
    X, out = noise(20_000, 20, dtype="float32"), np.empty((20_000, 5), np.float32)
    project(X, out=out)
    tracemalloc.start()
    project(X, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000


@pytest.mark.parametrize(
    "out",
    [
        np.zeros(4, np.float32),
        np.zeros(6, np.float32),
        np.zeros((2, 5), np.float32),
        np.zeros(5, np.float64),
        np.zeros(5, np.int32),
        np.zeros(5, np.dtype("f4").newbyteorder()),
        np.frombuffer(bytes(20), np.float32),
        [0.0] * 5,
    ],
    ids=["short", "long", "batch", "float64", "int32", "swapped", "read_only", "list"],
)
def test_bad_out_is_refused_and_left_alone(project, out):
    with pytest.raises((ValueError, TypeError), match="out"):
        project(X32[0], out=out)
    assert not np.any(out)


@pytest.mark.parametrize("start", [0, 10, 19])
def test_overlapping_out_is_refused(project, start):
    buffer = noise(30, dtype="float32")
    with pytest.raises(ValueError, match="out"):
        project(buffer[:20], out=buffer[start : start + 5])
    assert_array_equal(project(buffer[:20], out=buffer[20:25]), project(buffer[:20]))


@pytest.mark.parametrize("shape", [(), (19,), (21,), (3, 19), (2, 2, 20)], ids=str)
def test_wrong_shape_is_refused(project, shape):
    for call in project, project.inverse:
        with pytest.raises(ValueError, match=r"\d"):
            call(np.ones(shape, np.float32))


@pytest.mark.kernels
@pytest.mark.parametrize("options", [{}, {"normalize": True}, {"weights": "float16"}], ids=str)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_value_is_refused_at_any_position(options, value, dtype):
    X = decaying(60, 37, dtype)
    X[:, 4] = 0  # a column whose weights are all zero
    project = PCA(3).fit(X).projector(**options)
    for j in range(37):
        x = X[0].copy()
        x[j] = value
        with pytest.raises(ValueError, match=r"(?i)nan|inf"):
            project(x)


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, lambda x: np.repeat(x, 2)[::2], lambda x: x.astype(">f4"), np.float64],
    ids=["list", "strided", "big_endian", "float64"],
)
def test_other_inputs_are_converted(project, convert):
    assert_close(project(convert(X32[0])), project(X32[0]), rounding("float32", 20))


@pytest.mark.parametrize("name", ["matrix", "offset"])
def test_projector_is_immutable(project, name):
    with pytest.raises(AttributeError):
        setattr(project, name, None)
    with pytest.raises(ValueError, match="read-only"):
        getattr(project, name)[0] = 0


def test_projector_outlives_a_refit_and_its_model():
    model = PCA(5).fit(X32)
    project = model.projector()
    before = project(X32)
    model.fit(noise(30, 9))
    del model
    assert_array_equal(project(X32), before)


def test_bad_requests():
    with pytest.raises(NotFittedError):
        PCA(2).projector()
    with pytest.raises(ValueError, match="int3"):
        PCA(2).fit(X32).projector(weights="int3")
