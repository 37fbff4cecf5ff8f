"""Rows that fit a PCA."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.decomposition import IncrementalPCA

import dimfold
from bench import peers_fit as peers
from bench.accuracy import Reference
from bench.data import Data, cached_file, dense, fashion, sparse
from bench.machine import threads
from bench.row import Job, Peers, Row, Side, Work

_BYTE_KIND = "int8" if dimfold.build_info()["isa"] == "avx512" else "int16"


def solved(model: Any) -> Any:
    """Reads the result, so that a deferred solve is timed too."""
    _ = model.components_
    return model


def fit(x: Any, k: int | None, solver: str = "auto") -> Any:
    return solved(dimfold.PCA(k, svd_solver=solver).fit(x))


def _work(x: Any, model: Any) -> Work:
    is_sparse = scipy.sparse.issparse(x)
    size = x.data.nbytes + x.indices.nbytes if is_sparse else x.nbytes
    kind = "float32" if x.dtype == np.float32 else "float64"
    if is_sparse or model.solver_ in ("krylov", "arpack"):
        passes = int(np.max(model.n_iter_))
        block = 8 if is_sparse or size > 12e6 else 4  # as the core chooses for more than six pairs
        return Work(4 * x.size * block * passes, kind, size * passes)
    if model.solver_ == "full":
        return gram_work(x, "float64")
    return gram_work(x, "int16" if x.shape[1] >= 128 else kind)


def _job(data: Data, k: int | None, field: peers.Field, solver: str = "auto") -> Job:
    x, reference = data.x, Reference(data, k)

    def side(fitter: peers.Fitter) -> Side:
        return Side(fitter(x, reference.k), reference.verdict)

    def sides(fitters: dict[str, peers.Fitter]) -> Peers:
        return {name: partial(side, fitter) for name, fitter in fitters.items()}

    ours = Side(partial(fit, x, k, solver), reference.verdict)
    return Job(ours, partial(_work, x), sides(field.fast), sides(field.extra))


def _fashion(dtype: str, k: int | None, scaled: bool = False) -> Callable[[], Job]:
    field = peers.TALL_FLOAT32 if dtype == "float32" else peers.TALL
    return lambda: _job(fashion(dtype, scaled=scaled), k, field)


def _dense(
    row_id: str, n: int, d: int, dtype: str, k: int, target: float, field: peers.Field
) -> Row:
    title = f"PCA fit, {n:,}x{d:,} {dtype}, k={k}"
    return Row(row_id, title, target, lambda: _job(dense(n, d, dtype), k, field))


def _power() -> Job:
    return _job(dense(5_000, 500, "float64"), 10, peers.POWER, "power")


def _sparse() -> Job:
    return _job(sparse(100_000, 20_000, 0.005), 50, peers.SPARSE)


def _full() -> Job:
    return _job(fashion("float32", 10_000), None, peers.FULL, "full")


def _flat(field: peers.Field, n: int = 10_000, d: int = 4_000, k: int = 20) -> Callable[[], Job]:
    return lambda: _job(dense(n, d, "float32", "flat"), k, field)


def _ourselves(name: str, solver: str) -> peers.Field:
    return peers.Field({f"dimfold {name}": lambda x, k: partial(fit, x, k, solver)}, {})


def gram_work(x: Any, general: str) -> Work:
    """The Gram matrix of the shorter side, in bytes where they will do and else in `general`."""
    fits = np.isin(x[:16], np.arange(256)).all()
    return Work(x.size * min(x.shape), _BYTE_KIND if fits else general, x.nbytes)


def _stream(scaled: bool = False) -> Job:
    data = fashion("float32", scaled=scaled)
    field = peers.Field(
        {"scikit-learn IncrementalPCA": lambda x, k: lambda: IncrementalPCA(k).fit(x)}, {}
    )

    def stream() -> Any:
        model = dimfold.PCA(50)
        for start in range(0, len(data.x), 1000):
            model.partial_fit(data.x[start : start + 1000])
        return solved(model)

    job = _job(data, 50, field)
    job.ours = job.ours._replace(call=stream)
    job.work = lambda _: gram_work(data.x, "float64")
    return job


def _mapped(scaled: bool = False) -> Job:
    data = fashion("float32", scaled=scaled)
    path = cached_file(f"{data.key}-float32", lambda: data.x)
    job = _job(data, 50, _ourselves("in memory", "auto"))
    error, work = job.ours.error, job.work

    def fit_file() -> Any:
        # A new mapping pays for its page faults; it is returned so that unmapping is not timed.
        x = np.load(path, mmap_mode="r")
        return fit(x, 50), x

    job.ours = Side(fit_file, lambda result: error(result[0]))
    job.work = lambda result: work(result[0])
    return job


def _dask(scaled: bool = False) -> Job:
    da = import_module("dask.array")
    distributed = import_module("distributed")

    data = fashion("float32", scaled=scaled)

    def dask_ml(solver: str) -> peers.Fitter:
        def fitter(_: Any, k: int) -> Any:
            from dask_ml.decomposition import PCA

            return lambda: PCA(k, svd_solver=solver, random_state=0).fit(x)

        return fitter

    field = peers.Field({}, {f"dask-ml {name}": dask_ml(name) for name in ("full", "randomized")})
    job = _job(data, 50, field)
    cluster = distributed.LocalCluster(
        n_workers=threads(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    client = job.cleanup.enter_context(distributed.Client(job.cleanup.enter_context(cluster)))
    parts = np.array_split(data.x, 6)
    futures = zip(client.scatter(parts), parts, strict=True)
    x = da.concatenate([da.from_delayed(f, p.shape, p.dtype) for f, p in futures]).persist()
    distributed.wait(x)
    job.ours = job.ours._replace(call=partial(fit, x, 50))
    job.work = lambda _: gram_work(data.x, "float64")
    return job


_FASHION = "PCA fit, Fashion-MNIST 60,000x784"
_FLAT = "flat spectrum, 10,000x4,000 float32, k=20"

FITS = [
    Row("fm-f32", f"{_FASHION} float32, k=50", 2.5, _fashion("float32", 50)),
    Row("fm-f32-scaled", f"{_FASHION} float32 / 255, k=50", 2.5, _fashion("float32", 50, True)),
    Row("fm-all", f"{_FASHION} float32, all components", 1.5, _fashion("float32", None)),
    Row("fm-f64", f"{_FASHION} float64, k=50", 2, _fashion("float64", 50)),
    Row("fm-f64-scaled", f"{_FASHION} float64 / 255, k=50", 2, _fashion("float64", 50, True)),
    Row("fm-u8", f"{_FASHION} uint8, k=50", 5, _fashion("uint8", 50)),
    _dense("embed", 100_000, 768, "float32", 128, 2, peers.TALL_FLOAT32),
    _dense("thin", 1_000_000, 32, "float64", 8, 3, peers.TALL),
    _dense("mid", 5_000, 500, "float64", 10, 2, peers.TALL),
    _dense("tiny", 1_000, 50, "float64", 10, 2, peers.TALL),
    Row("power", '"power", 5,000x500 float64, k=10', 3, _power),
    _dense("big", 10_000, 4_000, "float32", 20, 4, peers.LARGE),
    _dense("wide", 1_000, 20_000, "float32", 20, 2, peers.WIDE),
    Row("sparse", "PCA fit, sparse 100,000x20,000, 0.5% filled, k=50", 4, _sparse),
    Row("full", '"full", Fashion-MNIST 10,000x784 float32', 1.5, _full),
    Row("stream", "stream of Fashion-MNIST in 1,000-row batches, k=50", 15, _stream),
    Row("stream-scaled", "the stream of Fashion-MNIST / 255", 15, partial(_stream, True)),
    Row("flat-peers", f"PCA fit, {_FLAT}", 1, _flat(peers.LARGE)),
    Row(
        "flat-square",
        "flat spectrum, 1,500x1,500 float32, k=10",
        1,
        _flat(peers.LARGE, 1500, 1500, 10),
    ),
    Row("flat-auto", f'"auto", {_FLAT}', 1, _flat(_ourselves("dense route", "covariance_eigh"))),
    Row("mmap", "PCA fit, Fashion-MNIST in a mapped .npy, k=50", 0.9, _mapped),
    Row("mmap-scaled", "the mapped file of Fashion-MNIST / 255", 0.9, partial(_mapped, True)),
]
DASK = [
    Row(name, f"PCA fit, {data} on Dask, k=50", 5, partial(_dask, scaled), memory=False, fast=False)
    for name, data, scaled in [
        ("dask", "Fashion-MNIST", False),
        ("dask-scaled", "Fashion-MNIST / 255", True),
    ]
]
