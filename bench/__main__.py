"""Prints the comparison table. Other arguments go to pytest, such as --benchmark-json=FILE."""

import argparse
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import pytest

from bench import machine
from bench.report import Report
from bench.timing import pause


class Plugin:
    def __init__(self, options: argparse.Namespace, report: Report) -> None:
        self._options, self._report = options, report

    @pytest.fixture
    def options(self) -> argparse.Namespace:
        return self._options

    @pytest.fixture
    def report(self) -> Report:
        return self._report

    def pytest_exception_interact(self, report: pytest.TestReport) -> None:
        print(f"\n{report.longreprtext}")
        self._report.notes.append(f"**{report.nodeid} failed**")


def main() -> int:
    machine.prepare()
    from bench.rows import ROWS  # slow to import, so after the restart

    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("-k", default="", metavar="EXPR", help=f"rows: {', '.join(ROWS)}")
    parser.add_argument(
        "--peers", choices=("fast", "all"), default="fast", help="fast: NumPy, SciPy, scikit-learn"
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    parser.add_argument("--no-memory", dest="memory", action="store_false")
    options, rest = parser.parse_known_args()

    peak_rates = import_module("dimfold._core").peak_rates
    before = peak_rates()
    here, report = Path(__file__).parent, Report()
    arguments = [str(here / "cases.py"), "-c", str(here / "pytest.ini"), "-k", options.k]
    with redirect_stdout(sys.stderr):  # only Markdown goes to stdout
        status = pytest.main([*arguments, "--tb=short", *rest], [Plugin(options, report)])
    if report.results or report.notes:
        pause()
        # A busy moment can only lower a rate, so the better of two measurements counts.
        print(report.render({name: max(rate, before[name]) for name, rate in peak_rates().items()}))
    return status


if __name__ == "__main__":
    sys.exit(main())
