"""Inputs: Fashion-MNIST (by Zalando Research) and generated matrices, cached on disk."""

import getpass
import gzip
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse
from numpy.typing import NDArray

from bench.machine import SHRINK

Array = NDArray[Any]

# Eigenvalue i, from 1.
SPECTRA: dict[str, Callable[[Array], Array]] = {
    "flat": np.ones_like,
    "power": lambda i: 1 / i,
    "steep": lambda i: i**-3,
    "spiked": lambda i: np.where(i <= 10, 1, 1e-4),  # a signal of low rank, and noise
}

_DEFAULT_CACHE = Path(tempfile.gettempdir(), f"dimfold-bench-{getpass.getuser()}")
_CACHE = Path(os.environ.get("DIMFOLD_BENCH_CACHE", _DEFAULT_CACHE), "v1")
_FASHION = Path(os.environ.get("DIMFOLD_BENCH_FASHION", "/usr/share/datasets/fashion-mnist"))


class Unavailable(Exception):
    """A row cannot run here; the message says why."""


@dataclass(frozen=True)
class Data:
    key: str  # names the values in the cache, whatever their dtype
    x: Any


def cached_file(key: str, make: Callable[[], Array]) -> Path:
    path = _CACHE / f"{key}.npy"
    if not path.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.npy")
        np.save(draft, make())
        draft.replace(path)
    return path


def cached(key: str, make: Callable[[], Array]) -> Array:
    return np.asarray(np.load(cached_file(key, make)))


def shrunk(size: int) -> int:
    return max(min(size, 1000), size // SHRINK)


def blocks(n: int, d: int, spectrum: str = "power", seed: int = 0) -> Iterator[Array]:
    """Gaussian rows with a non-zero mean and a randomly rotated spectrum."""
    rng = np.random.default_rng(seed)
    scales = np.sqrt(SPECTRA[spectrum](np.arange(1.0, d + 1)))
    mean = np.sqrt(np.mean(scales**2)) * rng.uniform(1, 3, d)
    # Shuffles, sign flips and DCTs rotate without a d x d matrix.
    turns = [(rng.permutation(d), rng.choice([-1.0, 1.0], d)) for _ in range(2)]
    step = max(1, 2**20 // d)
    for start in range(0, n, step):
        block = rng.standard_normal((min(step, n - start), d)) * scales
        for order, signs in turns:
            block = scipy.fft.dct(block.take(order, axis=1) * signs, norm="ortho")
        yield block + mean


def generate(n: int, d: int, dtype: str, spectrum: str = "power", seed: int = 0) -> Array:
    return np.concatenate([block.astype(dtype) for block in blocks(n, d, spectrum, seed)])


def dense(n: int, d: int, dtype: str, spectrum: str = "power") -> Data:
    n, d = shrunk(n), shrunk(d)
    key = f"{spectrum}-{n}x{d}-{dtype}"
    return Data(key, cached(key, lambda: generate(n, d, dtype, spectrum)))


def sparse(n: int, d: int, fill: float) -> Data:
    """A float64 CSR matrix whose column variances follow a power law."""
    n, d = shrunk(n), shrunk(d)
    rng = np.random.default_rng(0)
    # Geometric gaps give sorted, distinct positions.
    positions = np.cumsum(rng.geometric(fill, int(1.05 * fill * n * d))) - 1
    starts = np.searchsorted(positions, np.arange(n + 1) * d).astype(np.int32)
    columns = (positions[: starts[-1]] % d).astype(np.int32)
    scales = rng.permutation(np.arange(1.0, d + 1) ** -0.5)
    values = rng.uniform(0.5, 1.5, columns.size) * scales[columns]
    x = scipy.sparse.csr_array((values, columns, starts), shape=(n, d))
    return Data(f"sparse-{n}x{d}-{fill}", x)


def fashion(dtype: str, n: int = 60_000, scaled: bool = False) -> Data:
    """Whole numbers from 0 to 255, which dimfold sums exactly, or `scaled` to [0, 1]."""
    source = _FASHION / "train-images-idx3-ubyte.gz"
    if not source.exists():
        raise Unavailable(
            f"no Fashion-MNIST in {_FASHION}: install Debian's dataset-fashion-mnist "
            "or set DIMFOLD_BENCH_FASHION"
        )

    def read() -> Array:
        pixels = np.frombuffer(gzip.decompress(source.read_bytes()), np.uint8, offset=16)
        return pixels.reshape(-1, 784)

    n = shrunk(n)
    x = cached("fashion", read)[:n].astype(dtype)
    return Data(f"fashion-{n}-scaled-{dtype}", x / 255) if scaled else Data(f"fashion-{n}", x)
