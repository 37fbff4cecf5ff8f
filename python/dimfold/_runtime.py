"""Process-wide settings: the thread count and the instruction set."""

import os
from typing import Any

from . import _core, _threadpoolctl


def get_num_threads() -> int:
    """Return the number of threads that a call with ``n_threads=None`` may use."""
    return _core.default_threads()


def set_num_threads(n: int | None) -> None:
    """Set the number of threads that a call with ``n_threads=None`` may use.

    The setting starts as ``DIMFOLD_NUM_THREADS``, and threadpoolctl can change it too. Results do
    not depend on it.

    Parameters
    ----------
    n : int or None
        At least 1, or None for as many as the affinity mask and the cgroup quota allow.
    """
    from ._checks import optional_count

    _core.set_default_threads(optional_count("the number of threads", n))


def build_info() -> dict[str, Any]:
    """Describe this build and the kernels in use.

    Returns
    -------
    dict
        ``version``, ``isa`` (the instruction set in use, which ``DIMFOLD_ISA`` can lower),
        ``available_isas``, ``compiler`` and ``eigen``.
    """
    from . import __version__

    return {"version": __version__, **_core.build_info()}


def configure() -> None:
    """Apply the environment variables, and make the thread pool known to threadpoolctl."""
    if isa := os.environ.get("DIMFOLD_ISA"):
        _core.limit_instruction_set(isa)
    if count := os.environ.get("DIMFOLD_NUM_THREADS", "").strip():
        if not count.isdecimal() or int(count) < 1:
            raise ValueError(f"DIMFOLD_NUM_THREADS must be an integer of at least 1, got {count!r}")
        _core.set_default_threads(int(count))
    _threadpoolctl.register_when_imported()
