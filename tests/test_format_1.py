"""Files of format 1, written from literal values. Every later release must open them.

Add cases here, but never change one.
"""

import json

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import dimfold

COMPONENTS = np.array([[0.6, 0.8, 0.0], [0.0, 0.0, 1.0]])


def load(folder, name, params, attributes, arrays):
    attributes = {"n_features_in_": 3, "n_components_": 2, **attributes}
    header = {"format": 1, "class": name, "params": params, "attributes": attributes}
    np.savez(folder / "model.npz", header=np.array(json.dumps(header)), **arrays)
    model = dimfold.load(folder / "model.npz")
    assert type(model).__name__ == name
    return model


def test_pca(tmp_path):
    params = {
        **{"n_components": 2, "svd_solver": "auto", "whiten": True, "center": True, "scale": True},
        **{"ddof": 1, "missing": "raise", "tol": 0.0, "max_iter": None, "iterated_power": "auto"},
        **{"n_oversamples": 10, "batch_size": None, "random_state": None, "n_threads": None},
        **{"verbose": False, "copy": True, "power_iteration_normalizer": "auto"},
    }
    attributes = {
        "feature_names_in_": ["a", "b", "c"],
        "n_samples_": 5,
        "total_weight_": 5.0,
        "degrees_of_freedom_": 4.0,
        "total_variance_": 32.0,
        "solver_": "covariance_eigh",
        "n_iter_": 1,
    }
    arrays = {
        "components_": COMPONENTS.astype(np.float32),
        "mean_": np.array([1.0, 2.0, 3.0]),
        "scale_": np.array([1.0, 1.0, 2.0]),
        "singular_values_": np.array([10.0, 4.0]),
        "explained_variance_": np.array([25.0, 4.0]),
        "explained_variance_ratio_": np.array([0.78125, 0.125]),
    }
    model = load(tmp_path, "PCA", params, attributes, arrays)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    assert model.mean_.dtype == np.float32
    assert (model.noise_variance_, model.n_samples_) == (3, 5)
    assert_allclose(model.transform([4.0, 6.0, 11.0]), [1, 2], rtol=1e-6)
    assert_allclose(model.inverse_transform([1.0, 2.0]), [4, 6, 11], rtol=1e-6)


def test_truncated_svd(tmp_path):
    arrays = {
        "components_": COMPONENTS,
        "singular_values_": np.array([10.0, 4.0]),
        "explained_variance_": np.array([20.0, 3.0]),
        "explained_variance_ratio_": np.array([0.8, 0.12]),
    }
    model = load(tmp_path, "TruncatedSVD", {"n_components": 2}, {"solver_": "krylov"}, arrays)
    assert_allclose(model.transform([3.0, 4.0, 7.0]), [5, 7], rtol=1e-14)


def test_gaussian_random_projection(tmp_path):
    params, arrays = {"n_components": 2, "random_state": 7}, {"components_": COMPONENTS}
    model = load(tmp_path, "GaussianRandomProjection", params, {"seed_": 7}, arrays)
    assert model.seed_ == 7
    assert_allclose(model.transform([3.0, 4.0, 7.0]), [5, 7], rtol=1e-14)


def test_sparse_random_projection(tmp_path):
    attributes = {"seed_": 7, "density_": 0.5, "components_": [2, 3]}
    arrays = {
        "components_.data": np.array([1.0, -1.0, 1.0]),
        "components_.indices": np.array([0, 2, 1], np.int32),
        "components_.indptr": np.array([0, 2, 3], np.int32),
    }
    model = load(tmp_path, "SparseRandomProjection", {"n_components": 2}, attributes, arrays)
    assert_array_equal(model.transform([3.0, 4.0, 7.0]), [-4, 4])


STREAM_ATTRIBUTES = {"n_samples_": 2, "_stream": {"count": None, "single": False}}
STREAM_ARRAYS = {  # of the rows (1, 2, 3) and (3, 6, 3)
    "_stream.totals": np.array([2.0, 2.0, 1.0, 0.0]),
    "_stream.origin": np.array([1.0, 2.0, 3.0]),
    "_stream.offset": np.array([1.0, 2.0, 0.0]),
    "_stream.squares": np.array([2.0, 8.0, 0.0]),
}


def test_exact_stream_resumes(tmp_path):
    arrays = {**STREAM_ARRAYS, "_stream.scatter": np.array([2.0, 4.0, 8.0, 0.0, 0.0, 0.0])}
    model = load(tmp_path, "IncrementalPCA", {"n_components": 2}, STREAM_ATTRIBUTES, arrays)
    model.partial_fit([[2.0, 4.0, 6.0]])
    assert_allclose(model.mean_, [2, 4, 4])
    assert_allclose(model.explained_variance_, [5, 3])


def test_sketch_resumes(tmp_path):
    attributes = {**STREAM_ATTRIBUTES, "_stream": {"count": 2, "single": False}}
    arrays = {
        **STREAM_ARRAYS,
        "_stream.totals": np.array([2.0, 2.0, 1.0, 1.0]),
        "_stream.flags": np.array([1.0, 1.0]),
        "_stream.singular_values": np.array([10**0.5, 0.0]),
        "_stream.directions": np.array([[0.2**0.5, 0.8**0.5, 0.0], [0.0, 0.0, 1.0]]),
    }
    model = load(tmp_path, "PCA", {"n_components": 2, "svd_solver": "oja"}, attributes, arrays)
    model.partial_fit([[2.0, 4.0, 6.0]])
    assert_allclose(model.explained_variance_, [5, 3])
