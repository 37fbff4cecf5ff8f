"""The comparison table as a picture."""

from pathlib import Path

from bench.report import Result


def draw(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = [result for result in results if result.peers]
    ratios = [result.peers[0].seconds / result.ours.seconds for result in shown]
    targets, places = [result.row.target for result in shown], range(len(shown))
    colours = ["#2b6cb0" if r >= t else "#dd6b20" for r, t in zip(ratios, targets, strict=True)]
    figure = Figure((10, 1 + 0.22 * len(shown)), layout="constrained")
    axes = figure.subplots()
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.plot(targets, places, "k|", markersize=11, label="target; orange bars miss it")
    for place, ratio, target in zip(places, ratios, targets, strict=True):
        axes.text(1.04 * max(ratio, target), place, f"{ratio:.1f}", va="center", size=8)
    axes.set_xscale("log")
    ticks = [1, 2, 4, 8, 16, 32]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(places, [result.row.title for result in shown], size=8)
    axes.set(xlabel="the fastest peer's time over dimfold's", ylim=(len(shown) - 0.4, -0.6))
    axes.legend(loc="upper right", fontsize=8)
    figure.savefig(path, dpi=90)
