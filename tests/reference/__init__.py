"""The plain NumPy version of each method, in float64: slow, short and easy to check."""

from .covariance import centre, covariance
from .pca import fix_signs, pca
from .power import power_iteration
from .random_projection import gaussian_matrix, threefry

__all__ = [
    "centre",
    "covariance",
    "fix_signs",
    "gaussian_matrix",
    "pca",
    "power_iteration",
    "threefry",
]
