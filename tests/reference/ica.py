"""FastICA on white rows, as in Hyvärinen's fixed-point algorithm."""

import numpy as np


def contrast(y, fun, alpha=1.0):
    """g(y), and the mean of g'(y) along the last axis."""
    if fun == "logcosh":
        g, slope = np.tanh(alpha * y), alpha / np.cosh(alpha * y) ** 2
    elif fun == "exp":
        g, slope = y * np.exp(-(y**2) / 2), (1 - y**2) * np.exp(-(y**2) / 2)
    else:
        g, slope = y**3, 3 * y**2
    return g, slope.mean(axis=-1)


def _step(W, Z, fun, alpha):
    g, slope = contrast(W @ Z.T, fun, alpha)
    return g @ Z / len(Z) - slope[:, None] * W


def _nearest_orthogonal(W):
    left, _, right = np.linalg.svd(W)
    return left @ right


def parallel(Z, start, steps, fun="logcosh", alpha=1.0):
    W = _nearest_orthogonal(start)
    for _ in range(steps):
        W = _nearest_orthogonal(_step(W, Z, fun, alpha))
    return W


def deflation(Z, start, steps, fun="logcosh", alpha=1.0):
    W = np.empty((0, len(start)))
    for w in start[:, None]:
        for step in range(steps + 1):
            w = _step(w, Z, fun, alpha) if step else w
            w = w - w @ W.T @ W
            w = w / np.linalg.norm(w)
        W = np.vstack([W, w])
    return W
