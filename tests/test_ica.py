"""FastICA: known mixtures, the reference, hard inputs and the shared protocol."""

import inspect
import json
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.utils.estimator_checks import parametrize_with_checks

import dimfold
from dimfold import FastICA
from helpers import ACCURACY, assert_close, fitted_state, noise, output_of, rounding
from reference import ica as reference

every_algorithm = pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
every_contrast = pytest.mark.parametrize("fun", ["logcosh", "exp", "cube"])
unconverged = pytest.mark.filterwarnings("ignore::dimfold.ConvergenceWarning")


def mixture(n=4000, k=4, d=6, dtype="float64", mean=1.0):
    """Rows, and their sources: heavy-tailed and flat ones in turn."""
    rng = np.random.default_rng(0)
    S = np.column_stack([rng.uniform(-2, 2, n) if i % 2 else rng.laplace(size=n) for i in range(k)])
    return (S @ noise(k, d, seed=1) + mean).astype(dtype), S


def assert_recovers(found, sources):
    """Each source is one of those found. Sampling leaves an angle of about √(k/n)."""
    k = sources.shape[1]
    match = np.abs(np.corrcoef(sources.T, found.T)[:k, k:])
    assert sorted(match.argmax(axis=1)) == list(range(k))
    assert match.max(axis=1).min() > 0.99


def assert_white(Z):
    relative, Z = ACCURACY[Z.dtype.name].relative, Z.astype(np.float64)
    assert_close(Z.T @ Z / len(Z), np.eye(Z.shape[1]), 2 * relative)


@every_algorithm
@every_contrast
def test_recovers_a_known_mixture(algorithm, fun, dtype):
    X, S = mixture(dtype=dtype)
    model = FastICA(4, algorithm=algorithm, fun=fun)
    Z = model.fit_transform(X)
    assert Z.dtype == model.components_.dtype == model.mixing_.dtype == model.mean_.dtype == dtype
    assert_recovers(Z, S)
    assert_white(Z)
    assert_array_equal(Z, model.fit(X).transform(X))
    assert_close(model.projector()(X[0]), Z[0], rounding(dtype, 6))
    assert_close(model.inverse_transform(Z), X, rounding(dtype, 6))


@pytest.mark.kernels
@unconverged
@every_algorithm
@every_contrast
@pytest.mark.parametrize("k", [1, 3, 14, 30, 53])
def test_steps_equal_the_reference(algorithm, fun, k, dtype):
    # Far from a solution the iteration is chaotic, and would magnify rounding.
    S = np.random.default_rng(0).laplace(size=(1501, k))
    Z = (np.linalg.qr(S)[0] * np.sqrt(len(S))).astype(dtype)
    start = np.eye(k) + 0.1 * noise(k, k) / np.sqrt(k)
    settings = {"fun": fun, "fun_args": {"alpha": 1.5}, "max_iter": 2, "tol": 0, "w_init": start}
    W = FastICA(algorithm=algorithm, whiten=False, **settings).fit(Z).components_
    expected = getattr(reference, algorithm)(Z.astype(np.float64), start, 2, fun, 1.5)
    overlaps = W @ expected.T
    order = np.abs(overlaps).argmax(axis=1)
    signs = np.sign(overlaps[range(k), order])
    assert_close(W, signs[:, None] * expected[order], rounding(dtype, len(Z)))


def test_order_and_signs_do_not_depend_on_the_start():
    X = mixture()[0]
    first, *others = (FastICA(4, tol=1e-14, random_state=seed).fit(X) for seed in range(4))
    for other in others:
        assert_close(other.components_, first.components_, 1e-6)
    assert np.all(np.diff(np.linalg.norm(first.mixing_, axis=0)) < 0)
    assert_array_equal(first.mixing_.max(axis=0), np.abs(first.mixing_).max(axis=0))
    assert_close(first.mixing_, np.linalg.pinv(first.components_), 1e-12)


@pytest.mark.parametrize("whiten", [False, "unit-variance"])
def test_white_data_has_a_stable_order_too(whiten):
    Z = dimfold.PCA(4, whiten=True, ddof=0).fit_transform(mixture()[0])
    a, b = (FastICA(whiten=whiten, tol=1e-14, random_state=seed).fit(Z) for seed in (1, 2))
    assert_close(a.components_, b.components_, 1e-6)
    assert hasattr(a, "mean_") == hasattr(a, "whitening_") == bool(whiten)


def test_a_start_beside_a_saddle_does_not_pass_for_convergence():
    half = np.random.default_rng(0).laplace(size=(2000, 2)) / np.sqrt(2)
    S = np.vstack([half, half[:, ::-1]])  # symmetric, so the diagonal is a fixed point
    model = FastICA(whiten=False, w_init=[[1, 1.001], [-1.001, 1]])
    assert_recovers(model.fit_transform(S), S)


@every_algorithm
def test_a_callable_contrast(algorithm):
    X = mixture()[0]
    make = partial(FastICA, 4, algorithm=algorithm, fun_args={"alpha": 2})
    custom = make(fun=partial(reference.contrast, fun="logcosh")).fit(X)
    assert_close(custom.components_, make().fit(X).components_, 1e-10)
    with pytest.raises(ValueError, match="fun must return shapes"):
        make(fun=lambda y, alpha: (y[..., 1:], 0)).fit(X)
    with pytest.raises(ValueError, match="not finite"):
        make(fun=lambda y, alpha: (y * np.nan, y)).fit(X)


@pytest.mark.parametrize("mean", [0, 1000])
def test_ten_channels_of_rank_nine(dtype, mean):
    X, S = mixture(8000, 9, 10, dtype, mean)
    X -= X.mean(axis=1, keepdims=True) - mean  # an average reference, rounded in this dtype
    Z = FastICA().fit_transform(X)
    assert Z.shape == (8000, 9)
    assert_white(Z)
    assert_recovers(Z, S)
    with pytest.warns(UserWarning, match="rank 9"):
        assert FastICA(10).fit(X).n_components_ == 9


@pytest.mark.parametrize(
    ("dtype", "mean", "scale"),
    [
        ("float32", 1e4, 1),
        ("float32", 1, 1e-25),
        ("float32", 1, 1e25),
        ("float64", 1, 1e-200),
        ("float64", 1, 1e200),
        ("float32", 1, [1e-3, 1, 1e3, 1]),
        ("float64", 1, [1e-6, 1, 1e3, 1]),
    ],
)
def test_any_mean_and_scale(dtype, mean, scale):
    X, S = mixture(d=4, mean=mean)
    Z = FastICA().fit_transform((X * scale).astype(dtype))
    assert_recovers(Z, S)
    assert_white(Z)


def test_many_columns_give_white_sources(dtype):
    X, S = mixture(6000, 12, 200)
    Z = FastICA(12).fit_transform((X + 0.1 * noise(6000, 200)).astype(dtype))
    assert_recovers(Z, S)
    assert_white(Z)


@unconverged
@pytest.mark.parametrize(("n", "d", "k"), [(2, 5, 1), (50, 1, 1), (8, 20_000, 7)])
def test_degenerate_shapes(n, d, k):
    Z = FastICA().fit_transform(noise(n, d))
    assert Z.shape == (n, k)
    assert_white(Z)


@every_algorithm
def test_a_singular_start(algorithm):
    X, S = mixture()
    assert_recovers(FastICA(4, algorithm=algorithm, w_init=np.zeros((4, 4))).fit_transform(X), S)


def test_layouts_and_dtypes():
    X = (mixture()[0] * 100).round()
    expected = FastICA(4).fit(X).components_
    packed = np.zeros(len(X), [("flag", "u1"), ("x", "f8", 6)])
    packed["x"] = X
    backwards = X[::-1, ::-1].copy()[::-1, ::-1]
    for same in np.asfortranarray(X), backwards, packed["x"], X.astype(">f8"), X.astype("i2"):
        assert_close(FastICA(4).fit(same).components_, expected, 1e-12)


@unconverged
@every_algorithm
def test_thread_count_changes_no_bit(algorithm, dtype):
    X = mixture(20_000, 30, 40, dtype)[0]
    a, b = (FastICA(30, algorithm=algorithm, max_iter=3, n_threads=t).fit(X) for t in (1, 3))
    assert fitted_state(a) == fitted_state(b)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_components": 7}, "n_samples=4000, n_features=6.*got 7"),
        ({"n_components": 0}, "n_components"),
        ({"algorithm": "both"}, "algorithm"),
        ({"whiten": True}, "whiten"),
        ({"fun": "tanh"}, "fun"),
        ({"fun_args": 1}, "fun_args"),
        ({"fun_args": {"alpha": 3}}, "alpha"),
        ({"max_iter": 0}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"w_init": np.eye(3)}, r"w_init must have shape \(4, 4\)"),
        ({"w_init": np.full((4, 4), np.nan)}, "w_init must be finite"),
        ({"whiten_solver": "qr"}, "whiten_solver"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        FastICA(4).set_params(**params).fit(mixture()[0])


def test_bad_data_keeps_the_previous_fit():
    X = mixture()[0]
    model = FastICA(4).fit(X)
    before = fitted_state(model)
    for bad, message in (X * 0, "constant"), (X[:1], "1 sample"), (X * np.inf, "inf in row 0"):
        with pytest.raises(ValueError, match=message):
            model.fit(bad)
    assert fitted_state(model) == before


def test_warns_when_it_stops_short():
    with pytest.warns(dimfold.ConvergenceWarning, match="after 1 iteration"):
        FastICA(4, max_iter=1).fit(mixture()[0])


def test_ctrl_c():
    code = """
        import os, signal, threading, dimfold, helpers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = dimfold.FastICA(max_iter=10**9, tol=0)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.fit(helpers.noise(2000, 10))
        except KeyboardInterrupt:
            print("interrupted", hasattr(model, "components_"))
    """
    assert output_of(code, timeout=30) == "interrupted False"


@pytest.mark.parametrize("whiten", [False, "unit-variance"])
def test_save_and_pickle(whiten, dtype, tmp_path):
    X = mixture(dtype=dtype)[1].astype(dtype)
    model = FastICA(whiten=whiten, fun_args={"alpha": 2}, w_init=np.eye(4), tol=1e-2).fit(X)
    model.save(tmp_path / "model")
    for twin in dimfold.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.reconstruct(X), model.reconstruct(X))
        assert fitted_state(twin.fit(X)) == fitted_state(model)


def test_format_1(tmp_path):
    attributes = {"n_features_in_": 2, "n_components_": 2, "n_iter_": 3}
    header = {"format": 1, "class": "FastICA", "params": {"fun": "exp"}, "attributes": attributes}
    np.savez(
        tmp_path / "model.npz",
        header=np.array(json.dumps(header)),
        components_=np.array([[1.0, -1.0], [0.0, 2.0]]),
        mixing_=np.array([[1.0, 0.5], [0.0, 0.5]]),
        whitening_=np.eye(2),
        mean_=np.array([1.0, 2.0]),
    )
    model = dimfold.load(tmp_path / "model.npz")
    assert_allclose(model.transform([5.0, 3.0]), [3, 2], rtol=1e-14)
    assert_allclose(model.inverse_transform([3.0, 2.0]), [5, 3], rtol=1e-14)


@unconverged
@parametrize_with_checks(
    [FastICA(max_iter=20)],
    expected_failed_checks=lambda _: {"check_fit2d_predict1d": "transform takes one 1-D vector"},
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("whiten", ["unit-variance", "arbitrary-variance"])
def test_namesake(whiten):
    Theirs, X = decomposition.FastICA, mixture()[0]
    assert set(inspect.signature(Theirs).parameters) <= set(inspect.signature(FastICA).parameters)
    theirs = Theirs(4, whiten=whiten, tol=1e-14, random_state=0).fit(X)
    ours = FastICA(**theirs.get_params()).fit(X)
    for name, value in vars(theirs).items():
        if name.endswith("_") and not name.startswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(value), name
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())
    assert_close(np.abs(ours.whitening_), np.abs(theirs.whitening_), 1e-10)
    order = np.argsort(-np.linalg.norm(theirs.mixing_, axis=0))
    assert_close(np.abs(ours.components_), np.abs(theirs.components_[order]), 1e-6)
