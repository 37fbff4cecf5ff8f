"""CCA: the QR reference, scikit-learn's numbers, hard inputs and the shared protocol."""

import inspect
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cross_decomposition
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import dimfold
from dimfold import CCA
from helpers import ACCURACY, assert_close, fitted_state, noise, orthonormal, output_of, rounding
from reference.cca import cca

TOLERANCE = {"float32": 1e-6, "float64": 1e-9}  # of a correlation


def views(n=500, d=7, q=5, dtype="float64"):
    """Two noisy, off-centre views of three signals of falling strength."""
    shared = noise(n, 3) * [3, 1, 0.5]
    X = shared @ orthonormal(d, 3, 1).T + noise(n, d, seed=2) + 1
    Y = shared @ orthonormal(q, 3, 3).T + noise(n, q, seed=4) - 2
    return (X * np.linspace(1, 3, d)).astype(dtype), Y.astype(dtype)


def assert_matches(model, X, Y, expected, angle=None, tol=None):
    """The correlations are the reference's, and so are the scores, up to their scale."""
    k, dtype = model.n_components_, model.components_.dtype.name
    order = np.argsort(-expected[0][:k])
    assert_close(model.correlations_, expected[0][order], tol or TOLERANCE[dtype])
    ours = [Z / np.abs(Z).max() for Z in model.transform(X, Y)]
    ours = [Z / Z.std(axis=0, dtype=np.float64) for Z in ours]
    signs = np.sign((ours[0] * expected[1][:, order]).sum(axis=0))
    for Z, theirs in zip(ours, expected[1:], strict=True):
        assert_close(Z * signs, theirs[:, order], angle or 100 * TOLERANCE[dtype])


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(500, 7, 5), (500, 3, 40), (1500, 130, 75)])
def test_equals_the_reference(shape, dtype):
    X, Y = views(*shape, dtype)
    model = CCA(3).fit(X, Y)
    assert model.correlations_.dtype == model.x_weights_.dtype == model.coef_.dtype == dtype
    assert_matches(model, X, Y, cca(X, Y))


def unchanged(X):
    pass


def huge_first_row(X):
    X[0] *= 1e3


def growing_column(X):
    X[:, 0] = np.arange(len(X)) * 1e3


def large_mean(X):
    X += 1e4


def tiny_values(X):
    X *= 1e-25


def nearly_repeated_column(X):
    X[:, 1] = X[:, 0] + 1e-2 * X[:, 1]


@pytest.mark.kernels
@pytest.mark.parametrize("ridge", [0, 0.1])
@pytest.mark.parametrize(
    "spoil",
    [unchanged, huge_first_row, growing_column, large_mean, tiny_values, nearly_repeated_column],
)
def test_float32_that_is_large_enough_to_be_rounded(spoil, ridge):
    X, Y = views(2501, 90, 45, "float32")
    spoil(X)
    # The documented residual of 5e-4 turns a direction by that much over the gap to the next.
    expected = cca(X, Y, (ridge, ridge))
    model = CCA(2, regularization=ridge).fit(X, Y)
    gap = -np.diff(expected[0][:3]).max()
    # With a ridge the correlation is not at its maximum, so the turn reaches it in first order.
    tol = ACCURACY["float32"].relative if ridge else None
    assert_matches(model, X, Y, expected, 5e-4 / gap, tol)


@pytest.mark.kernels
def test_bytes_are_summed_exactly():
    X, Y = views(1500, 90, 45)
    X, Y = (X * 8 + 100).astype("u1"), (Y * 8).astype("i1")
    assert_matches(CCA(3).fit(X, Y), X, Y, cca(X, Y))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("ridges", [(0.5, 0.5), (3.0, 1e-3)])
@pytest.mark.parametrize("shape", [(500, 7, 5), (30, 50, 8), (30, 50, 40)])
def test_ridge_equals_the_reference(shape, ridges, scale):
    X, Y = views(*shape)
    model = CCA(3, scale=scale, regularization=ridges).fit(X, Y)
    assert_matches(model, X, Y, cca(X, Y, ridges, scale))
    Z, centred = model.transform(X), X - X.mean(axis=0)
    assert_close(model.reconstruct(X), X.mean(axis=0) + Z @ np.linalg.lstsq(Z, centred)[0], 1e-10)


@pytest.mark.parametrize("scale", [False, True])
def test_namesake_gives_scikit_learns_numbers(scale):
    Theirs, (X, Y) = cross_decomposition.CCA, views()
    assert set(inspect.signature(Theirs).parameters) <= set(inspect.signature(CCA).parameters)
    theirs = Theirs(3, scale=scale, tol=1e-24, max_iter=5000).fit(X, Y)
    ours = CCA(**theirs.get_params()).fit(X, Y)
    assert len(ours.n_iter_) == len(theirs.n_iter_)
    for name, value in vars(theirs).items():
        if name.endswith("_") and not name.startswith("_") and name != "n_iter_":
            assert_close(getattr(ours, name), value, 1e-7)
    scores = theirs.transform(X, Y)
    assert_close(np.hstack(ours.fit_transform(X, Y)), np.hstack(scores), 1e-7)
    back = [np.hstack(model.inverse_transform(*scores)) for model in (ours, theirs)]
    assert_close(*back, 1e-7)
    assert_close(ours.predict(X), theirs.predict(X), 1e-7)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def test_score_is_r_squared():
    (X, Y), weights = views(), noise(500) ** 2
    model = CCA().fit(X, Y)
    expected = r2_score(Y, model.predict(X), sample_weight=weights)
    assert model.score(X, Y, weights) == pytest.approx(expected, rel=1e-12)


def test_vectors_and_one_target():
    X, Y = views()
    model, tol = CCA().fit(X, Y), rounding("float64", 7)
    U, V = model.transform(X, Y)
    assert_close(np.array(model.transform(X[0], Y[0])), [U[0], V[0]], tol)
    assert_close(model.projector()(X), U, tol)
    assert_close(model.predict(X[0]), model.predict(X)[0], tol)
    assert model.inverse_transform(U[0], V[0])[1].shape == (5,)
    y = Y[:, 0]
    model = CCA(1).fit(X, y)
    assert model.predict(X).shape == (500,)
    assert model.transform(X, y)[1].shape == (500, 1)
    assert_matches(model, X, y, cca(X, y[:, None]))


@pytest.mark.parametrize("extra", ["repeated", "sum", "constant"])
def test_collinear_columns_in_any_order(extra, dtype):
    X, Y = views(dtype=dtype)
    column = {"repeated": X[:, 0], "sum": X[:, 0] + X[:, 3], "constant": X[:, 0] * 0 + 0.1}[extra]
    wider, order = np.column_stack([X, column]), [7, 3, 1, 0, 6, 5, 2, 4]
    model, shuffled = CCA(3).fit(wider, Y), CCA(3).fit(wider[:, order], Y)
    assert_matches(model, wider, Y, cca(X, Y))
    assert_close(shuffled.x_weights_, model.x_weights_[order], 100 * TOLERANCE[dtype])


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_one_hot_targets_have_one_pair_fewer(ridge):
    X, Y = views()
    classes = np.eye(3, dtype=bool)[Y[:, :3].argmax(axis=1)]
    with pytest.warns(UserWarning, match="only 2 of the 3 pairs"):
        model = CCA(3, regularization=ridge).fit(X, classes)
    expected = cca(X, classes, (ridge, ridge)) if ridge else cca(X, classes[:, :2])
    assert_close(model.correlations_, [*expected[0][:2], 0], 1e-12)
    assert not np.hstack(model.transform(X, classes))[:, 2::3].any()


@pytest.mark.parametrize("ridge", [0, 1])
def test_constant_data(ridge):
    X, Y = views()
    with pytest.warns(UserWarning, match="only 0 of the 2 pairs"):
        model = CCA(regularization=ridge).fit(X * 0 + 0.1, Y)
    assert_array_equal(model.correlations_, [0, 0])
    assert_close(model.predict(X[0]), Y.mean(axis=0), 1e-14)


@pytest.mark.parametrize(("d", "q", "ones"), [(25, 5, 1), (40, 5, 3), (100_000, 40, 3)])
def test_trivial_correlations_point_to_regularization(d, q, ones):
    X, Y = views(30, d, q)
    with pytest.warns(UserWarning, match="regularization"):
        found = CCA(3).fit(X, Y).correlations_
    assert np.sum(found > 1 - 1e-9) == ones
    assert np.all(np.diff([1, *found]) <= 0)


@pytest.mark.filterwarnings("error")
def test_no_warning_just_short_of_trivial():
    assert CCA().fit(*views(30, 24, 5)).correlations_[0] < 1


def test_nearly_collinear_columns_keep_their_signal():
    X, Y = views()
    X[:, 1] = X[:, 0] + 1e-7 * (Y[:, 0] + 0.1 * noise(500, seed=9))
    model = CCA(3).fit(X, Y)
    assert model.correlations_[0] > 0.99
    assert_matches(model, X, Y, cca(X, Y))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    ("dtype", "mean", "unit"),
    [
        ("float32", 1e4, 1),
        ("float32", 0, 1e-25),
        ("float32", 0, 1e25),
        ("float64", 1e9, 1),
        ("float64", 0, 1e-200),
        ("float64", 0, 1e200),
        ("float64", 0, np.logspace(-6, 6, 7)),
    ],
)
def test_any_mean_and_scale(dtype, mean, unit, scale):
    X, Y = views()
    X, Y = ((X + mean) * unit).astype(dtype), Y.astype(dtype)
    model = CCA(3, scale=scale).fit(X, Y)
    assert_matches(model, X, Y, cca(X.astype(np.float64) / unit, Y), 100 * TOLERANCE["float32"])


def test_layouts_and_dtypes():
    X, Y = ((A * 100).round() for A in views())
    expected = CCA(3).fit(X, Y).coef_
    for change in (
        np.asfortranarray,
        lambda A: A[::-1, ::-1].copy()[::-1, ::-1],
        lambda A: A.astype(">f8"),
        lambda A: A.astype("i2"),
        lambda A: A.tolist(),
    ):
        assert_close(CCA(3).fit(change(X), change(Y)).coef_, expected, 1e-12)


def test_frames_keep_their_names(tmp_path):
    pandas = pytest.importorskip("pandas")
    X, Y = (pandas.DataFrame(A).add_prefix("c") for A in views())
    CCA().fit(X, Y).save(tmp_path / "model")
    model = dimfold.load(tmp_path / "model").set_output(transform="pandas")
    assert list(model.transform(X, Y)[0].columns) == ["cca0", "cca1"]
    with pytest.raises(ValueError, match="order"):
        model.transform(X, Y.iloc[:, ::-1])


def test_thread_count_changes_no_bit(dtype):
    X, Y = views(5000, 150, 130, dtype)
    a, b = (CCA(3, n_threads=threads).fit(X, Y) for threads in (1, 3))
    assert fitted_state(a) == fitted_state(b)


def test_errors_keep_the_previous_fit():
    X, Y = views()
    model = CCA().fit(X, Y)
    before = fitted_state(model)
    for call, message in [
        (lambda: model.fit(X, Y[1:]), "500 rows of X, got 499"),
        (lambda: model.fit(X, Y[:, 0]), "n_samples=500, n_features=7, n_targets=1.*got 2"),
        (lambda: model.fit(X, Y * np.nan), "NaN"),
        (lambda: model.fit(X[:1], Y[:1]), "1 sample"),
        (lambda: model.fit(X), "y is None"),
        (lambda: model.transform(X, Y[:, 1:]), "5 column"),
        (lambda: model.inverse_transform(X[:, :2], Y), "2 column"),
        (lambda: model.set_params(regularization=-1).fit(X, Y), "regularization.*got -1"),
        (lambda: model.set_params(regularization=(1, 2, 3)).fit(X, Y), "regularization"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert fitted_state(model) == before


def test_nan_in_large_float32_is_located():
    X, Y = views(2501, 90, 45, "float32")
    Y[2000, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in row 2000, column 3"):
        CCA().fit(X, Y)


def test_ctrl_c():
    code = """
        import os, signal, threading, numpy as np, dimfold, helpers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.lib.stride_tricks.sliding_window_view(helpers.noise(2**22), 2048)
        model = dimfold.CCA()
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            model.fit(X, X)
        except KeyboardInterrupt:
            print("interrupted", hasattr(model, "components_"))
    """
    assert output_of(code, timeout=30) == "interrupted False"


def test_save_and_pickle(dtype, tmp_path):
    X, Y = views(dtype=dtype)
    model = CCA(regularization=(0.1, 0.2)).fit(X, Y)
    model.save(tmp_path / "model")
    for twin in dimfold.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert twin.get_params() == model.get_params()
        assert_array_equal(twin.transform(X, Y), model.transform(X, Y))
        assert_array_equal(twin.predict(X), model.predict(X))


def test_format_1(tmp_path):
    attributes = {"n_features_in_": 2, "n_components_": 1, "y_ndim_": 1}
    header = {"format": 1, "class": "CCA", "params": {"n_components": 1}, "attributes": attributes}
    arrays = {"components_": [[0.3, 0.8]], "correlations_": [0.5]}
    arrays |= {"x_mean_": [1.0, 2.0], "x_scale_": [2.0, 1.0], "y_mean_": [7.0], "y_scale_": [3.0]}
    for name in "weights", "rotations", "loadings":
        arrays |= {f"x_{name}_": [[0.6], [0.8]], f"y_{name}_": [[1.0]]}
    np.savez(tmp_path / "model.npz", header=np.array(json.dumps(header)), **arrays)
    model = dimfold.load(tmp_path / "model.npz")
    assert_allclose(model.transform([7.0, 6.0], [13.0]), [[5], [2]], rtol=1e-14)
    assert_allclose(model.inverse_transform([5.0]), [7, 6], rtol=1e-14)
    assert_allclose(model.predict([[7.0, 6.0]]), [22], rtol=1e-14)


EXPECTED_FAILURES = {
    "check_fit2d_predict1d": "transform and predict take one 1-D vector",
    "check_estimators_unfitted": "predict raises dimfold's NotFittedError, not scikit-learn's",
}


@pytest.mark.filterwarnings("ignore:.*ranks of")
@parametrize_with_checks([CCA(1)], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_estimator_checks(estimator, check):
    check(estimator)
