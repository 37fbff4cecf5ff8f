"""NMF's arguments, errors, persistence and scikit-learn's protocol."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.utils.estimator_checks import parametrize_with_checks

import dimfold
from dimfold import NMF
from helpers import assert_close, fitted_state, output_of
from test_format_1 import COMPONENTS, load
from test_nmf import parts, start, with_gaps

EXPECTED_FAILURES = {
    "check_fit2d_predict1d": "transform takes one 1-D vector and returns one 1-D vector",
}


@pytest.mark.filterwarnings("ignore::dimfold.ConvergenceWarning")
@parametrize_with_checks(
    [NMF(), NMF(2, beta_loss=1), NMF(2, missing="impute")],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_namesake_takes_the_arguments_and_has_the_attributes():
    X = parts()
    theirs = decomposition.NMF(3, tol=0, random_state=0).fit(X)
    assert set(theirs.get_params()) <= set(inspect.signature(NMF).parameters)
    ours = NMF(**theirs.get_params()).fit(X)
    for name, value in vars(theirs).items():
        if name.endswith("_") and not name.startswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(value), name
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())
    assert ours.reconstruction_err_ <= theirs.reconstruction_err_ * (1 + 1e-12)


@pytest.mark.parametrize("loss", ["frobenius", "kullback-leibler", "itakura-saito"])
def test_multiplicative_updates_give_scikit_learns_numbers(loss):
    X = parts()
    W, H = start(X, 3)
    params = {"init": "custom", "solver": "mu", "beta_loss": loss, "tol": 0, "max_iter": 20}
    params |= {"alpha_W": 0.01, "l1_ratio": 0.5}
    ours = NMF(**params).fit(X, W=W, H=H)
    assert_close(ours.components_, decomposition.NMF(**params).fit(X, W=W, H=H).components_, 1e-11)


@pytest.mark.parametrize(
    "params",
    [
        *({"n_components": value} for value in (0, 1.5, "all", True)),
        *({"beta_loss": value} for value in ("l1", np.nan, None)),
        {"beta_loss": 1, "solver": "cd"},
        *({name: -1} for name in ("tol", "max_iter", "alpha_W", "alpha_H", "random_state")),
        *({name: "other"} for name in ("init", "solver", "shuffle", "missing", "alpha_H")),
        {"l1_ratio": 1.5},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}.* must be"):
        NMF(**params).fit(parts())


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("value", "message"),
    [(-0.5, "at least 0, got -0.5"), (np.nan, "NaN in row 4"), (np.inf, "inf")],
)
def test_a_bad_entry_is_refused_and_the_fit_stays(value, message, container):
    X = parts()
    model = NMF(4).fit(X)
    before, X[4, 2] = fitted_state(model), value
    for method in model.fit, model.transform:
        with pytest.raises(ValueError, match=message):
            method(container(X))
    assert fitted_state(model) == before


def test_data_that_the_loss_cannot_take():
    with pytest.raises(ValueError, match="zeros"):
        NMF(2, beta_loss=0).fit(scipy.sparse.eye_array(5))
    with pytest.raises(ValueError, match="every entry"):
        NMF(2, missing="impute").fit(np.full((3, 3), np.nan))
    with pytest.raises(TypeError, match="sparse"):
        NMF(2, missing="impute").fit(scipy.sparse.eye_array(5))
    with pytest.raises(MemoryError):
        NMF(2**40).fit(parts())


def test_a_custom_start_is_checked_and_left_unchanged():
    X, model = parts(), NMF(init="custom")
    W, H = start(X, 4)
    for given, message in [(None, "None"), (W[1:], "shape"), (-W, "at least 0"), (0 * W, "zeros")]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, W=given, H=H)
    assert model.fit(X, W=W, H=H).n_components_ == 4
    assert_array_equal(W, start(X, 4)[0])
    with pytest.warns(RuntimeWarning, match="ignored"):
        NMF(4).fit(X, W=W, H=H)


def test_a_second_fit_has_no_trace_of_the_first():
    X = parts()
    assert fitted_state(NMF(4).fit(X.T + 1).fit(X)) == fitted_state(NMF(4).fit(X))


def test_save_load_and_pickle(tmp_path, dtype):
    X = with_gaps(parts(dtype=dtype))
    model = NMF(4, beta_loss="kullback-leibler", alpha_W=1e-3, missing="impute").fit(X)
    model.save(tmp_path / "model.npz")
    for twin in dimfold.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.transform(X), model.transform(X))
        assert twin.reconstruction_err_ == model.reconstruction_err_


def test_format_1(tmp_path):
    params = {
        **{"n_components": 2, "init": None, "solver": "auto", "beta_loss": "frobenius"},
        **{"tol": 1e-4, "max_iter": 200, "random_state": None, "alpha_W": 0.0, "alpha_H": "same"},
        **{"l1_ratio": 0.0, "verbose": 0, "shuffle": False, "missing": "raise", "n_threads": None},
    }
    attributes = {"reconstruction_err_": 0.5, "n_iter_": 12}
    model = load(tmp_path, "NMF", params, attributes, {"components_": COMPONENTS})
    assert (model.reconstruction_err_, model.n_iter_) == (0.5, 12)
    assert_allclose(model.transform([3.0, 4.0, 7.0]), [5, 7], rtol=1e-14)
    assert_allclose(model.inverse_transform([5.0, 7.0]), [3, 4, 7], rtol=1e-14)


def test_verbose_draws_progress(capsys):
    NMF(4, verbose=1).fit(parts())
    assert "NMF" in capsys.readouterr().err


def test_ctrl_c_stops_a_fit_and_keeps_the_previous_one():
    code = """
        import os, signal, threading, numpy as np, dimfold, helpers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.abs(helpers.noise(500, 100))
        for solver in "cd", "mu":
            model = dimfold.NMF(5, solver=solver, tol=0, max_iter=2).fit(X)
            before = helpers.fitted_state(model)
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                model.set_params(max_iter=10**12).fit(X)
            except KeyboardInterrupt:
                print(helpers.fitted_state(model) == before)
    """
    assert output_of(code, timeout=30).split() == ["True", "True"]
