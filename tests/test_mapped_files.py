"""Memory-mapped input, including a file larger than the memory allowed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dimfold
import reference
from helpers import assert_close, decaying, every_model, fitted_state, linux_only, output_of

BLOCK = decaying(1000, 128, "float32", mean=50)
REPEATS = 640  # 328 MB


@every_model
@pytest.mark.parametrize("order", ["C", "F"])
def test_mapped_file_gives_the_in_memory_bits(make, order, dtype, tmp_path):
    X = np.asarray(decaying(dtype=dtype), order=order)
    np.save(tmp_path / "data.npy", X)
    mapped = np.load(tmp_path / "data.npy", mmap_mode="r")
    model, expected = make().fit(mapped), make().fit(X)
    assert fitted_state(model) == fitted_state(expected)
    assert type(model.transform(mapped)) is np.ndarray
    assert_array_equal(model.transform(mapped), expected.transform(X))


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("mapped") / "large.npy"
    mapped = np.lib.format.open_memmap(path, "w+", np.float32, (REPEATS * 1000, 128))
    mapped.reshape(REPEATS, 1000, 128)[:] = BLOCK
    del mapped
    yield path
    path.unlink()


@linux_only
@pytest.mark.parametrize(
    "model", ["PCA(3)", "PCA(3, svd_solver='krylov')", "IncrementalPCA(3, batch_size=50_000)"]
)
@pytest.mark.memory
def test_file_larger_than_the_memory_allowed(model, large_file, tmp_path):
    code = f"""
        import sys, numpy as np, dimfold, helpers
        helpers.cap_memory(80)
        X = np.load(sys.argv[1], mmap_mode="r")
        model = dimfold.{model}
        np.save(sys.argv[2], model.fit_transform(X)[-1000:])
        model.save(sys.argv[3])
    """
    scores, saved = tmp_path / "scores.npy", tmp_path / "model.npz"
    output_of(code, large_file, scores, saved, DIMFOLD_NUM_THREADS="2")
    exact = reference.pca(BLOCK, 3)
    expected = exact.singular_values_ * np.sqrt(REPEATS)
    np.testing.assert_allclose(dimfold.load(saved).singular_values_, expected, rtol=1e-4)
    assert_close(np.load(scores), (BLOCK - exact.mean_) @ exact.components_.T, 1e-3)
