"""Kernel PCA from its definition, in extended precision where the kernel can cancel."""

import numpy as np


def kernel_matrix(A, B, kernel, gamma=None, degree=3, coef0=1):
    """k(A, B), less 1 for the radial kernels: centring removes any constant."""
    A, B = np.asarray(A, np.longdouble), np.asarray(B, np.longdouble)
    gamma = 1 / A.shape[1] if gamma is None else gamma
    if kernel in ("rbf", "laplacian"):
        measure = np.square if kernel == "rbf" else np.abs
        return np.expm1(-gamma * np.array([measure(B - a).sum(axis=1) for a in A]))
    if kernel == "cosine":
        A, B = (M / np.sqrt((M * M).sum(axis=1, keepdims=True)) for M in (A, B))
    if kernel in ("linear", "cosine"):
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if kernel == "poly" else np.tanh(inner)


def centred(rows, training):
    """Rows of kernel values, centred in the feature space of the training matrix."""
    rows = rows - training.mean(axis=0)
    return (rows - rows.mean(axis=1, keepdims=True)).astype(np.float64)


def fit(X, k, new, **kernel):
    """The eigenvalues, the scores of X, and the scores of the new rows."""
    K = kernel_matrix(X, X, **kernel)
    values, vectors = np.linalg.eigh(centred(K, K))
    values, vectors = values[::-1][:k], vectors[:, ::-1][:, :k]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(k)])
    rows = centred(kernel_matrix(new, X, **kernel), K)
    return values, vectors * np.sqrt(values), rows @ vectors / np.sqrt(values)


def preimages(Z, X, new, alpha, **kernel):
    """Kernel ridge regression of X on Z with a free intercept, at the new scores."""
    K, mean = kernel_matrix(Z, Z, **kernel), X.mean(axis=0)
    dual = np.linalg.solve(centred(K, K) + alpha * np.eye(len(K)), X - mean)
    return centred(kernel_matrix(new, Z, **kernel), K) @ dual + mean


def nystroem_values(X, landmarks, k, **kernel):
    """The eigenvalues after projecting onto the affine hull of these rows."""
    K = kernel_matrix(X, X[landmarks], **kernel)
    cross = (K[:, 1:] - K[:, :1]).astype(np.float64)
    inner = cross[landmarks[1:]] - cross[landmarks[0]]
    features = np.linalg.solve(np.linalg.cholesky(inner), (cross - cross.mean(axis=0)).T)
    return np.linalg.svd(features, compute_uv=False)[:k] ** 2
