"""Pictures of a fit. Needs matplotlib: ``pip install dimfold[plot]``.

Each function draws into `ax`, or into a new figure, and returns the axes. None shows or saves it.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _checks
from ._input import Array, read

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["biplot", "components", "distortion", "reconstruction", "scores", "scree"]

_MOST_CLASSES = 20  # more distinct numbers than this get a colour bar instead of a legend


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance, and the cumulative share.

    Parameters
    ----------
    model : fitted model with `explained_variance_ratio_`
    ax : matplotlib.axes.Axes, optional
    """
    shares = 100 * np.asarray(model.explained_variance_ratio_, np.float64)
    ax, k = _axes(ax), len(shares)
    numbers = np.arange(1, k + 1)
    if k <= 50:
        ax.bar(numbers, shares, label="each")
    else:
        ax.stairs(shares, np.arange(k + 1) + 0.5, fill=True, color="C0", lw=1, label="each")
    ax.plot(numbers, shares.cumsum(), ".-" if k <= 50 else "-", color="C1", label="cumulative")
    ax.set(xlabel="component", ylabel="share of the variance (%)", ylim=(0, 103))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.grid(axis="y", alpha=0.3)
    ax.legend(loc="best")
    return ax


def scores(
    model: Any,
    X: Any,
    color: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw every row at two of its scores. The more rows, the smaller and fainter the points.

    Parameters
    ----------
    model : fitted model with `transform`
    X : array-like, sparse matrix or Dask array of shape (n, d)
    color : array-like of shape (n,), optional
        Text, or up to 20 distinct whole numbers, gives a legend; other numbers give a colour bar.
    components : pair of int, default=(0, 1)
        Counted from 0. The axis labels count from 1.
    ax : matplotlib.axes.Axes, optional
    """
    return _scatter(model, _two_scores(model, X, components), color, components, ax)


def biplot(
    model: Any,
    X: Any,
    color: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    names: Any = None,
    max_arrows: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw the scores, with an arrow for the loadings of each column, all stretched alike.

    Parameters
    ----------
    model : fitted linear model
    X, color, components, ax
        As for `scores`.
    names : sequence of length d, optional
        By default the column names that were seen at fit, or ``x0``, ``x1``, ...
    max_arrows : int, default=10
        Only the longest are drawn.
    """
    points = _two_scores(model, X, components)
    loadings = model.loadings_ if hasattr(model, "loadings_") else _dense(model.components_).T
    arrows = np.asarray(loadings[:, list(components)], np.float64)
    if names is None:
        names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(len(arrows))])
    names = list(names)
    if len(names) != len(arrows):
        raise ValueError(f"names must have length {len(arrows)}, got {len(names)}")
    most = _checks.integer("max_arrows", max_arrows, 1)
    shown = np.argsort(-np.hypot(*arrows.T), kind="stable")[:most]
    ax = _scatter(model, points, color, components, ax)

    reach = np.quantile(np.abs(points), 0.99, axis=0)
    reach = np.where(reach > 0, reach, 1.0)
    tips = arrows[shown] / (np.abs(arrows / reach).max() or 1.0)
    ax.update_datalim([(0, 0), *(1.1 * tips)])
    ax.autoscale_view()
    _make_room(ax, tips[:, 0], [str(names[j]) for j in shown])
    gap = 0.055 * float(np.ptp(ax.get_ylim()))
    below = {True: -math.inf, False: -math.inf}  # the last name on each side
    for i in np.argsort(tips[:, 1]):
        (x, y), right = tips[i], bool(tips[i, 0] >= 0)
        ax.annotate("", (x, y), (0, 0), arrowprops={"arrowstyle": "->", "shrinkA": 0, "shrinkB": 0})
        height = below[right] = max(y, below[right] + gap)
        ax.annotate(
            str(names[shown[i]]),
            (x, y),
            (x + reach[0] * (0.05 if right else -0.05), height),
            ha="left" if right else "right",
            va="center",
            fontsize="small",
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1},
            arrowprops={"arrowstyle": "-", "color": "0.5", "lw": 0.5, "relpos": (1 - right, 0.5)},
            parse_math=False,
            usetex=False,
        )
    ax.set_ylim(top=max(ax.get_ylim()[1], max(below.values()) + gap))
    return ax


def components(
    model: Any, shape: tuple[int, int] | None = None, *, count: int = 16, ax: Axes | None = None
) -> Axes:
    """Draw the first components as images, red where positive and blue where negative.

    Parameters
    ----------
    model : fitted model with `components_`
    shape : (height, width), optional
        Of one image. By default a square.
    count : int, default=16
        The most components to draw. Each is scaled to its own largest entry.
    ax : matplotlib.axes.Axes, optional
    """
    rows = _dense(model.components_[: _checks.integer("count", count, 1)])
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    images = _images(rows / np.where(peaks > 0, peaks, 1), shape)
    across = len(rows) if len(rows) <= 8 else max(8, math.ceil(math.sqrt(len(rows))))
    starts = range(0, len(rows), across)
    labels = [f"{first + 1}–{min(first + across, len(rows))}" for first in starts]
    ax = _mosaic(images, across, labels, ax, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.set_ylabel("components")
    return ax


def reconstruction(
    model: Any,
    X: Any,
    shape: tuple[int, int] | None = None,
    *,
    count: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Draw the first rows as images, above their reconstructions and on the same grey scale.

    Parameters
    ----------
    model : fitted model with `transform` and `inverse_transform`
    X : array-like, sparse matrix or Dask array of shape (n, d) or (d,)
    shape : (height, width), optional
        Of one image. By default a square.
    count : int, default=8
        The most rows to draw.
    ax : matplotlib.axes.Axes, optional
    """
    table, count = read(X, vector=True, gaps=True), _checks.integer("count", count, 1)
    rows = _dense((table.matrix if table.kind == "sparse" else table.data)[:count])
    # A data frame goes in as one, so that the model checks its column names.
    kept = _dense(
        model.inverse_transform(model.transform(rows if table.names is None else X[:count]))
    )
    images = np.concatenate([_images(rows, shape), _images(kept, shape)])
    style = {"cmap": "gray_r", "vmin": np.nanmin(rows), "vmax": np.nanmax(rows)}
    return _mosaic(images, len(rows), ["original", "reconstructed"], ax, **style)


def distortion(model: Any, X: Any, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw a histogram of ``model.distortion(X)``, with 1 ± eps if that set the model's size.

    Parameters
    ----------
    model : fitted random projection
    X : array-like, sparse matrix or Dask array of shape (n, d)
    ax : matplotlib.axes.Axes, optional
    **options
        Go to ``model.distortion``.
    """
    ratios = np.asarray(model.distortion(X, **options), np.float64)
    centre = 1 if model.normalize else model.n_components_
    ax = _axes(ax)
    span = min(ratios.min(), 0.99 * centre), max(ratios.max(), 1.01 * centre)
    ax.hist(ratios, bins=60, range=span, histtype="stepfilled")
    ax.axvline(centre, color="black", lw=1, label="expected")
    if model.n_components == "auto":
        ax.axvline(centre * (1 - model.eps), color="C1", ls="--", label=f"± {model.eps:.0%}")
        ax.axvline(centre * (1 + model.eps), color="C1", ls="--")
    ax.set(xlabel="squared distance, projected / original", ylabel="pairs of rows")
    ax.legend(loc="upper right")
    return ax


def _axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("dimfold.plot needs matplotlib: pip install 'dimfold[plot]'") from error
    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def _dense(X: Any) -> Array:
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float64)


def _two_scores(model: Any, X: Any, pair: tuple[int, int]) -> Array:
    if getattr(model, "whiten", None) == "zca":  # its outputs are columns, not components
        model = model._unturned
    Z = np.atleast_2d(_dense(model.transform(X)))
    k = Z.shape[1]
    if np.shape(pair) != (2,) or not all(_checks.is_integer(i) and 0 <= i < k for i in pair):
        _checks.refuse("components", pair, f"two integers from 0 to {k - 1}")
    if not len(Z):
        raise ValueError("X must have at least 1 row, got 0")
    return Z[:, list(pair)]


def _scatter(model: Any, points: Array, color: Any, pair: tuple[int, int], ax: Axes | None) -> Axes:
    n = len(points)
    values = np.zeros(n) if color is None else np.asarray(color)
    if values.shape != (n,):
        raise ValueError(f"color must have shape ({n},), got {values.shape}")
    numeric = values.dtype.kind in "fiu"
    classes, codes = np.unique(values if numeric else values.astype(str), return_inverse=True)
    ax = _axes(ax)
    order = np.random.default_rng(0).permutation(n)  # else the last class would cover the others
    x, y = points[order].T
    style: dict[str, Any] = {
        "s": min(max(1000 / n**0.6, 1), 25),
        "alpha": min(max(5 / n**0.22, 0.15), 0.9),
        "linewidths": 0,
        "rasterized": n > 5000,
    }
    if color is None:
        ax.scatter(x, y, **style)
    elif numeric and (len(classes) > _MOST_CLASSES or np.any(classes != classes.round())):
        from matplotlib.cm import ScalarMappable

        drawn = ax.scatter(x, y, c=values[order], **style)
        ax.figure.colorbar(ScalarMappable(drawn.norm, drawn.cmap), ax=ax)  # opaque
    else:
        palette = _palette(len(classes))
        ax.scatter(x, y, c=palette[codes[order]], **style)
        if len(classes) <= _MOST_CLASSES:
            _legend(ax, [f"{name:.0f}" if numeric else str(name) for name in classes], palette)
    shares = getattr(model, "explained_variance_ratio_", None)
    labels = [
        f"component {i + 1}" + ("" if shares is None else f" ({shares[i]:.1%})") for i in pair
    ]
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax


def _make_room(ax: Axes, places: Array, names: list[str]) -> None:
    """Widen the axes until names that point outwards from these places fit inside."""
    from matplotlib import rcParams

    points = ax.bbox.width * 72 / ax.figure.dpi
    shares = np.array([0.52 * rcParams["font.size"] * (len(name) + 2) / points for name in names])
    for _ in range(6):
        low, high = ax.get_xlim()
        ends = places + np.copysign(np.minimum(shares, 0.42), places) * (high - low)
        ax.set_xlim(min(low, ends.min()), max(high, ends.max()))


def _palette(count: int) -> Array:
    from matplotlib import colormaps

    if count > 20:
        return np.asarray(colormaps["turbo"](np.linspace(0, 1, count)))
    return np.asarray(colormaps["tab10" if count <= 10 else "tab20"](np.arange(count)))


def _legend(ax: Axes, names: list[str], palette: Array) -> None:
    from matplotlib.lines import Line2D

    marks = [Line2D([], [], marker="o", ls="", color=colour) for colour in palette]
    legend = ax.legend(
        marks, ["x"] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    # Set afterwards, because matplotlib would hide "_a" and read "$a$" as mathematics.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False, usetex=False, fontsize="small")


def _images(rows: Array, shape: tuple[int, int] | None) -> Array:
    n, d = rows.shape
    sides = (math.isqrt(d),) * 2 if shape is None else shape
    whole = np.shape(sides) == (2,) and all(_checks.is_integer(i) and i > 0 for i in sides)
    if not (whole and math.prod(sides) == d):
        _checks.refuse("shape", shape, f"a (height, width) with {d} pixels")
    if not n:
        raise ValueError("there must be at least 1 image to draw, got 0")
    return rows.reshape(n, *sides)


def _mosaic(images: Array, across: int, labels: list[str], ax: Axes | None, **style: Any) -> Axes:
    """Draw the images in lines of `across`, with one label for each line."""
    height, width = images.shape[1:]
    gap = max(1, height // 14)
    tall, wide = height + gap, width + gap
    sheet = np.full((len(labels) * tall - gap, across * wide - gap), np.nan)
    for i, image in enumerate(images):
        top, left = i // across * tall, i % across * wide
        sheet[top : top + height, left : left + width] = image
    ax = _axes(ax, (7, min(0.3 + 6 * sheet.shape[0] / sheet.shape[1], 7)))
    ax.imshow(sheet, interpolation="nearest", **style)
    ax.set_xticks([])
    ax.set_yticks(np.arange(len(labels)) * tall + (height - 1) / 2, labels)
    ax.tick_params(length=0)
    ax.set_frame_on(False)
    return ax
