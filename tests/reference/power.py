"""Textbook power (von Mises) iteration with deflation."""

import numpy as np


def power_iteration(A, k, tol=1e-8, max_iter=100000):
    """Return (values, vectors in columns) of a symmetric matrix, largest magnitude first.

    Each vector is iterated until ‖Av − λv‖ ≤ tol·|λ₁|, then λvvᵀ is taken out of A.
    """
    A = np.array(A, dtype=np.float64)
    rng = np.random.default_rng(0)
    values, vectors = np.zeros(k), np.zeros((len(A), k))
    for i in range(k):
        v = rng.standard_normal(len(A))
        v -= vectors @ (vectors.T @ v)
        v /= np.linalg.norm(v)
        for _ in range(max_iter):
            w = A @ v
            values[i] = v @ w
            if np.linalg.norm(w - values[i] * v) <= tol * abs(values[0]):
                break
            v = w / np.linalg.norm(w)
        vectors[:, i] = v
        A -= values[i] * np.outer(v, v)
    return values, vectors
