"""`auto` beside each exact solver, then the accuracy and time of the approximate ones."""

import argparse
import warnings
from functools import partial
from itertools import product
from typing import Any

import dimfold
from bench import machine
from bench.accuracy import Reference
from bench.data import Array, dense
from bench.markdown import duration, table
from bench.rows_fit import solved
from bench.timing import Clock, interleave

SHAPES = ((50_000, 100), (10_000, 1_000), (4_000, 2_000), (500, 8_000))
COMPONENTS = (5, 50)
EXACT = ("covariance_eigh", "gram_eigh", "krylov", "power", "full")
APPROXIMATE = ("randomized", "oja")


def _feasible(solver: str, n: int, d: int, k: int, spectrum: str) -> bool:
    return {
        "covariance_eigh": d <= 4_000,
        "gram_eigh": n <= 4_000,
        "power": d <= 2_000 and k <= 10 and spectrum != "flat",
        "full": n * d * min(n, d) <= 1e10,
    }.get(solver, True)


def _fit(x: Array, k: int, solver: str) -> tuple[Any, bool]:
    """The model, and whether its iteration stopped short."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = solved(dimfold.PCA(k, svd_solver=solver, random_state=0).fit(x))
    return model, any(warning.category.__name__ == "ConvergenceWarning" for warning in caught)


def _time(clock: Clock | None) -> str:
    return "" if clock is None else duration(clock.median()) + " *" * clock.result[1]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.solvers", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    parser.add_argument("--shape", type=int, nargs=2, action="append", metavar=("N", "D"))
    options = parser.parse_args()
    machine.prepare()

    exact, approximate, ratios = [], [], []
    grid = product(options.shape or SHAPES, ("float32", "float64"), ("power", "flat"), COMPONENTS)
    for (rows, columns), dtype, spectrum, k in grid:
        data = dense(rows, columns, dtype, spectrum)
        n, d = data.x.shape
        if k >= min(n, d):
            continue
        named = [solver for solver in EXACT if _feasible(solver, n, d, k, spectrum)]
        calls = {name: partial(_fit, data.x, k, name) for name in ("auto", *named, *APPROXIMATE)}
        clocks, reference = interleave(calls, options.rounds), Reference(data, k)
        auto, case = clocks["auto"], [n, d, k, dtype, spectrum]
        converged = [clocks[name].median() for name in named if not clocks[name].result[1]]
        ratios.append(auto.median() / min(converged, default=auto.median()))
        model = auto.result[0]
        times = [_time(clocks.get(name)) for name in ("auto", *EXACT)]
        exact.append([*case, model.solver_, reference.verdict(model), *times, f"{ratios[-1]:.2f}"])
        line = [*case, _time(auto)]
        for name in APPROXIMATE:
            errors = reference.errors(clocks[name].result[0])
            line += [_time(clocks[name]), f"{errors.missed:.1e}", f"{errors.sigma:.1e}"]
        approximate.append(line)

    header = ("n", "d", "k", "dtype", "spectrum")
    print(table((*header, "solver_", "error", "auto", *EXACT, "auto / best"), exact))
    titles = [title for name in APPROXIMATE for title in (name, "missed variance", "sigma error")]
    print(table((*header, "auto", *titles), approximate))
    print(f"- Worst auto / best: {max(ratios):.2f}. Blank: not feasible. *: did not converge.")
    print(machine.describe())


if __name__ == "__main__":
    main()
