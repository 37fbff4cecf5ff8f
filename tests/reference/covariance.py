"""Column means and the covariance matrix."""

import numpy as np


def centre(X, weights=None):
    """Return (X − mean, mean). The second pass removes the rounding error of the first."""
    X = np.asarray(X, dtype=np.float64)
    mean = np.average(X, axis=0, weights=weights)
    centred = X - mean
    rest = np.average(centred, axis=0, weights=weights)
    return centred - rest, mean + rest


def covariance(X, ddof=1, weights=None):
    """The d×d covariance, where a weight of w counts as w copies of the row."""
    centred, _ = centre(X, weights)
    w = np.ones(len(centred)) if weights is None else np.asarray(weights, dtype=np.float64)
    # One long sum of like terms would gather their rounding errors, in some BLAS kernels.
    parts = (slice(first, first + 512) for first in range(0, len(w), 512))
    return sum((centred[part].T * w[part]) @ centred[part] for part in parts) / (w.sum() - ddof)
