"""Large inputs whose last wanted values lie in noise, in a cluster or among zeros."""

import numpy as np
import pytest

from dimfold import PCA
from helpers import assert_accurate, noise, with_spectrum


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(900, 800), (1500, 700), (700, 2500), (6000, 400)])
def test_noise_with_many_rows_and_columns(shape, dtype):
    X = (noise(*shape) + 3).astype(dtype)
    for k in 1, 6, 30:
        assert_accurate(PCA(k, svd_solver="gram_eigh" if shape[0] < shape[1] else "auto").fit(X), X)


@pytest.mark.parametrize("shape", [(700, 600), (4000, 320), (400, 1800)])
@pytest.mark.parametrize("floor", [3e-2, 1e-3, 1e-5, 1e-8, 0])
def test_components_beyond_a_signal_of_low_rank(shape, floor, dtype):
    X = (with_spectrum(*shape, np.ones(7), mean=0.3) + floor * noise(*shape, seed=5)).astype(dtype)
    for k, solver in (12, "auto"), (40, "auto"), (30, "krylov"):
        assert_accurate(PCA(k, svd_solver=solver).fit(X), X, squared=False)


@pytest.mark.parametrize("k", range(23, 30))
def test_values_down_to_the_floor_of_the_accuracy(k):
    X = with_spectrum(622, 502, 0.319 ** np.arange(60))
    assert_accurate(PCA(k).fit(X), X)
    X += 4e-12 * noise(622, 502, seed=3)
    assert_accurate(PCA(k).fit(X), X)


@pytest.mark.parametrize("sharpness", [10, 100])
@pytest.mark.parametrize("floor", [0, 1e-10])
def test_far_more_components_than_smooth_curves_have(sharpness, floor):
    peaks = np.random.default_rng(0).random((700, 1))
    X = np.exp(-sharpness * (np.linspace(0, 1, 500) - peaks) ** 2) + floor * noise(700, 500)
    assert_accurate(PCA(220).fit(X), X)


@pytest.mark.parametrize("solver", ["auto", "covariance_eigh", "krylov"])
def test_copies_of_a_value_just_above_a_second_cluster(solver):
    values = np.r_[300, np.ones(40), np.full(30, 1 - 5.7e-5), np.linspace(0.3, 0.15, 1129)]
    X = with_spectrum(1500, 1200, values**0.5, dtype="float32")
    assert_accurate(PCA(41, svd_solver=solver).fit(X), X)
    V = PCA(41, svd_solver=solver).fit_covariance(np.diag(values).astype("float32")).components_
    kept = np.sum(np.linalg.qr(V.T.astype(float))[0].T ** 2 * values)
    assert kept >= (1 - 1e-6) * values[:41].sum()


@pytest.mark.parametrize("gap", [0, 1e-10, 1e-7, 1e-5, 1e-3])
@pytest.mark.parametrize("members", [2, 3, 6])
@pytest.mark.parametrize("power", [0.05, 0.5])
def test_the_last_component_lies_in_a_cluster(gap, members, power, dtype):
    deviations = np.arange(1.0, 401) ** -power
    deviations[3 : 3 + members] = deviations[3] * (1 - gap * np.arange(members))
    X = with_spectrum(4000, 400, deviations, mean=1, dtype=dtype)
    assert_accurate(PCA(4, svd_solver="covariance_eigh").fit(X), X)


@pytest.mark.parametrize(("width", "k"), [(1e-9, 9), (1e-10, 4), (1e-11, 6)])
@pytest.mark.parametrize("seed", range(5))
def test_power_iteration_cuts_through_a_tight_cluster(width, k, seed):
    values = np.r_[1 + width * np.linspace(1, 0, 12), np.linspace(0.9, 0.01, 108)]
    X = with_spectrum(240, 120, values**0.5, seed=seed)
    assert_accurate(PCA(k, svd_solver="power").fit(X), X)


@pytest.mark.parametrize("solver", ["power", "krylov"])
@pytest.mark.parametrize("k", [3, 22])
def test_a_hundred_equal_values_blurred_by_rounding(solver, k):
    deviations = np.r_[np.ones(101), 0.999 * np.random.default_rng(0).random(299)]
    X = with_spectrum(1205, 400, deviations / 35, mean=3, dtype="float32")
    model = PCA(k, svd_solver=solver).fit(X)
    assert_accurate(model, X)
    assert model.n_iter_ < 10_000


@pytest.mark.parametrize(("n", "d", "rank"), [(700, 250, 218), (1000, 350, 320), (300, 900, 270)])
def test_all_float32_components_when_a_few_are_null(n, d, rank):
    X = with_spectrum(n, d, np.linspace(2, 1, rank), dtype="float32")
    assert_accurate(PCA().fit(X), X)
