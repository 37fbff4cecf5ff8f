"""The references and the accuracy check are themselves right."""

import numpy as np
import pytest
from sklearn import decomposition

import reference
from helpers import assert_accurate, assert_close, decaying, rounding, symmetric, with_spectrum

TOL = rounding("float64", 1000)


@pytest.mark.parametrize(
    ("key", "counter", "words"),
    [
        ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
        ((0xFFFFFFFF,) * 2, (0xFFFFFFFF,) * 2, (0x1CB996FC, 0xBB002BE7)),
        ((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_threefry_gives_the_known_answers_of_random123(key, counter, words):
    assert tuple(word.item() for word in reference.threefry(key, counter)) == words


def test_pca_matches_scikit_learn():
    X = decaying()
    ours, theirs = reference.pca(X, 5), decomposition.PCA(5, svd_solver="full").fit(X)
    for name in ["mean_", "components_", "explained_variance_", "explained_variance_ratio_"]:
        assert_close(getattr(ours, name), getattr(theirs, name), TOL)


def test_covariance_matches_numpy():
    X, w = decaying(), np.arange(200) % 4
    assert_close(reference.covariance(X, weights=w), np.cov(X.T, fweights=w), TOL)


def test_power_iteration_finds_the_largest_magnitudes():
    A = symmetric([5, -3, 2, 0, 0])
    values, vectors = reference.power_iteration(A, 4)
    assert_close(values, [5, -3, 2, 0], 1e-8)
    assert np.linalg.norm(A @ vectors - vectors * values, axis=0).max() <= 4 * 5e-8


def test_generated_data_has_the_chosen_spectrum():
    X = with_spectrum(50, 4, [3, 2, 0.5], mean=7)
    assert_close(reference.pca(X).explained_variance_, [9, 4, 0.25, 0], TOL)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("singular_values_", lambda s: s * (1 + 1e-6)),
        ("components_", lambda V: V * (1 + 1e-11)),
        ("components_", lambda V: -V),
        ("components_", lambda V: V[::-1]),
    ],
)
def test_accuracy_check_notices_errors(name, spoil):
    X = decaying()
    model = reference.pca(X, 3)
    assert_accurate(model, X)
    setattr(model, name, spoil(getattr(model, name)))
    with pytest.raises(AssertionError):
        assert_accurate(model, X)
