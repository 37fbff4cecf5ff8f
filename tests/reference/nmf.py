"""Non-negative matrix factorisation in plain NumPy. NaN in X is left out of the loss."""

import numpy as np


def divergence(X, W, H, beta=2):
    known = ~np.isnan(X)
    x, y = X[known].astype(float), (W.astype(float) @ H.astype(float))[known]
    if beta == 2:
        return np.sum((x - y) ** 2) / 2
    if beta == 1:
        return np.sum(x[x > 0] * np.log(x[x > 0] / y[x > 0])) - x.sum() + y.sum()
    if beta == 0:
        return np.sum(x / y - np.log(x / y) - 1)
    return np.sum(x**beta + (beta - 1) * y**beta - beta * x * y ** (beta - 1)) / (beta * (beta - 1))


def gradient_parts(X, W, H, beta=2, l1=0.0, l2=0.0):
    """(gain, cost), where cost − gain is the gradient in W."""
    known, Y = ~np.isnan(X), np.maximum(W @ H, 1e-60)
    gain = (np.nan_to_num(X) * Y ** (beta - 2)) @ H.T
    return gain, (known * Y ** (beta - 1)) @ H.T + l1 + l2 * W


def multiplicative(X, W, H, steps, beta=2, on_w=(0, 0), on_h=(0, 0)):
    exponent = 1 / (2 - beta) if beta < 1 else 1 / (beta - 1) if beta > 2 else 1
    for _ in range(steps):
        W = W * np.divide(*gradient_parts(X, W, H, beta, *on_w)) ** exponent
        H = H * np.divide(*gradient_parts(X.T, H.T, W.T, beta, *on_h)).T ** exponent
    return W, H


def hals(X, W, H, steps):
    W, H = W.copy(), H.copy()
    for _ in range(steps):
        for data, own, other in (X, W, H), (X.T, H.T, W.T):
            cross, gram = data @ other.T, other @ other.T
            for j in range(len(gram)):
                own[:, j] = np.maximum(own[:, j] + (cross[:, j] - own @ gram[j]) / gram[j, j], 0)
    return W, H


def nndsvd(X, k, filler=0.0):
    U, s, Vt = np.linalg.svd(X, full_matrices=False)
    W, H = np.zeros((len(X), k)), np.zeros((k, X.shape[1]))
    for j in range(k):
        parts = [(np.maximum(sign * U[:, j], 0), np.maximum(sign * Vt[j], 0)) for sign in (1, -1)]
        u, v = max(parts, key=lambda pair: np.linalg.norm(pair[0]) * np.linalg.norm(pair[1]))
        balance = np.sqrt(np.linalg.norm(v) / np.linalg.norm(u))
        W[:, j], H[j] = np.sqrt(s[j]) * u * balance, np.sqrt(s[j]) * v / balance
    return np.where(W > 0, W, filler), np.where(H > 0, H, filler)
