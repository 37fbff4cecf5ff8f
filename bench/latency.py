"""Projector latency by batch size, throughput from Python threads, and import time."""

import argparse
import subprocess
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Barrier
from time import perf_counter, perf_counter_ns
from typing import Any

import numpy as np

import dimfold
from bench import machine
from bench.data import Array, generate
from bench.markdown import duration, table
from bench.rows_map import affine
from bench.timing import pause

BATCHES = sorted({1, 4096} | {2**power + step for power in range(1, 12) for step in (0, 1)} | {7})
OURS = "project(x)"
_ROUNDS = 3
_IMPORT = """
import time, numpy
start = time.perf_counter()
import dimfold
print(time.perf_counter() - start)
"""
# The statement is inlined, so that neither side pays for a wrapper.
_SAMPLE = """
start = clock()
{}
record(clock() - start)
"""


def _inputs(names: dict[str, Any], rows: Array) -> tuple[dict[str, Any], str]:
    """The names for one batch, and NumPy's statement for it."""
    if len(rows) == 1:
        return {**names, "x": rows[0]}, "W.dot(x) - b"
    return {**names, "x": rows}, "x.dot(WT) - b"


def _samples(statement: str, names: dict[str, Any], seconds: float) -> list[int]:
    samples: list[int] = []
    scope = {**names, "clock": perf_counter_ns, "record": samples.append}
    timer = timeit.Timer(_SAMPLE.format(statement), globals=scope)
    pause()
    count = int(seconds / (timer.timeit(5) / 5))
    samples.clear()
    timer.timeit(max(10, count))
    return samples


def _latency(names: dict[str, Any], rows: Array, seconds: float) -> list[object]:
    names, peer = _inputs(names, rows)
    ours: list[int] = []
    theirs: list[int] = []
    for _ in range(_ROUNDS):
        ours += _samples(OURS, names, seconds / _ROUNDS)
        theirs += _samples(peer, names, seconds / _ROUNDS)
    cells: list[object] = [len(rows)]
    for samples in (ours, theirs):
        times = np.percentile(samples, [50, 99, 99.9]) * 1e-9
        resolved = zip(times, (1, 100, 1000), strict=True)
        cells += [duration(t) if len(samples) >= least else "n/a" for t, least in resolved]
        cells.append(duration(times[0] / len(rows)))
    return [*cells, f"{median(theirs) / median(ours):.2f}"]


def _calls_per_second(statement: str, names: dict[str, Any], callers: int, seconds: float) -> float:
    barrier = Barrier(callers)

    def caller(_: int) -> tuple[float, float, int]:
        timer, calls = timeit.Timer(statement, globals=dict(names)), 0
        barrier.wait()
        start = perf_counter()
        while perf_counter() < start + seconds:
            timer.timeit(100)
            calls += 100
        return start, perf_counter(), calls

    pause()
    with ThreadPoolExecutor(callers) as pool:
        starts, ends, counts = zip(*pool.map(caller, range(callers)), strict=True)
    return float(sum(counts) / (max(ends) - min(starts)))


def _throughput(names: dict[str, Any], rows: Array, callers: int, seconds: float) -> list[object]:
    names, peer = _inputs(names, rows)
    ours, theirs = (len(rows) * _calls_per_second(s, names, callers, seconds) for s in (OURS, peer))
    return [len(rows), callers, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.latency", description=__doc__)
    parser.add_argument("-d", type=int, default=384, help="input length")
    parser.add_argument("-k", type=int, default=64, help="output length")
    parser.add_argument("--seconds", type=float, default=0.5, help="per side and line")
    options = parser.parse_args()
    machine.prepare()

    x, seconds = generate(BATCHES[-1], options.d, "float32"), options.seconds / machine.SHRINK
    model = dimfold.PCA(options.k).fit(x)
    matrix, offset = affine(model)
    names = {"project": model.projector(), "W": matrix, "WT": matrix.T.copy(), "b": -offset}

    clock = duration(median(_samples("pass", {}, 0.01)) * 1e-9)
    print(f"Projector, {options.d}→{options.k} float32. Each call includes {clock} of clock.\n")
    columns = ("p50", "p99", "p99.9", "per row")
    header = ("batch", *columns, *(f"NumPy {name}" for name in columns), "ratio")
    print(table(header, (_latency(names, x[:size], seconds) for size in BATCHES)))
    lines = (_throughput(names, x[:size], n, seconds) for size in (1, 256) for n in (1, 2, 4, 8))
    print(table(("batch", "Python threads", "rows/s", "NumPy rows/s", "ratio"), lines))
    imports = [float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(7)]
    print(f"- `import dimfold` adds {duration(median(imports))} to NumPy's (target: 25 ms)")
    print(machine.describe())


if __name__ == "__main__":
    main()
