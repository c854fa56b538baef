"""Draw one feature's effect in one panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from alekit._plot.scales import coordinates, draw_rug, lay_out
from alekit._plot.style import BAND_COLOURS, FAINT, INK, line_style, shorten, tidy
from alekit._results.about import About
from alekit._results.effect import BAND_LEVELS, Effect, Series


def series_label(about: About, series: Series) -> str:
    parts = [about.output_label(series.output)] if len(about.outputs) > 1 else []
    parts += [f"{about.by} = {series.group}"] if about.groups else []
    return shorten(", ".join(parts), 48)


def draw_curves(
    ax: Axes,
    effect: Effect,
    shown: Sequence[Series],
    inches: float,
    at_median: bool = False,
    compared: Effect | None = None,
) -> dict[str, Any]:
    """Draw the series, and return the legend's entries."""
    [axis], about = effect.axes, effect.about
    x, entries = coordinates(axis), {}
    extras: dict[str, Any] = {}
    others = {(s.output, s.group): s for s in compared.series()} if compared else {}
    tidy(ax)
    for index, series in enumerate(shown):
        style, base = line_style(index, len(shown)), series.median if at_median else 0.0
        if axis.kind == "levels":
            width = 0.8 / len(shown)
            at = x + (index + 0.5) * width - 0.4
            mark: Any = ax.bar(
                at, series.values, width, bottom=base, color=style["color"], zorder=2
            )
        else:
            at, marker = x, "o" if axis.kind == "values" else ""
            [mark] = ax.plot(
                x, base + series.values, marker=marker, markersize=4, zorder=3, **style
            )
        if len(shown) > 1:
            entries[series_label(about, series)] = mark
        elif compared is not None:
            entries[about.title] = mark
        if series.interval is not None and about.bootstrap is not None:
            low, high = base + series.interval
            if axis.kind == "bins":
                mark = ax.fill_between(
                    x, low, high, color=style["color"], alpha=0.22, linewidth=0, zorder=2
                )
            else:
                colour = INK if axis.kind == "levels" else style["color"]
                mark = ax.vlines(at, low, high, color=colour, linewidth=1, zorder=4)
            extras.setdefault(about.bootstrap.label, mark)
        if compared is not None and (other := others.get((series.output, series.group))):
            look: dict[str, Any] = {
                "linestyle": "--",
                "color": style["color"] if len(shown) > 1 else "#D55E00",
            }
            if axis.kind == "levels":
                look = {"linestyle": "", "marker": "D", "color": INK, "markersize": 4}
            [mark] = ax.plot(at, base + other.values, zorder=5, **look)
            note = " (levels)" if axis.kind == "levels" else ""
            extras.setdefault(compared.about.title + note, mark)
    for base in {series.median if at_median else 0.0 for series in shown}:
        ax.axhline(base, color=FAINT, linewidth=0.8, zorder=1)
    extras |= _draw_bands(ax, shown, at_median)

    counts = np.sum(effect.occupancy if len(shown) > 1 else [shown[0].counts], axis=0)
    lay_out(ax, "x", axis, inches, counts)
    if axis.kind == "bins":
        draw_rug(ax, "x", axis)
    elif axis.kind == "values":
        ax.margins(x=0.08)
    ax.use_sticky_edges = False
    ax.margins(y=0.08)
    return entries | extras


def _draw_bands(ax: Axes, shown: Sequence[Series], at_median: bool) -> dict[str, Any]:
    """Shade the null bands. Overlaid series share the widest."""
    bands = [s.bands + s.median * at_median for s in shown if s.bands is not None]
    if not bands:
        return {}
    lows, highs = np.min(bands, 0)[:, 0], np.max(bands, 0)[:, 1]
    return {
        f"null band, p = {level}": ax.axhspan(
            low, high, color=colour, linewidth=0, zorder=0.5 - index / 10
        )
        for index, (level, low, high, colour) in enumerate(
            zip(BAND_LEVELS, lows, highs, BAND_COLOURS, strict=True)
        )
    }
