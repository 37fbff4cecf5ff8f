"""t-SNE over all pairs, in float64."""

import numpy as np
from scipy.spatial.distance import cdist


def nearest(distances, count):
    """The indices of each row's nearest other rows, nearest first."""
    others = distances + np.diag(np.full(len(distances), np.inf))
    return np.argsort(others, axis=1, kind="stable")[:, :count]


def conditional(distances, neighbours, perplexity):
    """p(j | i) over these neighbours, by bisection on the log of the Gaussian's precision."""
    squares = np.take_along_axis(distances, neighbours, axis=1) ** 2
    gaps = squares - squares.min(axis=1, keepdims=True)
    low, high = np.full((2, len(gaps), 1), [[[-200.0]], [[200.0]]])
    for _ in range(50):
        middle = (low + high) / 2
        x = np.exp(middle) * gaps
        total = np.exp(-x).sum(axis=1, keepdims=True)
        p = np.exp(-x) / total
        wide = np.log(total) + (p * x).sum(axis=1, keepdims=True) > np.log(perplexity)
        low, high = np.where(wide, middle, low), np.where(wide, high, middle)
    P = np.zeros(distances.shape)
    np.put_along_axis(P, neighbours, p, axis=1)
    return P


def joint(distances, perplexity, count):
    P = conditional(distances, nearest(distances, count), perplexity)
    return (P + P.T) / (2 * len(P))


def student(Y, Z):
    """(1 + d²/v)⁻¹ and its power (v + 1)/2, with v degrees of freedom."""
    freedom = max(Y.shape[1] - 1, 1)
    q = 1 / (1 + cdist(Y, Z, "sqeuclidean") / freedom)
    return q, q ** ((freedom + 1) / 2)


def divergence(P, Y):
    w = student(Y, Y)[1]
    np.fill_diagonal(w, 0)
    return np.sum(P[P > 0] * np.log(P[P > 0] * w.sum() / w[P > 0]))


def gradient(P, Y):
    freedom = max(Y.shape[1] - 1, 1)
    q, w = student(Y, Y)
    np.fill_diagonal(w, 0)
    springs = 2 * (freedom + 1) / freedom * (P - w / w.sum()) * q
    return springs.sum(axis=1, keepdims=True) * Y - springs @ Y


def descend(P, Y, exaggeration=12.0, steps=1000):
    for factor, momentum, count in (exaggeration, 0.5, 250), (1, 0.9, steps - 250):
        velocity, gains, rate = np.zeros_like(Y), np.ones_like(Y), len(Y) / factor / 4
        for _ in range(count):
            slope = gradient(factor * P, Y)
            gains = np.where(velocity * slope < 0, gains + 0.2, gains * 0.8).clip(0.01)
            velocity = (momentum * velocity - rate * gains * slope).clip(-5, 5)
            Y = Y + velocity
    return Y


def placing_gradient(P, new, Y):
    """Half the gradient of each new point's own divergence on the fixed plane map Y."""
    q, w = student(new, Y)
    springs = (P - w / w.sum(axis=1, keepdims=True)) * q
    return springs.sum(axis=1, keepdims=True) * new - springs @ Y
