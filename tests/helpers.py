"""Seeded data, the accuracy contract, and child processes."""

import os
import subprocess
import sys
import textwrap
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

import dimfold
import reference

TESTS = Path(__file__).parent
EXACT_SOLVERS = ["auto", "power", "covariance_eigh", "gram_eigh", "full", "krylov"]
SOLVERS = [*EXACT_SOLVERS, "randomized", "oja"]

# The documented accuracy, by the dtype of the results. A singular value σ is within
# relative·σ + floor·σ₁; the other entries bound the share of the best variance that is missed,
# ‖Σv − λv‖ / λ₁, and the entries of VVᵀ − I.
Accuracy = namedtuple("Accuracy", "relative floor missed residual orthonormal")
ACCURACY = {
    "float32": Accuracy(1e-4, 1e-6, 1e-6, 1e-4, 1e-5),
    "float64": Accuracy(1e-7, 1e-12, 1e-12, 1e-8, 1e-12),
}
SQUARED_FLOOR = 1e-7  # for streams, and for named solvers that square the data

LINEAR_MODELS = {
    "pca": lambda: dimfold.PCA(5),
    "whitened": lambda: dimfold.PCA(5, whiten=True),
    "scaled": lambda: dimfold.PCA(5, scale=True),
    "uncentred": lambda: dimfold.PCA(5, center=False),
    "incremental": lambda: dimfold.IncrementalPCA(5),
    "truncated_svd": lambda: dimfold.TruncatedSVD(5),
    "gaussian": lambda: dimfold.GaussianRandomProjection(5, random_state=0),
    "sparse": lambda: dimfold.SparseRandomProjection(5, density=0.5, random_state=0),
}
every_model = pytest.mark.parametrize("make", LINEAR_MODELS.values(), ids=LINEAR_MODELS)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and Linux limits")


def noise(*shape, dtype="float64", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def orthonormal(rows, columns, seed=0):
    return np.linalg.qr(noise(rows, columns, seed=seed))[0]


def with_spectrum(n, d, deviations, *, mean=0.0, dtype="float64", seed=0):
    """Data whose principal standard deviations (ddof=1) are `deviations`, then zeros."""
    rank = len(deviations)
    left = noise(n, rank, seed=seed)
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    X = (left * deviations * np.sqrt(n - 1)) @ orthonormal(d, rank, seed + 1).T
    return (X + mean).astype(dtype)


def decaying(n=200, d=20, dtype="float64", *, rank=None, mean=1.0, seed=0):
    """Ordinary data: off centre, with the i-th standard deviation 3/i."""
    deviations = 3 / np.arange(1.0, (rank or min(n - 1, d)) + 1)
    return with_spectrum(n, d, deviations, mean=mean, dtype=dtype, seed=seed)


def symmetric(values, seed=0):
    Q = orthonormal(len(values), len(values), seed)
    A = (Q * values) @ Q.T
    return (A + A.T) / 2


def dense(X):
    return X.toarray() if hasattr(X, "toarray") else np.asarray(X)


def result_dtype(X):
    return "float32" if X.dtype.name in ("float32", "float16", "bfloat16") else "float64"


def accuracy(X):
    return ACCURACY[result_dtype(X)]


def rounding(dtype, terms=1):
    """A generous bound on the relative rounding error of a sum of that many terms."""
    return 16 * float(np.finfo(dtype).eps) * np.sqrt(terms)


def assert_close(actual, expected, tol):
    """Equal shapes, and no error above tol times the largest expected magnitude."""
    actual, expected = dense(actual).astype(np.float64), dense(expected).astype(np.float64)
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max(initial=0) <= tol * np.abs(expected).max(initial=0)


def assert_orthonormal(rows, tol):
    rows = np.asarray(rows, dtype=np.float64)
    assert_close(rows @ rows.T, np.eye(len(rows)), tol)


def assert_accurate(model, X, *, squared=None):
    """Check the whole accuracy table against a float64 SVD of the same input.

    `squared` grants the exception for float64 results that come from XᵀX or XXᵀ. By default it
    applies when the model names such a solver; pass True for a stream.
    """
    X = dense(X)
    tol = accuracy(X)
    if squared is None:
        squared = getattr(model, "svd_solver", "auto") not in ("auto", "full")
    floor = max(tol.floor, SQUARED_FLOOR) if squared else tol.floor
    uncentred = isinstance(model, dimfold.TruncatedSVD) or not getattr(model, "center", True)
    A = X.astype(np.float64) if uncentred else reference.centre(X)[0]
    exact = np.linalg.svd(A, compute_uv=False)

    assert model.components_.dtype == model.singular_values_.dtype == result_dtype(X)
    V = model.components_.astype(np.float64)
    assert V.shape == (len(model.singular_values_), X.shape[1])
    unit = exact[0] or 1.0  # from here on σ₁ = 1, so that no square overflows
    A, exact = A / unit, exact[: len(V)] / unit
    s = model.singular_values_.astype(np.float64) / unit

    assert np.all(np.diff(s) <= 0), "singular values are out of order"
    excess = np.max(np.abs(s - exact) / (tol.relative * exact + floor))
    assert excess <= 1, f"a singular value is off by {excess:.3g} times its tolerance"
    assert_orthonormal(V, tol.orthonormal)
    best, kept = np.sum(exact**2), np.sum((A @ np.linalg.qr(V.T)[0]) ** 2)
    assert best - kept <= tol.missed * best, "too much variance is missed"
    residuals = np.linalg.norm(A.T @ (A @ V.T) - V.T * s**2, axis=0)
    assert residuals.max() <= tol.residual
    assert np.all(V.max(axis=1) >= 0.99 * np.abs(V).max(axis=1)), "a largest entry is negative"


def assert_same_components(actual, expected, spectrum, residual):
    """Equal rows, signs included, up to the angle residual·λ₁/gap (Davis–Kahan) on each side."""
    assert actual.shape == expected.shape
    gaps = np.abs(spectrum[:, None] - spectrum) + np.diag(np.full(len(spectrum), np.inf))
    bounds = 2 * residual * spectrum[0] / gaps.min(axis=1)[: len(actual)]
    assert bounds.max() < 1, "the spectrum is too clustered to compare components"
    assert np.all(np.linalg.norm(actual - expected, axis=1) <= bounds)


def fitted_state(model):
    """The bits of the common fitted attributes, for exact comparisons."""
    names = ["components_", "mean_", "scale_", "singular_values_", "explained_variance_"]
    names += ["explained_variance_ratio_", "total_variance_", "n_features_in_", "seed_"]
    arrays = {n: dense(v) for n in names if (v := getattr(model, n, None)) is not None}
    assert "components_" in arrays
    return {name: (a.dtype.name, a.shape, a.tobytes()) for name, a in arrays.items()}


def python(*args, timeout=120, **env):
    """Run the interpreter with these arguments and extra environment variables."""
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    inherited = {k: v for k, v in os.environ.items() if k != "DIMFOLD_NUM_THREADS"}
    return subprocess.run(
        [sys.executable, *map(str, args)],
        env={**inherited, "PYTHONPATH": path, **env},
        cwd=TESTS.parent,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )


def output_of(code, *args, **options):
    """Run code in a fresh interpreter, which must succeed, and return what it printed."""
    result = python("-c", textwrap.dedent(code), *args, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def cap_memory(megabytes):
    """Let this (child) process allocate only so much more. Read-only mappings do not count."""
    import resource

    dimfold.PCA(2).fit(noise(20_000, 64, dtype="float32"))  # thread stacks count: start them first
    used = int(Path("/proc/self/status").read_text().split("VmData:")[1].split()[0]) * 1024
    limit = used + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
