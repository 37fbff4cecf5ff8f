"""Rows that make a t-SNE map of Fashion-MNIST, reduced to 50 principal components."""

import gzip
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

import dimfold
from bench.data import _FASHION, Array, Data, cached, fashion, shrunk
from bench.machine import threads
from bench.row import Job, Row, Side, Work

_PERPLEXITY, _NEIGHBOURS, _KEPT = 30, 91, 10


def _components(n: int) -> Data:
    """The first n of the training images followed by the test images."""
    n, train = shrunk(n), fashion("uint8").x

    def reduce() -> Array:
        test = gzip.decompress((_FASHION / "t10k-images-idx3-ubyte.gz").read_bytes())
        images = np.concatenate([train, np.frombuffer(test, np.uint8, offset=16).reshape(-1, 784)])
        pca = PCA(50, svd_solver="covariance_eigh")
        return np.ascontiguousarray(pca.fit_transform(images[:n].astype(np.float32)))

    key = f"fashion-{n}-pca50"
    return Data(key, cached(key, reduce))


def _nearest(x: Array, count: int) -> Any:
    return NearestNeighbors(n_neighbors=count, n_jobs=threads()).fit(x).kneighbors()


def _conditional(distances: Array) -> Array:
    gaps = distances**2 - distances[:, :1] ** 2
    low, high = np.full((2, len(gaps), 1), [[[-40.0]], [[40.0]]])
    for _ in range(30):
        middle = (low + high) / 2
        x = np.exp(middle) * gaps
        p = np.exp(-x)
        total = p.sum(axis=1, keepdims=True)
        wide = np.log(total) + (p * x).sum(axis=1, keepdims=True) / total > np.log(_PERPLEXITY)
        low, high = np.where(wide, middle, low), np.where(wide, high, middle)
    return p / total


class Judge:
    """Scores any library's map by the same exact affinities, with no code of ours."""

    def __init__(self, data: Data) -> None:
        n = len(data.x)
        distances, indices = cached(
            f"{data.key}-neighbours", lambda: np.stack(_nearest(data.x, _NEIGHBOURS))
        )
        self.neighbours = indices.astype(np.intp)
        starts = np.arange(n + 1) * _NEIGHBOURS
        p = scipy.sparse.csr_array(
            (_conditional(distances).ravel(), self.neighbours.ravel(), starts), shape=(n, n)
        )
        self.joint = ((p + p.T) / (2 * n)).tocoo()

    def divergence(self, y: Array) -> float:
        total = -float(len(y))
        for first in range(0, len(y), 64):  # each pair of blocks once
            w = 1 / (1 + cdist(y[first : first + 64], y[first:], "sqeuclidean"))
            total += 2 * w.sum() - w[:, :64].sum()
        p = self.joint
        squares = np.sum((y[p.row] - y[p.col]) ** 2, axis=1)
        return float(np.sum(p.data * np.log(p.data * (1 + squares) * total)))

    def preservation(self, y: Array) -> float:
        """The share of each point's nearest neighbours that are also its nearest on the map."""
        on_map = _nearest(y, _KEPT)[1]
        return float((on_map[:, :, None] == self.neighbours[:, None, :_KEPT]).any(axis=2).mean())

    def verdict(self, result: Any) -> str:
        y = np.asarray(result, np.float64)
        return f"KL {self.divergence(y):.3f}, {self.preservation(y):.1%} of {_KEPT} neighbours kept"


def _intelex(x: Array) -> Callable[[], Any]:
    from sklearnex.manifold import TSNE

    return lambda: TSNE(perplexity=_PERPLEXITY, random_state=0, n_jobs=threads()).fit_transform(x)


def _open_tsne(x: Array) -> Callable[[], Any]:
    from openTSNE import TSNE

    return lambda: TSNE(perplexity=_PERPLEXITY, random_state=0, n_jobs=threads()).fit(x)


def _scranpy(x: Array) -> Callable[[], Any]:
    from scranpy import run_tsne

    def call() -> Any:
        y = run_tsne(x.T, perplexity=_PERPLEXITY, num_threads=threads())
        return y if len(y) == len(x) else y.T

    return call


def _scikit_learn(x: Array) -> Callable[[], Any]:
    from sklearn.manifold import TSNE

    return lambda: TSNE(perplexity=_PERPLEXITY, random_state=0, n_jobs=threads()).fit_transform(x)


def _job(n: int) -> Job:
    data = _components(n)
    x, judge = data.x, Judge(data)

    def peer(make: Callable[[Array], Callable[[], Any]]) -> Callable[[], Side]:
        return lambda: Side(make(x), judge.verdict)

    def work(model: Any) -> Work:
        """The products of the search, and the attraction. Repulsion has no nominal cost."""
        edges = judge.joint.nnz * model.n_iter_
        return Work(2 * len(x) * x.size + 11 * edges, "float32", x.nbytes)

    ours = Side(lambda: dimfold.TSNE().fit(x), lambda model: judge.verdict(model.embedding_))
    peers = {"scikit-learn-intelex": _intelex, "openTSNE": _open_tsne, "scranpy": _scranpy}
    sides = {name: peer(make) for name, make in peers.items()}
    return Job(ours, work, sides, {"scikit-learn": peer(_scikit_learn)})


TSNE: list[Row] = [
    Row(f"tsne-{n // 1000}k", f"t-SNE, {n:,}x50", 2, partial(_job, n)) for n in (10_000, 70_000)
]
