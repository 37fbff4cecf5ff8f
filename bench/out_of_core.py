"""Fits and transforms a mapped file under a memory cap well below its size (Linux only)."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench import machine
from bench.data import blocks, shrunk
from bench.markdown import duration, megabytes, table


def _write(path: Path, n: int, d: int) -> None:
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (n, d)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks(n, d):
            block.astype("<f4").tofile(file)
        file.flush()
        os.fsync(file.fileno())  # or the write-back would compete with the fit


def _run(path: Path, k: int, allowance: int) -> tuple[str, int]:
    """The child's output and its peak anonymous memory, which Linux only lets us sample."""
    command = [sys.executable, "-m", "bench.capped", str(path), str(k), str(allowance)]
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        while child.poll() is None:
            peak = max(peak, machine.memory_status(child.pid).get("RssAnon", 0))
            time.sleep(0.005)
        output = child.communicate()[0]
    if child.returncode:
        sys.exit(f"the capped process failed with status {child.returncode}")
    return output, peak


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.out_of_core", description=__doc__)
    parser.add_argument("-k", type=int, default=50)
    parser.add_argument("--allow", type=int, default=300, metavar="MB", help="beyond the imports")
    options = parser.parse_args()
    machine.prepare()

    n, d = shrunk(600_000), 784
    with tempfile.TemporaryDirectory(prefix="dimfold-") as folder:
        path = Path(folder, "data.npy")
        _write(path, n, d)
        size = path.stat().st_size
        output, peak = _run(path, options.k, options.allow * 10**6)
    result = json.loads(output)
    lines = {
        f"file, {n:,}x{d} float32, just written": megabytes(size),
        "cap (RLIMIT_DATA)": megabytes(result["cap"]),
        f"fit, k={options.k}": duration(result["fit"]),
        "transform": duration(result["transform"]),
        "peak anonymous memory, sampled every 5 ms": megabytes(peak),
        "of which the scores": megabytes(result["scores"]),
        "variance of the first score against its eigenvalue": f"{result['error']:.1e}",
    }
    print(table(("", "value"), lines.items()))
    print(machine.describe())


if __name__ == "__main__":
    main()
