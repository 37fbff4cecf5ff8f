"""Interleaved timing."""

import gc
import math
import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

Call = Callable[[], Any]

_SHORTEST_ROUND = 0.04


def pause() -> None:
    """Wait until the BLAS and OpenMP workers of this process stop spinning."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(0.02)
        if time.process_time() - used < 0.002:
            return


class Clock:
    """Times one call.

    A short call is repeated, and runs once before each round, so that waking from the pause does
    not count. Nor does a virtual machine's fetching of the pages that it gave up meanwhile.
    """

    def __init__(self, call: Call) -> None:
        self.call = call
        self.repeats = 1
        self.result: Any = None
        self.samples: list[float] = []
        self.short = False
        self.first = self._time()  # the warm-up
        self.short = self.first < 5 * _SHORTEST_ROUND
        if self.short:
            self.repeats = math.ceil(_SHORTEST_ROUND / self._time())

    def ready(self) -> None:
        self.result = None
        pause()
        if self.short:
            self.call()

    def run(self) -> None:
        for _ in range(self.repeats):
            self.result = None
            self.result = self.call()

    def sample(self) -> None:
        self.samples.append(self._time())

    def median(self) -> float:
        return median(self.samples or [self.first])

    def _time(self) -> float:
        self.ready()
        gc.disable()
        try:
            start = time.perf_counter()
            self.run()
            return (time.perf_counter() - start) / self.repeats
        finally:
            gc.enable()


def contenders(clocks: Mapping[str, Clock]) -> list[Clock]:
    """Leaves out those that took over a second and three times the best: one run places them."""
    best = min(clock.first for clock in clocks.values())
    return [clock for clock in clocks.values() if clock.first <= max(1.0, 3 * best)]


def interleave(calls: Mapping[str, Call], rounds: int) -> dict[str, Clock]:
    clocks = {name: Clock(call) for name, call in calls.items()}
    for clock in contenders(clocks) * rounds:
        clock.sample()
    return clocks
