"""Principal component analysis of a .npy file, or of a built-in sample."""

import argparse
import time
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from ._input import Array
from ._pca import PCA
from ._runtime import build_info, get_num_threads

_DEFAULT_COUNT = 10
_TABLE_ROWS = 20


def _size(text: str) -> int | float | str:
    try:
        return text if text == "mle" else int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count, a fraction or 'mle'") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m dimfold", description=__doc__)
    parser.add_argument(
        "data", nargs="?", type=Path, metavar="DATA.npy", help="one sample per row; memory-mapped"
    )
    parser.add_argument(
        "-k", type=_size, help=f"a count, a share of the variance or mle (default {_DEFAULT_COUNT})"
    )
    parser.add_argument("--save", type=Path, metavar="MODEL", help="write the model here")
    parser.add_argument("--output", type=Path, metavar="SCORES.npy", help="write the scores here")
    return parser


def _sample() -> Array:
    """Eight factors of falling strength in 256 noisy columns."""
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((20_000, 8), np.float32) / np.arange(1, 9, dtype=np.float32)
    noise = rng.standard_normal((20_000, 256), np.float32) / 8
    return factors @ rng.standard_normal((8, 256), np.float32) + noise


def _open(path: Path) -> Array:
    try:
        return open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"cannot read {path} as a .npy array: {error}") from error


def _report(model: PCA, seconds: float) -> None:
    shares = model.explained_variance_ratio_
    table = list(zip(model.explained_variance_, shares, np.cumsum(shares), strict=True))
    print(f"\n{'component':>9}  {'variance':>12}  {'share':>8}  {'cumulative':>10}")
    for i, (variance, share, cumulative) in enumerate(table, 1):
        if i < _TABLE_ROWS or i == len(table):
            print(f"{i:9}  {variance:12.6g}  {share:8.2%}  {cumulative:10.2%}")
        elif i == _TABLE_ROWS:
            print(f"{'...':>9}")
    print(f"\ntotal variance        {model.total_variance_:.6g}")
    print(f"reconstruction error  {model.reconstruction_error_:.6g} (mean squared, per row)")
    how = f"{model.solver_}, {build_info()['isa']}, {get_num_threads()} thread(s)"
    print(f"fit time              {1000 * seconds:.1f} ms ({how})")


def _run(
    data: Path | None, k: int | float | str | None, save: Path | None, output: Path | None
) -> None:
    X = _open(data) if data else _sample()
    for target in save, output:
        if data and target and target.exists() and target.samefile(data):
            raise ValueError(f"writing to {target} would destroy the data")
    model = PCA(min((_DEFAULT_COUNT, *X.shape)) if k is None else k)
    start = time.perf_counter()
    model.fit(X)
    seconds = time.perf_counter() - start
    print(f"{data or 'built-in sample'}: {X.shape[0]:,} x {X.shape[1]:,} {X.dtype.name}")
    _report(model, seconds)
    if save:
        model.save(save)
    if output:  # straight into the file, so that the scores need not fit in memory
        scores = open_memmap(output, "w+", model.components_.dtype, (len(X), model.n_components_))
        model.projector()(X, out=scores)
        scores.flush()


def main() -> None:
    parser = _parser()
    try:
        _run(**vars(parser.parse_args()))
    except (OSError, ValueError, MemoryError) as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
