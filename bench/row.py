"""What a row of the comparison table consists of."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bench.timing import Call


class Side(NamedTuple):
    call: Call
    error: Callable[[Any], str]  # of the call's result
    jobs: int = 1  # how many times one call does the job


class Work(NamedTuple):
    """The nominal cost of one job."""

    operations: float
    kind: str  # a key of peak_rates()
    bytes: float
    fresh: float = 0  # bytes of a large result, whose pages the system must clear first


# Made on demand: an absent peer raises ImportError, and only that peer is lost.
Peers = dict[str, Callable[[], Side]]


@dataclass
class Job:
    ours: Side
    work: Callable[[Any], Work]  # of our result
    peers: Peers
    extra_peers: Peers = field(default_factory=dict)  # with --peers all
    cleanup: ExitStack = field(default_factory=ExitStack)


@dataclass(frozen=True)
class Row:
    id: str
    title: str
    target: float
    build: Callable[[], Job]
    memory: bool = True  # False where this process's peak says nothing
    fast: bool = True  # False where every peer is an extra one
