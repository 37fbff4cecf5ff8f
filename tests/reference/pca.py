"""PCA as the SVD of the centred data."""

from types import SimpleNamespace

import numpy as np

from .covariance import centre


def fix_signs(rows, tie=1e-4):
    """Make the largest entry of each row positive; near-ties go to the first."""
    size = np.abs(rows)
    first = np.argmax(size >= (1 - tie) * size.max(axis=1, keepdims=True), axis=1)
    return rows * np.sign(rows[np.arange(len(rows)), first])[:, None]


def pca(X, k=None, *, center=True, ddof=1):
    """The top k components, under the attribute names of the estimator."""
    X = np.asarray(X, dtype=np.float64)
    centred, mean = centre(X) if center else (X, np.zeros(X.shape[1]))
    _, s, Vt = np.linalg.svd(centred, full_matrices=False)
    variances = s**2 / (len(X) - ddof)
    return SimpleNamespace(
        mean_=mean,
        components_=fix_signs(Vt[:k]),
        singular_values_=s[:k],
        explained_variance_=variances[:k],
        explained_variance_ratio_=variances[:k] / variances.sum(),
        total_variance_=variances.sum(),
        reconstruction_error_=np.sum(s[len(s[:k]) :] ** 2) / len(X),
    )
