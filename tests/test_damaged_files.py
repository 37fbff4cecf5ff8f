"""Seeded damage to a saved model ends in a clear error or a working model."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import dimfold
from estimators import MODELS, fitted, sample
from helpers import assert_close

pytestmark = [
    pytest.mark.filterwarnings("ignore::dimfold.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

MORE = {
    "open_stream": lambda X: dimfold.PCA(3).partial_fit(X),
    "sketch": lambda X: dimfold.PCA(3, svd_solver="oja", random_state=0).partial_fit(X),
    "sparse_points": lambda X: dimfold.KernelPCA(3, kernel="rbf").fit(sp.csr_array(X)),
}


@pytest.fixture(params=[*MODELS, *MORE])
def model(request):
    name = request.param
    return MORE[name](sample()) if name in MORE else fitted(name, sample())


def test_flipped_bytes_give_a_clear_error_or_the_right_model(model, tmp_path):
    X, path, rng = sample(), tmp_path / "model.npz", np.random.default_rng(0)
    model.save(path)
    whole, refused = np.fromfile(path, np.uint8), 0
    for _ in range(60):
        damaged = whole[
            : rng.choice([len(whole), rng.integers(1, len(whole))], p=[0.8, 0.2])
        ].copy()
        damaged[rng.integers(len(damaged), size=2)] ^= rng.integers(1, 256, 2, np.uint8)
        damaged.tofile(path)
        try:
            loaded = dimfold.load(path)
        except ValueError as error:
            assert "cannot load" in str(error)
            refused += 1
        else:
            assert_array_equal(loaded.transform(X), model.transform(X))
    assert refused


def test_arrays_of_the_wrong_size_are_refused_or_harmless(model, tmp_path):
    X, path = sample(), tmp_path / "model.npz"
    model.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    assert json.loads(arrays["header"].item())["format"] == 1
    for key, array in arrays.items():
        for axis in range(array.ndim):
            np.savez(path, **{**arrays, key: np.delete(array, 0, axis)})
            try:
                loaded = dimfold.load(path)
            except ValueError as error:
                assert "cannot load" in str(error)
            else:  # a history, such as a loss curve, may have any length
                assert_close(loaded.transform(X), model.transform(X), 0)


def test_odd_header_values_give_a_clear_error_or_scores(model, tmp_path):
    """The checksum is valid here, so a changed number may well describe another model."""
    X, path, rng = sample(), tmp_path / "model.npz", np.random.default_rng(0)
    model.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    text, refused = arrays.pop("header").item(), 0
    odd = [None, -1, 0, 2**62, 10**30, -0.5, 1e308, float("nan"), "", "x", [], [1], {}, True]
    for group in "params", "attributes":
        for key in json.loads(text)[group]:
            for choice in rng.choice(len(odd), 4, replace=False):
                header = json.loads(text)
                header[group][key] = odd[choice]
                np.savez(path, header=np.array(json.dumps(header)), **arrays)
                try:
                    assert len(dimfold.load(path).transform(X)) == len(X)
                except ValueError:
                    refused += 1
    assert refused
