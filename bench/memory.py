"""Peak extra memory of one call, in a new process so that no pool holds memory already."""

import ctypes
import gc
import subprocess
import sys
from pathlib import Path

from bench.machine import memory_status
from bench.rows import ROWS

_RESET = Path("/proc/self/clear_refs")


def peak_extra(row_id: str, peer: str = "") -> int | None:
    """Bytes for a peer of the row, or for our side; None where Linux's counters are missing."""
    if not _RESET.exists():
        return None
    command = [sys.executable, "-m", "bench.memory", row_id, peer]
    return int(subprocess.check_output(command, cwd=Path(__file__).parents[1]).split()[-1])


def _measure(row_id: str, peer: str) -> int:
    job = ROWS[row_id].build()
    side = (job.peers | job.extra_peers)[peer]() if peer else job.ours
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or the call would reuse freed pages unseen
    _RESET.write_text("5")  # resets the high-water mark
    before = memory_status()
    _result = side.call()
    after = memory_status()
    mapped = sum(after[name] - before[name] for name in ("RssFile", "RssShmem"))  # code and input
    return max(0, after["VmHWM"] - before["VmRSS"] - mapped)


if __name__ == "__main__":
    print(_measure(*sys.argv[1:]))
