"""The limits of T² and of the squared error, by simulation."""

import json
import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import decomposition

import dimfold
from dimfold import PCA, _quantiles
from helpers import decaying, noise, output_of

K = 3
TAILS = {  # standard deviations beyond the first K
    "even": lambda m: np.ones(m),
    "decaying": lambda m: 3 / np.arange(1.0, m + 1) ** 0.5,
    "spike": lambda m: np.r_[3, np.full(m - 1, 0.3)],
}


def source(d, tail, units=1.0):
    rng = np.random.default_rng(0)
    mixing = np.r_[40, 30, 20, TAILS[tail](d - K)][:, None] * np.linalg.qr(noise(d, d))[0]
    return lambda n: (rng.standard_normal((n, d), np.float32) @ mixing + 5) * units


def assert_false_alarms(fit, draw, n, fits):
    """The rates over fresh fits and fresh rows are within a third of alpha."""
    alphas, rates = np.array([0.05, 0.01]), 0
    for _ in range(fits):
        model, new = fit(draw(n)), draw(40_000 // fits)
        values = np.array([model.hotelling_t2(new), model.reconstruction_error(new)])
        limits = np.array([model.outlier_limits(alpha) for alpha in alphas])
        rates += np.mean(values > limits[:, :, None], axis=2) / fits
    assert np.abs(rates / alphas[:, None] - 1).max() < 1 / 3, rates


@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize(
    ("n", "d", "fits", "solver"),
    [
        (40, 10, 200, "auto"),
        (2000, 150, 2, "auto"),
        (3000, 60, 10, "krylov"),
        (60, 100, 100, "auto"),
    ],
    ids=["few rows", "many columns", "no covariance", "wide"],
)
def test_false_alarm_rates(n, d, fits, solver, tail):
    assert_false_alarms(PCA(K, svd_solver=solver).fit, source(d, tail), n, fits)


FITS = {
    "float32": lambda X: PCA(K).fit(X.astype("float32")),
    "stream": lambda X: dimfold.IncrementalPCA(K).partial_fit(X[:99]).partial_fit(X[99:]),
    "covariance": lambda X: PCA(K).fit_covariance(dimfold.covariance(X)),
    "truncated": lambda X: PCA(8).fit(X).truncate(K),
    "zca": lambda X: PCA(K, whiten="zca", ddof=0).fit(X),
    "sparse": lambda X: PCA(K).fit(sparse.csr_array(X)),
    "scaled": lambda X: PCA(K, scale=True).fit(X),
    "scaled, no covariance": lambda X: PCA(K, scale=True, svd_solver="krylov").fit(X),
    "scaled and truncated": lambda X: PCA(scale=True).fit(X).truncate(K),
}


@pytest.mark.parametrize("name", FITS)
def test_false_alarm_rates_of_every_kind_of_fit(name):
    draw = source(20, "decaying", np.logspace(0, 2, 20) if "scaled" in name else 1.0)
    shift = 5 * (name == "covariance")  # a matrix has no mean
    assert_false_alarms(FITS[name], lambda n: draw(n) - shift, 3000, 8)


@pytest.mark.parametrize("level", [1e-3, 1e-5])
@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_faint_noise_in_float32(solver, level):
    X = noise(24_000, K) @ np.linalg.qr(noise(200, K, seed=1))[0].T * 2
    X = (X + level * noise(24_000, 200, seed=2)).astype("float32")
    model, new = PCA(K, svd_solver=solver).fit(X[:20_000]), X[20_000:]
    assert model.noise_variance_ == pytest.approx(level**2, rel=0.03)
    assert np.isfinite(model.score(new))
    rate = np.mean(model.reconstruction_error(new) > model.outlier_limits(0.05)[1])
    assert rate == pytest.approx(0.05, rel=1 / 3)


def test_held_out_rows_set_limits_for_any_distribution():
    X = np.random.default_rng(0).standard_t(3, (42_000, 8))
    model = PCA(K).fit(X[:2000])
    t2, error = model.outlier_limits(0.02, X[2000:22_000])
    assert np.mean(model.hotelling_t2(X[22_000:]) > t2) == pytest.approx(0.02, rel=0.2)
    assert np.mean(model.reconstruction_error(X[22_000:]) > error) == pytest.approx(0.02, rel=0.2)
    assert model.outlier_limits(0.01, X[:99])[0] == model.hotelling_t2(X[:99]).max()
    with pytest.raises(ValueError, match="at least 99 rows in X, got 98"):
        model.outlier_limits(0.01, X[:98])


def test_t2_limit_is_hotellings():
    expected = 4 * (30**2 - 1) / (30 * 26) * stats.f.isf(0.01, 4, 26)
    assert PCA(4).fit(decaying(30)).outlier_limits(0.01)[0] == pytest.approx(expected)


def test_weights_count_as_repeated_rows():
    X, weights = decaying(), np.arange(200) % 3
    expected = PCA(4).fit(X.repeat(weights, axis=0)).outlier_limits()
    assert PCA(4).fit(X, sample_weight=weights).outlier_limits() == pytest.approx(expected)


@pytest.mark.parametrize("solver", ["auto", "krylov"])
@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_limits_follow_the_units(factor, solver):
    t2, error = PCA(4, svd_solver=solver).fit(decaying()).outlier_limits()
    model = PCA(4, svd_solver=solver).fit((decaying() * factor).astype("float32"))
    assert model.outlier_limits() == pytest.approx((t2, error * factor**2), rel=1e-3, abs=0)


@pytest.mark.parametrize(("k", "rank"), [(20, 20), (3, 3), (6, 3)])
@pytest.mark.parametrize("mean", [0, 10_000])
def test_rounding_raises_no_alarm(k, rank, mean, dtype):
    X = decaying(dtype=dtype, rank=rank, mean=mean)
    model = PCA(k).fit(X)
    assert model.reconstruction_error(X).max() < model.outlier_limits()[1] < 1e-3 * X.var(0).sum()


def test_too_few_rows_give_no_limit():
    assert PCA().fit(noise(5, 20)).outlier_limits()[1] == np.inf


@pytest.mark.parametrize("alpha", [0, 1, -0.1, np.nan, "0.05", None, True])
def test_bad_alpha(alpha):
    with pytest.raises(ValueError, match=r"alpha must be in \(0, 1\)"):
        PCA(2).fit(decaying()).outlier_limits(alpha)


def test_a_fit_without_the_record_warns():
    X = decaying()
    for model in (
        PCA.from_sklearn(decomposition.PCA(4).fit(X)),
        PCA(6, scale=True).fit(X).truncate(4),
    ):
        with pytest.warns(UserWarning, match="pass ordinary rows as X"):
            assert model.outlier_limits()[1] > model.reconstruction_error(X).mean()


def test_limits_survive_saving(tmp_path):
    model = PCA(4).fit(decaying())
    model.save(tmp_path / "model")
    for copy in dimfold.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.outlier_limits() == model.outlier_limits()


def test_format_1_with_the_record(tmp_path):
    attributes = {
        **{"n_features_in_": 3, "n_components_": 1, "n_samples_": None, "total_weight_": 1.0},
        **{"degrees_of_freedom_": 1.0, "total_variance_": 11.0, "scale_": None},
        **{"solver_": "covariance_eigh", "n_iter_": 1},
    }
    header = {"format": 1, "class": "PCA", "params": {"whiten": "zca"}, "attributes": attributes}
    np.savez(
        tmp_path / "model.npz",
        header=np.array(json.dumps(header)),
        components_=[[1.0, 0.0, 0.0]],
        mean_=[0.0, 0.0, 0.0],
        singular_values_=[3.0],
        explained_variance_=[9.0],
        explained_variance_ratio_=[9 / 11],
        _leftover=[1.0, 1.0, 1.0, 0.0],  # all of it in one direction
    )
    model, limit = dimfold.load(tmp_path / "model.npz"), 3.841458820694124
    assert model.outlier_limits(0.05) == pytest.approx((limit, 2 * limit))
    assert model.transform([6.0, 1.0, 1.0]) == pytest.approx([2, 0, 0])


@pytest.mark.parametrize("alpha", [1e-12, 1e-3, 0.05, 0.5, 0.99])
def test_quantiles(alpha):
    for upper in 1, 2, 7.3, 500, 250_000:
        assert stats.chi2.sf(_quantiles.chi_squared(alpha, upper), upper) == pytest.approx(
            alpha, rel=1e-6, abs=0
        )
    for upper in 1, 2, 50, 3000:
        for lower in 0.5, 1, 9.5, 1e4, 9e7, 1e12:
            found = stats.f.sf(_quantiles.fisher(alpha, upper, lower), upper, lower)
            assert found == pytest.approx(alpha, rel=1e-4, abs=0)


def test_scipy_is_not_imported():
    code = """
        import sys, numpy as np, dimfold, dimfold.plot
        X = np.random.default_rng(0).normal(size=(50, 5))
        model = dimfold.PCA(2).fit(X)
        model.outlier_limits(), model.score(X), dimfold.varimax(model.loadings_)
        dimfold.GaussianRandomProjection(2).fit(X).distortion(X)
        print({"scipy", "matplotlib"} & set(sys.modules))
    """
    assert output_of(code) == "set()"
