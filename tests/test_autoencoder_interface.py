"""The autoencoder's inputs, threads, files and protocol."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import dimfold
from dimfold import Autoencoder
from helpers import assert_close, decaying, noise, output_of, rounding


def small(k=3, **params):
    fixed = {"hidden": (50,), "max_epochs": 3, "early_stopping": False, "random_state": 0}
    return Autoencoder(k, **{**fixed, **params})


def bits(model):
    arrays = [*model.coefs_, *model.intercepts_, model.loss_curve_]
    return [np.asarray(array, np.float64).tobytes() for array in arrays]


@parametrize_with_checks(
    [small(2)],
    expected_failed_checks=lambda _: {
        "check_fit2d_predict1d": "transform takes one 1-D vector and returns one 1-D vector"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def packed_field(X):
    records = np.zeros(len(X), [("tag", "u1"), ("x", X.dtype, X.shape[1:])])
    records["x"] = X
    return records["x"]


FORMS = {
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "record": packed_field,
    "big-endian": lambda X: X.astype(">f8"),
    "list": np.ndarray.tolist,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_array,
    **{name: lambda X, name=name: X.astype(name) for name in ("uint8", "int64", "f2", "f4")},
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_input_gives_the_same_model(form):
    X = np.random.default_rng(0).poisson(0.7, (128, 53)).astype(np.float64)
    other, clean = FORMS[form](X), small().fit(X)
    model, dtype = small().fit(other), "float32" if form in ("f2", "f4") else "float64"
    assert bits(model) == bits(clean)
    assert model.transform(other).dtype == dtype
    assert_close(model.transform(other), clean.transform(X), rounding(dtype, 53))
    assert_close(model.reconstruction_error(other), clean.reconstruction_error(X), rounding(dtype))


@pytest.mark.parametrize(
    ("dtype", "mean", "factor"),
    [("f4", 1e4, 1), ("f4", 0, 1e-25), ("f4", 0, 1e25), ("f8", 1e12, 1), ("f8", 0, 1e200)],
)
def test_mean_and_scale_do_not_matter(dtype, mean, factor):
    X = (decaying(300, 20) * factor + mean).astype(dtype)
    tame = (X.astype(np.float64) - mean) / factor
    model, expected = (small(activation="tanh").fit(data) for data in (X, tame))
    assert_close(model.transform(X), expected.transform(tame), 1e-3 if mean > 1e9 else 1e-5)
    assert_close(model.reconstruct(X), expected.reconstruct(tame) * factor + mean, 1e-5)


def test_scale_makes_units_irrelevant():
    X, units = decaying(), np.logspace(-6, 6, 20)
    plain, scaled = (small(scale=True, activation="tanh").fit(data) for data in (X, X * units))
    assert_close(scaled.reconstruct(X * units) / units, plain.reconstruct(X), 1e-5)


@pytest.mark.parametrize("X", [np.full((120, 60), 1e-9), noise(1, 5)], ids=["constant", "one row"])
def test_data_without_spread_is_reproduced(X):
    model = Autoencoder(2, hidden=(50,), random_state=0).fit(X)
    assert np.isfinite(model.transform(X)).all()
    assert_array_equal(model.reconstruct(X), X)


def test_constant_column_single_column_and_a_huge_row():
    X = decaying(100, 5)
    X[:, 2] = 7
    assert_array_equal(small(scale=True).fit(X).reconstruct(X)[:, 2], 7)
    assert np.isfinite(small().fit(X[:, :1]).reconstruct(X[:, :1])).all()
    X[0] *= 1e12
    assert np.isfinite(small().fit(X).reconstruct(X)).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_values_must_be_finite(value, activation):
    X = decaying(1000, 5)
    model = small(activation=activation).fit(X)
    X[900, 3] = value
    for method in model.fit, model.transform, model.reconstruction_error:
        with pytest.raises(ValueError, match="row 900, column 3"):
            method(X)
    with pytest.raises(ValueError, match="column 3"):
        model.transform(X[900])


def test_shapes():
    model = small().fit(decaying())
    assert model.transform(np.empty((0, 20))).shape == (0, 3)
    assert np.ndim(model.reconstruction_error(np.ones(20))) == 0
    for method in model.transform, model.inverse_transform:
        with pytest.raises(ValueError, match="19 features"):
            method(np.ones(19))
    with pytest.raises(dimfold.NotFittedError):
        small().transform(np.ones(20))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_components", 0), ("hidden", 5), ("hidden", (4, 0)), ("activation", "step")],
        *[("max_epochs", 0), ("batch_size", 1.5), ("learning_rate", 0), ("noise", -1)],
        *[("validation_fraction", 1), ("n_iter_no_change", 0), ("tol", np.nan), ("scale", 1)],
        *[("precision", "half"), ("early_stopping", None), ("random_state", -1)],
    ],
)
def test_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        small().set_params(**{name: value}).fit(decaying())


def test_impossible_network_is_a_memory_error():
    with pytest.raises(MemoryError):
        small(hidden=(2**62,)).fit(decaying())


@pytest.mark.kernels
def test_same_bits_for_any_thread_count():
    X = decaying(701, 301, "float32")
    models = [small(hidden=(230,), max_epochs=1, noise=0.1, n_threads=t).fit(X) for t in (1, 2, 5)]
    for model in models[1:]:
        assert bits(model) == bits(models[0])
        assert_array_equal(model.reconstruct(X), models[0].reconstruct(X))


def test_refit_leaves_no_trace_and_threads_share_a_model():
    X = decaying()
    model = small().fit(noise(70, 90)).fit(X)
    assert bits(model) == bits(small().fit(X)) != bits(small(random_state=1).fit(X))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.reconstruct, [X] * 16))
    assert_array_equal(results, [model.set_params(activation="tanh").reconstruct(X)] * 16)


def test_ctrl_c_stops_a_fit_and_keeps_the_previous_one():
    code = """
        import os, signal, threading, numpy as np, dimfold
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((20, 4))
        model = dimfold.Autoencoder(max_epochs=1, early_stopping=False).fit(X)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.set_params(max_epochs=10**12).fit(X)
        except KeyboardInterrupt:
            print("interrupted", model.n_iter_)
    """
    assert output_of(code, timeout=60) == "interrupted 1"


@pytest.mark.parametrize("early_stopping", [False, True])
def test_save_and_pickle(tmp_path, dtype, early_stopping):
    X = decaying(dtype=dtype)
    model = small(hidden=(9, 5), early_stopping=early_stopping, n_iter_no_change=1, tol=1)
    model.set_params(batch_size=8).fit(X)
    expected = model.reconstruct(X)
    model.save(tmp_path / "model.npz")
    for copy in dimfold.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert bits(copy) == bits(model)
        assert not copy.coefs_[0].flags.writeable
        assert_array_equal(copy.validation_loss_curve_, model.validation_loss_curve_)
        assert_array_equal(copy.reconstruct(X), expected)


def load_format_1(folder, changes):
    """Written from literal values. Every later release must open it, so never change it."""
    attributes = {
        **{"n_features_in_": 3, "n_components_": 1, "coefs_": 4, "intercepts_": 4},
        **{"activation_": "relu", "n_iter_": 2, "best_epoch_": 2, "validation_loss_curve_": None},
    }
    arrays = {
        "coefs_.0": [[1.0, -1.0], [0.0, 0.0], [1.0, 0.0]],
        "coefs_.1": [[2.0], [5.0]],
        "coefs_.2": [[1.0, -1.0]],
        "coefs_.3": [[1.0, 0.0, 0.5], [9.0, 9.0, 9.0]],
        **{"intercepts_.0": [1.0, 0.0], "intercepts_.1": [-1.0]},
        **{"intercepts_.2": [1.0, 0.0], "intercepts_.3": [0.0, 1.0, 0.0]},
        **{"mean_": [1.0, 2.0, 3.0], "scale_": [2.0, 2.0, 4.0], "loss_curve_": [1.0, 0.5]},
    }
    for name, value in changes.items():
        (arrays if name in arrays else attributes)[name] = value
    params = {"n_components": 1, "hidden": [2]}
    header = {"format": 1, "class": "Autoencoder", "params": params, "attributes": attributes}
    np.savez(folder / "model.npz", header=np.array(json.dumps(header)), **arrays)
    return dimfold.load(folder / "model.npz")


def test_format_1(tmp_path):
    model = load_format_1(tmp_path, {})
    assert_allclose(model.transform([3.0, 0.0, 7.0]), [5], rtol=1e-14)
    assert_allclose(model.inverse_transform([5.0]), [13, 4, 15], rtol=1e-14)


@pytest.mark.parametrize(
    "changes",
    [
        {"coefs_": 2},
        {"intercepts_": 10**12},
        {"coefs_.1": [[2.0]]},
        {"intercepts_.3": [0.0, np.nan, 0.0]},
        {"activation_": "step"},
    ],
    ids=str,
)
def test_inconsistent_file_is_refused(tmp_path, changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        load_format_1(tmp_path, changes)
