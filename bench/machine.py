"""Equal conditions for both sides, and a description of them."""

import os
import platform
import sys
from pathlib import Path

from threadpoolctl import threadpool_info

import dimfold

SHRINK = int(os.environ.get("DIMFOLD_BENCH_SHRINK", "1"))

_SLOW_BLAS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")


def threads() -> int:
    return int(dimfold.get_num_threads())


def prepare() -> None:
    """Restart this command, if need be, with BLAS on its own kernel and our thread count."""
    env = {name: value for name, value in os.environ.items() if name not in _SLOW_BLAS}
    env.update(dict.fromkeys(_THREAD_COUNTS, str(threads())))
    if env.get("DIMFOLD_ISA") == "avx2":  # hold the peers to it too
        env.update(OPENBLAS_CORETYPE="Haswell", NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL")
    if env != dict(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], env)


def proc_fields(path: str) -> dict[str, str]:
    """The `name: value` lines of a /proc file; empty where there is none."""
    try:
        lines = Path(path).read_text().splitlines()
    except OSError:
        return {}
    return {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}


def memory_status(pid: int | str = "self") -> dict[str, int]:
    """A process's memory counters in bytes."""
    fields = proc_fields(f"/proc/{pid}/status")
    return {name: int(text[:-2]) * 1024 for name, text in fields.items() if text.endswith(" kB")}


def describe() -> str:
    cpu = proc_fields("/proc/cpuinfo").get("model name", platform.machine())
    blas = {
        f"{lib['internal_api']} {lib['version']}, kernel {lib.get('architecture')}, "
        f"{lib['num_threads']} threads"
        for lib in threadpool_info()
        if lib["user_api"] == "blas"
    }
    lines = [
        f"- CPU: {cpu}, {threads()} threads",
        f"- BLAS: {'; '.join(sorted(blas)) or 'unknown'}",
        f"- dimfold: {dimfold.build_info()}",
    ]
    if SHRINK > 1:
        lines.append(f"- **Sizes are divided by {SHRINK}: these figures are not measurements.**")
    return "\n".join(lines)
