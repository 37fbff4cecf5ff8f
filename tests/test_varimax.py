"""The varimax rotation."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dimfold
from dimfold import varimax
from helpers import assert_close, assert_orthonormal, noise, orthonormal, rounding
from reference import fix_signs, reading


def simple(d, k):
    """Each row loads on one factor, and the first factor is the strongest."""
    return np.eye(k)[np.arange(d) % k] * np.linspace(3, 1.5, k)


@pytest.mark.kernels
@pytest.mark.parametrize("k", [1, 2, 3, 6, 7])
@pytest.mark.parametrize("factor", [1, 1e-25, 1e25])
def test_recovers_simple_structure(k, factor, dtype):
    expected = simple(42, k) * factor
    loadings = (expected @ orthonormal(k, k)).astype(dtype)
    rotated, rotation = varimax(loadings)
    assert rotated.dtype == rotation.dtype == dtype
    assert_close(rotated, expected, 1e-6)
    assert_orthonormal(rotation, rounding(dtype, 40))
    assert_close(loadings @ rotation, rotated, rounding(dtype, k))


@pytest.mark.parametrize("normalize", [False, True])
def test_agrees_with_the_reference(normalize):
    loadings = (simple(30, 4) + 0.3 * noise(30, 4)) @ orthonormal(4, 4)
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True) if normalize else 1
    expected = reading.varimax(loadings / lengths) * lengths
    expected = fix_signs(expected.T[np.argsort(-np.sum(expected**2, axis=0))]).T
    assert_close(varimax(loadings, normalize=normalize)[0], expected, 1e-7)


def test_leaves_a_start_at_the_minimum():
    rotated, _ = varimax([[1, 1], [1, 1], [1, -1], [1, -1]])
    assert reading.varimax_criterion(rotated) == pytest.approx(2)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    "loadings",
    [np.zeros((4, 3)), np.ones((5, 3)), noise(1, 4), noise(3, 6), np.pad(noise(9, 3), 2)],
    ids=["zero", "rank 1", "one row", "wide", "zero rows and columns"],
)
def test_degenerate_loadings(loadings, normalize):
    rotated, rotation = varimax(loadings, normalize=normalize)
    assert_orthonormal(rotation, 1e-12)
    assert_close(rotated @ rotated.T, loadings @ loadings.T, 1e-12)


def test_threads_and_layout_do_not_change_the_bits():
    loadings = simple(6000, 12) @ orthonormal(12, 12)
    expected = varimax(loadings, n_threads=1)[0]
    assert_array_equal(varimax(np.asfortranarray(loadings), n_threads=3)[0], expected)


def test_stopping_short_warns():
    with pytest.warns(dimfold.ConvergenceWarning, match="varimax"):
        varimax(noise(30, 5), max_iter=1)


@pytest.mark.parametrize(
    ("loadings", "options", "message"),
    [
        ([[1, np.nan]], {}, "NaN in row 0, column 1"),
        ([1, 2], {}, "2-D"),
        (np.ones((3, 0)), {}, "0 feature"),
        ([[1, 2]], {"tol": -1}, "tol"),
        ([[1, 2]], {"max_iter": 0}, "max_iter"),
        ([[1, 2]], {"normalize": "yes"}, "normalize"),
    ],
)
def test_bad_input(loadings, options, message):
    with pytest.raises(ValueError, match=message):
        varimax(loadings, **options)
