"""Draws the comparison tables of a Markdown page: python -m bench.chart PAGE.md CHART.png"""

import sys
from pathlib import Path

from matplotlib.figure import Figure


def _rows(page: Path) -> list[tuple[str, float, float]]:
    """The job, ratio and target of each row of the tables that have them."""
    rows, header = [], []
    for line in page.read_text("utf-8").splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if "target" in cells or len(cells) != len(header):
            header = cells
        elif "target" in header and not cells[0].startswith("-"):
            row = dict(zip(header, cells, strict=True))
            rows.append((row["job"], float(row["ratio"].split()[0]), float(row["target"])))
    return rows


def draw(page: Path, path: Path) -> None:
    shown = _rows(page)
    (jobs, ratios, targets), places = zip(*shown, strict=True), range(len(shown))
    colours = ["#2b6cb0" if r >= t else "#dd6b20" for r, t in zip(ratios, targets, strict=True)]
    figure = Figure((10, 1 + 0.22 * len(shown)), layout="constrained")
    axes = figure.subplots()
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.plot(targets, places, "k|", markersize=11, label="target; orange bars miss it")
    for place, ratio, target in zip(places, ratios, targets, strict=True):
        axes.text(1.04 * max(ratio, target, 1), place, f"{ratio:.1f}", va="center", size=8)
    axes.set_xscale("log")
    ticks = [1, 2, 4, 8, 16, 32]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(places, jobs, size=8)
    axes.set(xlabel="the fastest peer's time over dimfold's", ylim=(len(shown) - 0.4, -0.6))
    axes.legend(loc="upper right", fontsize=8)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    draw(*map(Path, sys.argv[1:]))
