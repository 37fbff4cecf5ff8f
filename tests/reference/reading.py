"""The tools that read a fit, from their definitions."""

import numpy as np


def model_covariance(X, k, scale=False):
    """Of probabilistic PCA: the eigenvalues beyond k are replaced by their mean."""
    X = np.asarray(X, np.float64)
    units = X.std(axis=0, ddof=1) if scale else np.ones(X.shape[1])
    values, vectors = np.linalg.eigh(np.cov(X / units, rowvar=False))
    if rest := len(values) - k:
        values[:rest] = values[:rest].mean()
    return (vectors * values) @ vectors.T * np.outer(units, units)


def log_density(X, mean, covariance):
    centred = np.asarray(X, np.float64) - mean
    distances = np.sum(centred * np.linalg.solve(covariance, centred.T).T, axis=1)
    return -(distances + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2


def zca(X, k):
    centred = np.asarray(X, np.float64) - np.mean(X, axis=0, dtype=np.float64)
    U, _, Vt = np.linalg.svd(centred, full_matrices=False)
    return U[:, :k] @ Vt[:k] * np.sqrt(len(X) - 1)


def varimax_criterion(loadings):
    return np.var(np.asarray(loadings, np.float64) ** 2, axis=0).sum()


def varimax(loadings, steps=2000):
    """By a different iteration: the orthogonal factor of the gradient, again and again."""
    rotated = loadings
    for _ in range(steps):
        U, _, Vt = np.linalg.svd(
            loadings.T @ (rotated * (rotated**2 - np.mean(rotated**2, axis=0)))
        )
        rotated = loadings @ U @ Vt
    return rotated


def distortion(X, matrix):
    i, j = np.tril_indices(len(X), -1)
    differences = np.asarray(X, np.float64)[i] - X[j]
    differences = differences[differences.any(axis=1)]
    return np.sum((differences @ matrix.T) ** 2, axis=1) / np.sum(differences**2, axis=1)
