"""PCA beside default scikit-learn on a seeded random spread of inputs."""

import argparse
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA

import dimfold
from bench import machine
from bench.data import DECAY, Array, generate
from bench.markdown import duration, table
from bench.rows_fit import solved
from bench.timing import Call, interleave

METHODS = ("fit", "transform", "inverse_transform", "fit_transform")


class Case(NamedTuple):
    n: int
    d: int
    k: int
    dtype: str
    order: str
    spectrum: str


def _affordable(n: int, d: int, k: int) -> bool:
    """Whether scikit-learn's default route takes about a second at most."""
    rank = min(n, d)
    if d <= 1000 and n >= 10 * d:
        cost = n * d * d
    elif k >= 0.8 * rank:
        cost = 20 * n * d * rank
    else:
        cost = 40 * n * d * (k + 10) + 200 * (n + d) * k * k
    return n * d * machine.SHRINK <= 2e7 and cost * machine.SHRINK <= 4e10


def _draw(rng: np.random.Generator) -> Case:
    def size(low: int, high: int) -> int:
        return round(float(low * (high / low) ** rng.random()))

    while True:
        n, d = size(20, 1_000_000), size(3, 20_000)
        k = min(n, d) if rng.random() < 0.2 else size(1, min(n, d))
        if _affordable(n, d, k):
            break
    dtype = rng.choice(["float32", "float64", "float16", "uint8"], p=[0.4, 0.4, 0.1, 0.1])
    order = rng.choice(["C", "F", "strided"], p=[0.5, 0.3, 0.2])
    return Case(n, d, k, str(dtype), str(order), str(rng.choice(list(DECAY))))


def _input(case: Case, seed: int) -> Array:
    x = generate(case.n, case.d, "float64", case.spectrum, seed)
    if case.dtype == "uint8":
        x = np.rint((x - x.min()) * (255 / np.ptp(x)))
    if case.order == "strided":
        return np.repeat(x.astype(case.dtype), 2, axis=1)[:, ::2]
    return x.astype(case.dtype, order="F" if case.order == "F" else "C")


def _calls(kind: Any, x: Array, k: int) -> tuple[Any, dict[str, Call]]:
    model = kind(k).fit(x)
    return model, {
        "fit": lambda: solved(kind(k).fit(x)),
        "transform": partial(model.transform, x),
        "inverse_transform": partial(model.inverse_transform, model.transform(x)),
        "fit_transform": lambda: kind(k).fit_transform(x),
    }


def _run(case: Case, seed: int, rounds: int) -> tuple[list[float], list[object]]:
    x = _input(case, seed)
    (model, ours), (_, theirs) = _calls(dimfold.PCA, x, case.k), _calls(PCA, x, case.k)
    ratios: list[float] = []
    cells: list[object] = [*case, model.solver_]
    for method in METHODS:
        clocks = interleave({"ours": ours[method], "theirs": theirs[method]}, rounds)
        ratios.append(clocks["theirs"].median() / clocks["ours"].median())
        cells.append(f"{ratios[-1]:.2f} ({duration(clocks['ours'].median())})")
    return ratios, cells


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.spread", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--cases", type=int, default=30, metavar="N")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()
    machine.prepare()

    rng = np.random.default_rng(options.seed)
    results = [_run(_draw(rng), options.seed, options.rounds) for _ in range(options.cases)]
    results.sort(key=lambda result: min(result[0]))
    print(f"scikit-learn's time over ours (our time), worst first; seed {options.seed}.\n")
    print(table((*Case._fields, "solver_", *METHODS), (cells for _, cells in results)))
    by_method = zip(METHODS, zip(*(ratios for ratios, _ in results), strict=True), strict=True)
    lines = (
        [method, f"{geometric_mean(ratios):.2f}", f"{min(ratios):.2f}", sum(r < 1 for r in ratios)]
        for method, ratios in by_method
    )
    print(table(("method", "geometric mean", "worst", "cases slower"), lines))
    print(machine.describe())


if __name__ == "__main__":
    main()
