"""Canonical correlations by QR and SVD, which never forms a covariance."""

import numpy as np

from .covariance import centre


def cca(X, Y, ridges=(0.0, 0.0), scale=True):
    """The correlations of the pairs, and their scores of unit variance, for full-rank input."""
    bases = []
    for A, ridge in zip((X, Y), ridges, strict=True):
        A = centre(A)[0]
        A = A / A.std(axis=0, ddof=1) if scale else A
        # Further rows of √ridge·I add the ridge to the covariance.
        padded = np.vstack([A, np.sqrt(ridge * (len(A) - 1)) * np.eye(A.shape[1])])
        bases.append(np.linalg.qr(padded)[0][: len(A)])
    left, _, right = np.linalg.svd(bases[0].T @ bases[1], full_matrices=False)
    U, V = bases[0] @ left, bases[1] @ right.T
    U, V = U / U.std(axis=0), V / V.std(axis=0)
    return (U * V).mean(axis=0), U, V
