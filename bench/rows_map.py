"""Rows that draw or apply a linear map."""

import timeit
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.random_projection import GaussianRandomProjection

import dimfold
from bench.accuracy import map_error
from bench.data import Array, dense, fashion, shrunk
from bench.machine import SHRINK, threads
from bench.peers_map import EXTRA, Map, Mapper, numpy_map
from bench.row import Job, Row, Side, Work


def affine(model: Any, inverse: bool = False) -> tuple[Array, Array]:
    """A fitted PCA as a float32 (matrix, offset)."""
    v, mean = np.asarray(model.components_, np.float64), np.asarray(model.mean_, np.float64)
    matrix, offset = (v.T, mean) if inverse else (v, -(v @ mean))
    return np.ascontiguousarray(matrix, np.float32), offset.astype(np.float32)


def _side(function: Map, x: Array, matrix: Array, offset: Array) -> Side:
    return Side(partial(function, x), lambda z: map_error(z, x, matrix, offset))


def _batch(ours: Map, x: Array, matrix: Array, offset: Array) -> Job:
    def peer(mapper: Mapper) -> Side:
        return _side(mapper(matrix, offset), x, matrix, offset)

    result = x.itemsize * len(x) * len(matrix)
    work = Work(2 * len(x) * matrix.size, "float32", x.nbytes, result if result > 2**25 else 0)
    extra = {name: partial(peer, mapper) for name, mapper in EXTRA.items()}
    side = _side(ours, x, matrix, offset)
    return Job(side, lambda _: work, {"NumPy": partial(peer, numpy_map)}, {**extra})


def _pca(inverse: bool, reuse: bool = False) -> Job:
    images = fashion("float32").x
    sample = images[:10_000]
    model = dimfold.PCA(50).fit(sample)
    x = model.transform(images) if inverse else images
    method = "inverse_transform" if inverse else "transform"

    def peer(other: Any) -> Side:
        return _side(getattr(other.fit(sample), method), x, *affine(other, inverse))

    def intelex() -> Side:
        from sklearnex.decomposition import PCA

        return peer(PCA(50, n_jobs=threads()))

    def aoclda() -> Side:
        from aoclda.factorization import PCA

        other = PCA(50)
        other.fit(sample)
        other.components_, other.mean_ = other.principal_components, other.column_means
        return _side(getattr(other, method), x, *affine(other, inverse))

    job = _batch(getattr(model, method), x, *affine(model, inverse))
    job.peers["scikit-learn"] = lambda: peer(PCA(50, svd_solver="covariance_eigh"))
    if reuse:
        into = partial(model.projector().inverse, out=np.ones_like(images))
        job.ours, work = _side(into, x, *affine(model, inverse)), job.work(None)
        job.work = lambda _: work._replace(bytes=images.nbytes, fresh=0)
    job.extra_peers.update(intelex=intelex, aoclda=aoclda)
    return job


def _apply() -> Job:
    x, zero = fashion("float32").x, np.zeros(256, np.float32)
    model = dimfold.GaussianRandomProjection(256, random_state=0).fit(x)
    other = GaussianRandomProjection(256, random_state=0).fit(x)
    job = _batch(model.transform, x, np.array(model.components_, np.float32, order="C"), zero)
    job.peers["scikit-learn"] = lambda: _side(other.transform, x, other.components_, zero)
    return job


def _draw() -> Job:
    k, d = 1_000, shrunk(20_000)
    x = np.ones((2, d), np.float32)

    def error(matrix: Any) -> str:
        return f"{abs(k * np.asarray(matrix).var(dtype=np.float64) - 1):.1e} (variance)"

    def estimator(kind: Any) -> Side:
        return Side(lambda: kind(k, random_state=0).fit(x).components_, error)

    def generator() -> Array:
        matrix = np.random.default_rng(0).standard_normal((k, d), np.float32)
        matrix *= k**-0.5
        return matrix

    def pytorch() -> Side:
        import torch

        return Side(lambda: torch.empty(k, d).normal_(0, k**-0.5), error)

    return Job(
        estimator(dimfold.GaussianRandomProjection),
        lambda matrix: Work(k * d, "float32", 0, matrix.nbytes),
        {
            "NumPy Generator": lambda: Side(generator, error),
            "scikit-learn": lambda: estimator(GaussianRandomProjection),
        },
        {"PyTorch": pytorch},
    )


def _one_vector(d: int, k: int, statement: str, weights: str | None) -> Job:
    sample = dense(1_000, d, "float32").x
    model = dimfold.PCA(k).fit(sample)
    x, (matrix, offset) = sample[0].copy(), affine(model)

    def loop(code: str, count: int, **names: Any) -> Side:
        # timeit inlines the statement, and the set-up makes its names local.
        setup = "; ".join(f"{name} = names[{name!r}]" for name in names)
        timer = timeit.Timer(code, setup, globals={"names": names})
        count = max(1, count // SHRINK)
        return Side(
            partial(timer.timeit, count),
            lambda _: map_error(eval(code, dict(names)), x, matrix, offset),
            count,
        )

    def sklearn() -> Side:
        other = PCA(k).fit(sample[: k + 1])
        other.components_, other.mean_ = matrix, np.array(model.mean_, np.float32)
        return loop("model.transform(x)", 200, model=other, x=x[None])

    def extra(mapper: Mapper) -> Side:
        return loop("f(x)", 2_000, f=mapper(matrix, offset), x=x[None])

    project = model.projector(weights=weights)
    return Job(
        loop(statement, 10_000, project=project, model=model, x=x),
        # The matrix stays in the cache. Converting float16 takes longer than reading it.
        lambda _: Work(2 * d * k, weights, 0) if weights else Work(4 * d * k, "cache", 0),
        {
            "NumPy W.dot(x) - b": lambda: loop("W.dot(x) - b", 10_000, W=matrix, x=x, b=-offset),
            "scikit-learn": sklearn,
        },
        {name: partial(extra, mapper) for name, mapper in EXTRA.items()},
    )


def _projector(d: int, k: int, target: float, weights: str | None = None) -> Row:
    title = f"one vector, {d}→{k}" + (f", {weights} weights" if weights else "")
    build = partial(_one_vector, d, k, "project(x)", weights)
    return Row(f"vec{d}", title, target, build, memory=False)


def _model(d: int, k: int) -> Row:
    build = partial(_one_vector, d, k, "model.transform(x)", None)
    return Row(f"model{d}", f"transform of one vector, {d}→{k}", 1, build, memory=False)


MAPS = [
    Row("transform", "transform, 60,000x784 → 50", 2, partial(_pca, inverse=False)),
    Row("inverse", "inverse_transform, 60,000x50 → 784", 2, partial(_pca, inverse=True)),
    Row("reuse", "the same with out=, beside peers that allocate", 2, partial(_pca, True, True)),
    _projector(32, 8, 4),
    _projector(128, 16, 3),
    _projector(384, 64, 2),
    _projector(768, 128, 2),
    _projector(1536, 256, 2, "float16"),
    _model(32, 8),
    _model(768, 128),
    Row("draw", "Gaussian projection, draw 1,000x20,000 float32", 8, _draw),
    Row("apply", "Gaussian projection, apply 60,000x784 → 256", 1.3, _apply),
]
