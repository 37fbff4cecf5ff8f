"""The autoencoder's mathematics: gradients, Adam, what it learns, and when it stops."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, load_iris

import dimfold
from dimfold import Autoencoder, _core
from helpers import assert_close, decaying, noise, rounding, with_spectrum
from reference import autoencoder as reference

every_activation = pytest.mark.parametrize("activation", reference.ACTIVATIONS)


def random_layers(*widths):
    shapes = enumerate(pairwise([*widths, *widths[-2::-1]]))
    return [noise(a + 1, b, dtype="float32", seed=i + 1) / np.sqrt(a) for i, (a, b) in shapes]


def layers_of(model):
    return [np.vstack(pair) for pair in zip(model.coefs_, model.intercepts_, strict=True)]


def trained(X, epochs=3, k=3, **params):
    params = {"hidden": (50,), "random_state": 0, **params}
    return Autoencoder(k, max_epochs=epochs, early_stopping=False, **params).fit(X)


def arc(n, seed=0):
    t = np.random.default_rng(seed).uniform(0, 3, n)
    return np.column_stack([f(i * t) for f in (np.cos, np.sin) for i in (1, 2, 3)])


@pytest.mark.kernels
@every_activation
def test_gradient_matches_finite_differences(activation):
    X, layers, h = noise(7, 5), random_layers(5, 4, 3, 2), 1e-6
    native = _core.autoencoder_gradient(X, layers, activation, False)
    plain = reference.gradient(layers, X, activation)
    for i, layer in enumerate(layers):
        slopes = np.empty(layer.shape)
        for at in np.ndindex(layer.shape):
            ends = []
            for step in h, -h:
                moved = [w.astype(np.float64) for w in layers]
                moved[i][at] += step
                ends.append(reference.loss(moved, X, activation))
            slopes[at] = (ends[0] - ends[1]) / (2 * h)
        assert_close(plain[i], slopes, 1e-6)
        assert_close(native[i], slopes, rounding("float32", 7))


@pytest.mark.kernels
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize(
    ("n", "widths"),
    [(1, (1, 1)), (49, (97, 49, 3)), (64, (48, 96, 64)), (101, (145, 80, 17, 50)), (70, (63, 111))],
)
def test_gradient_at_the_edges_of_panels(n, widths, rounded):
    X, layers = noise(n, widths[0]), random_layers(*widths)
    # A line of m entries is rounded to √m / 2¹⁶ of their size, twice in each product on the way.
    tol = 2 * len(layers) * np.sqrt(max(n, *widths)) / 2**16 if rounded else rounding("float32", n)
    actual = _core.autoencoder_gradient(X, layers, "tanh", rounded)
    for ours, expected in zip(actual, reference.gradient(layers, X, "tanh"), strict=True):
        assert_close(ours, expected, tol)


@pytest.mark.kernels
@pytest.mark.parametrize("X", [np.ones((64, 64)), np.eye(64)], ids=["parallel", "one-hot"])
def test_rounded_products_do_not_overflow(X):
    layers = [np.vstack([-2 * X, np.zeros(64)])] * 2
    actual = _core.autoencoder_gradient(X, layers, "identity", True)
    for ours, expected in zip(actual, reference.gradient(layers, X, "identity"), strict=True):
        assert_close(ours, expected, 8 * 8 / 2**16)


@pytest.mark.kernels
def test_steps_follow_adam():
    X, params = decaying(60, 20), {"activation": "tanh", "precision": "float32"}
    start = layers_of(trained(X, 1, learning_rate=1e-30, **params))
    model = trained(X, 20, **params)
    scaled = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    expected = reference.adam(start, scaled, "tanh", 20, 1e-3)
    for ours, theirs in zip(layers_of(model), expected, strict=True):
        assert_close(ours, theirs, rounding("float32", 20 * 60))
    first = 2 * reference.loss(start, scaled, "tanh") / X.size
    assert model.loss_curve_[0] == pytest.approx(first, rel=1e-5)


@pytest.mark.kernels
@every_activation
@pytest.mark.parametrize("hidden", [(), (50,), (33, 17, 9)])
def test_maps_match_the_reference(activation, hidden, dtype):
    X = decaying(900, 21, dtype)
    model = trained(X, 1, activation=activation, hidden=hidden, scale=True)
    mean, scale = X.mean(axis=0, dtype=np.float64), X.std(axis=0, dtype=np.float64)
    values = reference.forward(layers_of(model), (X - mean) / scale, activation)
    Z, kept = values[len(hidden) + 1], values[-1] * scale + mean
    tol = rounding(dtype, 50)
    assert model.transform(X).dtype == model.transform(X[0]).dtype == model.mean_.dtype == dtype
    assert_close(model.transform(X), Z, tol)
    assert_close(np.array([model.transform(x) for x in X[:20]]), Z[:20], tol)
    assert_close(model.inverse_transform(Z.astype(dtype)), kept, tol)
    assert_close(model.inverse_transform(Z[0].astype(dtype)), kept[0], tol)
    assert_close(model.reconstruction_error(X), np.sum((X - kept) ** 2, axis=1), tol)


@pytest.mark.parametrize("params", [{"hidden": ()}, {"hidden": (48,), "activation": "identity"}])
def test_linear_network_finds_the_principal_subspace(params):
    X = with_spectrum(256, 48, [5, 4, 3, *[1] * 20], mean=7.0)
    model, pca = trained(X, 1500, learning_rate=3e-3, **params), dimfold.PCA(3).fit(X)
    span = np.linalg.qr((model.inverse_transform(np.eye(3)) - model.inverse_transform([0] * 3)).T)[
        0
    ]
    assert np.linalg.svd(pca.components_ @ span, compute_uv=False).min() > 0.999
    ratio = model.reconstruction_error(X).mean() / pca.reconstruction_error(X).mean()
    assert ratio == pytest.approx(1, abs=0.01)


def test_defaults_beat_pca_on_held_out_digits():
    X = np.random.default_rng(0).permutation(load_digits().data)
    train, test = X[:1400], X[1400:]
    ours = Autoencoder(4, random_state=0).fit(train).reconstruction_error(test).mean()
    assert ours < 0.7 * dimfold.PCA(4).fit(train).reconstruction_error(test).mean()


@pytest.mark.parametrize("seed", range(3))
def test_defaults_do_not_stop_early_on_small_raw_data(seed):
    X = load_iris().data
    ours, pca = Autoencoder(2, random_state=seed).fit(X), dimfold.PCA(2).fit(X)
    assert ours.reconstruction_error(X).mean() < 1.2 * pca.reconstruction_error(X).mean()


def test_mixed_precision_learns_as_well_as_float32():
    X = load_digits().data
    mixed, plain = (trained(X, 20, 8, hidden=(96,), precision=p) for p in ("mixed", "float32"))
    assert not np.array_equal(mixed.loss_curve_, plain.loss_curve_)
    assert_close(mixed.loss_curve_, plain.loss_curve_, 1e-3)


def test_denoising_removes_more_noise():
    X, test = arc(1000), arc(300, seed=1)
    plain, denoising = (trained(X, 60, 6, noise=s, learning_rate=0.01) for s in (0, 0.4))
    noisy = test + 0.4 * plain.scale_ * noise(*test.shape)
    errors = [np.mean((m.reconstruct(noisy) - test) ** 2) for m in (plain, denoising)]
    assert errors[1] < 0.6 * errors[0]


def test_early_stopping_keeps_the_best_epoch():
    X = noise(100, 30)  # nothing to learn, so the network soon overfits
    # An epoch has 10 steps, so a round has 2 epochs.
    model = Autoencoder(2, hidden=(64,), batch_size=9, tol=0, random_state=0).fit(X)
    curve = model.validation_loss_curve_
    assert len(curve) == len(model.loss_curve_) == model.n_iter_ == model.best_epoch_ + 10 * 2
    assert curve.argmin() + 1 == model.best_epoch_
    kept = layers_of(model)
    with pytest.warns(dimfold.ConvergenceWarning, match="max_epochs"):
        model.set_params(max_epochs=model.best_epoch_).fit(X)
    for ours, expected in zip(layers_of(model), kept, strict=True):
        assert_array_equal(ours, expected)


def test_without_held_out_rows_the_training_loss_decides():
    model = Autoencoder(1, hidden=(16,), learning_rate=0.02, tol=1e-2, random_state=0).fit(arc(99))
    assert model.validation_loss_curve_ is None
    assert model.loss_curve_.argmin() + 1 == model.best_epoch_


@pytest.mark.kernels
@pytest.mark.parametrize("rate", [100.0, 1e12, 1e300])
@pytest.mark.parametrize("epochs", [1, 5])
def test_divergence_is_an_error_and_keeps_the_previous_fit(rate, epochs):
    X = decaying(100, 60)
    model = trained(X)
    before = model.transform(X)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        model.set_params(learning_rate=rate, max_epochs=epochs).fit(X)
    assert_array_equal(model.transform(X), before)
