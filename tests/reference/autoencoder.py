"""A dense autoencoder in float64. A layer is its weights with the row of biases below them."""

import numpy as np

# Each function, and its derivative in terms of its value.
ACTIVATIONS = {
    "identity": (lambda x: x, np.ones_like),
    "relu": (lambda x: np.maximum(x, 0), lambda y: y > 0),
    "elu": (
        lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
        lambda y: np.minimum(y + 1, 1),
    ),
    "tanh": (np.tanh, lambda y: 1 - y**2),
}


def activations(layers, activation):
    """After each layer. The code and the output are linear."""
    return 2 * [*[ACTIVATIONS[activation]] * (len(layers) // 2 - 1), ACTIVATIONS["identity"]]


def forward(layers, X, activation):
    """X, and the output of every layer."""
    values = [np.asarray(X, np.float64)]
    for layer, (function, _) in zip(layers, activations(layers, activation), strict=True):
        values.append(function(values[-1] @ layer[:-1] + layer[-1]))
    return values


def loss(layers, X, activation):
    return np.sum((forward(layers, X, activation)[-1] - X) ** 2) / 2


def gradient(layers, X, activation):
    values = forward(layers, X, activation)
    errors, result = values[-1] - X, []
    for i, (_, derivative) in reversed(list(enumerate(activations(layers, activation)))):
        errors = errors * derivative(values[i + 1])
        result.insert(0, np.vstack([values[i].T @ errors, errors.sum(axis=0)]))
        errors = errors @ layers[i][:-1].T
    return result


def adam(layers, X, activation, steps, rate):
    """The layers after full-batch steps on the mean squared error per row."""
    layers = [layer.astype(np.float64) for layer in layers]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for t in range(1, steps + 1):
        for w, m, v, g in zip(layers, means, squares, gradient(layers, X, activation), strict=True):
            g = g * 2 / len(X)
            m += 0.1 * (g - m)
            v += 0.001 * (g**2 - v)
            w -= rate * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    return layers
