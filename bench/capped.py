"""The child process of `bench.out_of_core`: PATH K ALLOWANCE in, one line of JSON out."""

import json
import resource
import sys
from time import perf_counter

import numpy as np

import dimfold
from bench.machine import memory_status


def main(path: str, k: int, allowance: int) -> None:
    model = dimfold.PCA(k)
    # On top of what the imports reserved, which grows with the number of cores.
    cap = memory_status()["VmData"] + allowance
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))  # leaves read-only file mappings out
    x = np.load(path, mmap_mode="r")
    start = perf_counter()
    _ = model.fit(x).components_
    fitted = perf_counter()
    scores = model.transform(x)
    times = {"fit": fitted - start, "transform": perf_counter() - fitted}
    error = abs(scores[:, 0].var(ddof=1, dtype=np.float64) / model.explained_variance_[0] - 1)
    print(json.dumps({**times, "cap": cap, "scores": scores.nbytes, "error": float(error)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
