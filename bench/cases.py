"""The pytest-benchmark case of every row. `python -m bench` supplies `options` and `report`."""

from argparse import Namespace
from typing import Any

import pytest

from bench.data import Unavailable
from bench.memory import peak_extra
from bench.report import Report, Result, Score
from bench.row import Job, Row, Side
from bench.rows import ROWS
from bench.timing import Clock, contenders


def _score(name: str, side: Side, clock: Clock) -> Score:
    rounds = max(1, len(clock.samples))
    best = min(clock.samples or [clock.first]) / side.jobs
    return Score(name, clock.median() / side.jobs, side.error(clock.result), rounds, best)


def _compare(benchmark: Any, row: Row, job: Job, options: Namespace, report: Report) -> Result:
    ours = Clock(job.ours.call)
    sides: dict[str, Side] = {}
    clocks: dict[str, Clock] = {}
    for name, make in (job.peers | (job.extra_peers if options.peers == "all" else {})).items():
        try:
            sides[name] = make()
            clocks[name] = Clock(sides[name].call)
        except ImportError as error:
            report.absent[name] = str(error)
        except Exception as error:
            report.notes.append(f"{row.id}: {name} failed with {error!r}")

    def time_peers() -> None:
        for clock in contenders(clocks) if clocks else ():
            clock.sample()
        ours.ready()

    # The peers run as the set-up of each of our rounds, which interleaves the two.
    benchmark.pedantic(ours.run, setup=time_peers, rounds=options.rounds)
    ours.samples = [seconds / ours.repeats for seconds in benchmark.stats.stats.data]
    peers = [_score(name, sides[name], clock) for name, clock in clocks.items()]
    peers.sort(key=lambda peer: peer.seconds)
    benchmark.extra_info["jobs_per_round"] = ours.repeats * job.ours.jobs
    benchmark.extra_info["peer_seconds"] = {peer.name: peer.seconds for peer in peers}
    name = f"dimfold {getattr(ours.result, 'solver_', '')}".strip()
    return Result(row, _score(name, job.ours, ours), peers, job.work(ours.result))


@pytest.mark.parametrize("row", ROWS.values(), ids=list(ROWS))
@pytest.mark.benchmark(disable_gc=True)
def test_row(benchmark: Any, row: Row, options: Namespace, report: Report) -> None:
    try:
        if not row.fast and options.peers != "all":
            raise Unavailable("needs --peers all")
        job = row.build()
    except (Unavailable, ModuleNotFoundError) as reason:
        report.notes.append(f"{row.id}: skipped, {reason}")
        pytest.skip(str(reason))
    with job.cleanup:
        result = _compare(benchmark, row, job, options, report)
    report.results.append(result)
    if options.memory and row.memory:
        result.ours.memory = peak_extra(row.id)
        for peer in result.peers[:1]:
            peer.memory = peak_extra(row.id, peer.name)
