"""Errors of a fit against a float64 reference."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from bench.data import Array, Data, cached


class Tolerance(NamedTuple):
    sigma: float  # of each singular value
    sigma_floor: float  # of the largest one
    missed: float
    residual: float
    orthonormal: float


_FLOAT32 = Tolerance(1e-4, 1e-6, 1e-6, 1e-4, 1e-5)
_FLOAT64 = Tolerance(1e-7, 1e-12, 1e-12, 1e-8, 1e-12)


class Errors(NamedTuple):
    sigma: float  # worst relative error of a singular value
    missed: float  # share of the best possible variance
    worst: float  # largest multiple of a tolerance
    criterion: str  # which tolerance that is


def scatter_operator(x: Any) -> Any:
    """The centred X.T @ X, never formed."""
    n, d = x.shape
    mean = np.ones(n, x.dtype) @ x / n

    def apply(v: Array) -> Any:
        return x.T @ (x @ v - mean @ v)

    return LinearOperator((d, d), matvec=apply, matmat=apply, dtype=x.dtype)


class Reference:
    """The top k of the centred float64 scatter matrix, computed on first use and cached.

    Squaring costs 1e-8 of the largest singular value at worst. That is inside the float32
    tolerance, and inside the float64 one for values above 1e-4 of the largest.
    """

    def __init__(self, data: Data, k: int | None) -> None:
        self.data = data
        self.k = k or min(data.x.shape)
        self.tolerance = _FLOAT32 if data.x.dtype == np.float32 else _FLOAT64

    @cached_property
    def scatter(self) -> Any:
        x = self.data.x
        if scipy.sparse.issparse(x) or x.shape[0] < x.shape[1]:
            return scatter_operator(x.astype(np.float64, copy=False))
        return cached(f"{self.data.key}-scatter", self._gram)

    @cached_property
    def values(self) -> Array:
        if scipy.sparse.issparse(self.data.x):
            values = cached(
                f"{self.data.key}-top{self.k}",
                lambda: eigsh(self.scatter, self.k, return_eigenvectors=False),
            )
        else:
            values = cached(f"{self.data.key}-values", lambda: np.linalg.eigvalsh(self._gram()))
        return np.sort(values.clip(0))[::-1][: self.k]

    def errors(self, fit: Any) -> Errors:
        """`fit` has `singular_values_` and `components_`."""
        sigma = np.asarray(fit.singular_values_, np.float64)
        v = np.asarray(fit.components_, np.float64).T
        true, allowed = np.sqrt(self.values), self.tolerance
        off = np.abs(sigma - true)
        basis = np.linalg.qr(v)[0]
        missed = max(1 - np.sum(basis * (self.scatter @ basis)) / self.values.sum(), 0)
        residual = np.linalg.norm(self.scatter @ v - v * sigma**2, axis=0).max() / self.values[0]
        multiples = {
            "sigma": np.max(off / (allowed.sigma * true + allowed.sigma_floor * true[0])),
            "variance": missed / allowed.missed,
            "residual": residual / allowed.residual,
            "orthonormal": np.abs(v.T @ v - np.eye(self.k)).max() / allowed.orthonormal,
        }
        name = max(multiples, key=lambda name: np.nan_to_num(multiples[name], nan=np.inf))
        relative = np.max(off / np.maximum(true, allowed.sigma_floor * true[0]))
        return Errors(float(relative), float(missed), float(multiples[name]), name)

    def verdict(self, fit: Any) -> str:
        errors = self.errors(fit)
        text = f"{errors.worst:.2g} tol"
        return text if errors.worst <= 1 else f"**{text}** ({errors.criterion})"

    def _gram(self) -> Any:
        x = self.data.x - self.data.x.mean(axis=0, dtype=np.float64)
        return x.T @ x if x.shape[0] >= x.shape[1] else x @ x.T


def map_error(result: Any, x: Array, matrix: Array, offset: Array) -> str:
    """Largest error of `x @ matrix.T + offset` over its largest entry, on about 1,000 rows."""
    x, result = np.atleast_2d(x), np.atleast_2d(np.asarray(result))
    step = max(1, len(x) // 1000)
    true = x[::step].astype(np.float64) @ matrix.T.astype(np.float64) + offset
    return f"{np.abs(result[::step] - true).max() / np.abs(true).max():.1e}"
