"""Dask arrays, in this process and on a cluster of worker processes on loopback."""

import os

import numpy as np
import pytest

from dimfold import PCA, GaussianRandomProjection, SparseRandomProjection
from helpers import assert_accurate, assert_close, decaying, rounding

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

CHUNKS = {
    "rows": (64, -1),
    "one": (-1, -1),
    "columns": (-1, 7),
    "grid": (90, 9),
    "uneven": ((1, 0, 2, 250, 47), (20,)),
}


@pytest.mark.parametrize("chunks", CHUNKS)
def test_any_chunking_gives_the_one_shot_answer(chunks, dtype):
    X = decaying(300, 20, dtype, mean=100)
    model = PCA(4).fit(da.from_array(X, CHUNKS[chunks]))
    assert isinstance(model.components_, np.ndarray)
    assert model.n_samples_ == 300
    assert_accurate(model, X, squared=True)


def test_unknown_chunk_sizes():
    X = decaying()
    lazy = da.from_array(X, (50, -1))
    assert_accurate(PCA(4).fit(lazy[lazy[:, 0] > 1]), X[X[:, 0] > 1], squared=True)


def test_wide_array_uses_the_matrix_free_solver():
    X = decaying(60, 30_000, rank=8)
    model = PCA(3).fit(da.from_array(X, (20, 15_000)))
    assert model.solver_ == "krylov"
    assert_accurate(model, X, squared=True)


@pytest.mark.parametrize(
    "options",
    [{"n_components": 0.9}, {"scale": True}, {"center": False}, {"whiten": True}],
    ids=str,
)
def test_options_and_weights_are_honoured(options):
    X, w, options = decaying(), np.arange(200) % 3, {"n_components": 4, **options}
    model = PCA(**options).fit(da.from_array(X, (64, -1)), sample_weight=w)
    assert_close(model.transform(X), PCA(**options).fit(X, sample_weight=w).transform(X), 1e-6)


@pytest.mark.parametrize("Model", [PCA, GaussianRandomProjection, SparseRandomProjection])
@pytest.mark.parametrize("chunks", ["rows", "grid"])
def test_transform_stays_lazy(Model, chunks, dtype):
    X, reads = decaying(300, 20, dtype), []

    def read(block):
        reads.append(block.shape)
        return block

    lazy = da.from_array(X, CHUNKS[chunks]).map_blocks(read, meta=X[:0, :0])
    model = Model(4, random_state=0).fit(lazy)
    reads.clear()
    Z = model.transform(lazy)
    restored = model.inverse_transform(Z)
    assert isinstance(Z, da.Array)
    assert (Z.shape, Z.dtype, reads) == ((300, 4), dtype, [])
    assert_close(Z.compute(), model.transform(X), rounding(dtype, 20))
    assert_close(restored.compute(), model.inverse_transform(Z.compute()), rounding(dtype, 20))


def test_nan_in_one_chunk_is_refused():
    X = decaying()
    X[150, 3] = np.nan
    with pytest.raises(ValueError, match=r"(?i)nan"):
        PCA(2).fit(da.from_array(X, (64, -1)))


@pytest.fixture(scope="class")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.usefixtures("client")
class TestOnACluster:
    def test_fit_and_transform(self):
        X = decaying(2000, 30)
        lazy = da.from_array(X, (150, -1))
        model = PCA(4).fit(lazy)
        assert_accurate(model, X, squared=True)
        assert_close(model.transform(lazy).compute(), model.transform(X), rounding("float64", 30))

    def test_worker_that_dies_during_the_fit(self, tmp_path):
        X, marker, parent = decaying(2000, 30), tmp_path / "died", os.getpid()

        def die_once(block, block_id=None):
            if block_id == (7, 0) and os.getpid() != parent and not marker.exists():
                marker.touch()
                os._exit(1)
            return block

        model = PCA(4).fit(da.from_array(X, (150, -1)).map_blocks(die_once, meta=X[:0, :0]))
        assert marker.exists()
        assert_accurate(model, X, squared=True)
