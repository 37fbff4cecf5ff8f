"""The comparison table."""

from dataclasses import dataclass, field

from bench.machine import describe
from bench.markdown import duration, megabytes, table
from bench.row import Row, Work

_HEADER = (
    *("id", "job", "dimfold", "fastest peer", "its time", "ratio", "target"),
    *("our error", "its error", "our memory", "its memory", "of limit"),
)
_LEGEND = """\
Times are medians; ratio is the peer's over ours. A fit's error is its worst multiple of a
documented tolerance (tol), a map's is relative to its largest output. Memory is the rise of the
resident high-water mark, without mapped files. Fashion-MNIST is by Zalando Research.
"""


@dataclass
class Score:
    name: str
    seconds: float
    error: str
    rounds: int
    best: float  # the seconds of the fastest round
    memory: int | None = None


@dataclass
class Result:
    row: Row
    ours: Score
    peers: list[Score]  # fastest first
    work: Work


@dataclass
class Report:
    results: list[Result] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def render(self, rates: dict[str, float]) -> str:
        limits = ", ".join(f"{name} {rate / 1e9:,.0f}" for name, rate in rates.items())
        absent = "; ".join(f"{name} ({reason})" for name, reason in self.absent.items())
        peers = (line for result in self.results for line in _every_side(result))
        return "\n".join(
            [
                table(_HEADER, (_summary(result, rates) for result in self.results)),
                _LEGEND,
                table(("id", "side", "time", "ratio", "error", "rounds"), peers),
                *(f"- {note}" for note in self.notes),
                f"- Absent peers: {absent or 'none of those asked for'}",
                f"- Limits, in 1e9 operations or bytes a second: {limits}",
                describe(),
            ]
        )


def _share(work: Work, ours: Score, rates: dict[str, float], missed: bool) -> str:
    shares = (work.operations / rates[work.kind], work.kind), (work.bytes / rates["read"], "read")
    least, limit = max(shares)
    if work.fresh:  # the same cores do both, one after the other
        least, limit = least + work.fresh / rates["fresh"], f"{limit} + fresh"
    # The limit is a best case, so a miss also shows its own best case.
    best = f" ({least / ours.best:.0%} at best)" if missed else ""
    return f"{least / ours.seconds:.0%} {limit}{best}"


def _summary(result: Result, rates: dict[str, float]) -> list[str]:
    row, ours = result.row, result.ours
    name, time, ratio, error, memory = "absent", "", "", "", ""
    if result.peers:
        peer = result.peers[0]
        name, time, error = peer.name, duration(peer.seconds), peer.error
        memory = megabytes(peer.memory)
        gain = peer.seconds / ours.seconds
        ratio = f"{gain:.2f}" + ("" if gain >= row.target else " **miss**")
    return [
        *(row.id, row.title, duration(ours.seconds), name, time, ratio, f"{row.target:g}"),
        *(ours.error, error, megabytes(ours.memory), memory),
        _share(result.work, ours, rates, "miss" in ratio),
    ]


def _every_side(result: Result) -> list[list[object]]:
    ours = result.ours.seconds
    return [
        [result.row.id, s.name, duration(s.seconds), f"{s.seconds / ours:.2f}", s.error, s.rounds]
        for s in (result.ours, *result.peers)
    ]
