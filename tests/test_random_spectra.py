"""A seeded spread of shapes, spectra and layouts, large enough to reach every route."""

import numpy as np
import pytest
import scipy.sparse

from dimfold import PCA
from helpers import assert_accurate, with_spectrum

SPECTRA = {
    "gentle": lambda i, rng: i**-0.5,
    "steep": lambda i, rng: i**-4,
    "geometric": lambda i, rng: rng.uniform(0.3, 0.99) ** i,
    "flat": lambda i, rng: np.ones(len(i)),
    "plateaus": lambda i, rng: np.sort(rng.choice([1, 1e-2, 1e-5, 1e-9], len(i)))[::-1],
    "one_dominant": lambda i, rng: np.r_[1e5, i[1:] ** -0.2],
    "low_rank": lambda i, rng: 1 / i[: rng.integers(1, len(i))],
    "clusters": lambda i, rng: (
        np.ceil(10 / i**0.5) * (1 + 10.0 ** -rng.integers(3, 12) * rng.random(len(i)))
    ),
}


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("seed", range(12))
def test_accuracy(spectrum, seed):
    rng = np.random.default_rng([seed, list(SPECTRA).index(spectrum)])

    def size(low, high):
        return int(low * (high / low) ** rng.random())

    n, d = (size(300, 4000), size(20, 400))[:: rng.choice([1, 1, -1])]
    deviations = SPECTRA[spectrum](np.arange(1.0, min(n - 1, d) + 1), rng)
    X = with_spectrum(n, d, deviations, mean=rng.choice([0, 1, 100]), seed=seed)
    twist = rng.choice(["none", "none", "units", "heavy_rows", "sparse"])
    if twist == "units":
        X *= 10 ** rng.uniform(-3, 3, d)
    elif twist == "heavy_rows":
        X *= np.exp(2 * rng.standard_normal((n, 1)))
    X = X.astype(rng.choice(["float32", "float64"]), order=rng.choice(["C", "F"]))
    if twist == "sparse":
        X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.05))
    k = min(n, d) if rng.random() < 0.15 else size(1, min(n, d))
    solver = str(rng.choice(["auto", "auto", "auto", "krylov", "full"]))
    assert_accurate(PCA(k, svd_solver=solver, whiten=rng.random() < 0.2).fit(X), X)
