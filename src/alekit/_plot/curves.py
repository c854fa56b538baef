"""Draw one feature's effect in one panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from alekit._core.arrays import Array
from alekit._plot.scales import coordinates, draw_rug, lay_out, missing_strip, use_ratios
from alekit._plot.style import BAND_COLOURS, COLOURS, EMPTY, FAINT, INK, line_style, shorten, tidy
from alekit._plot.view import Height, is_far_from_zero
from alekit._results.about import About
from alekit._results.records import BAND_LEVELS, Series, TermResult

# Of more curves than this in one panel, only the first get a colour and a name.
MOST_SERIES = 30


def series_label(about: About, series: Series) -> str:
    parts = [about.output_label(series.output)] if len(about.outputs) > 1 else []
    parts += [about.group_label(series.group)] if about.groups else []
    return shorten(", ".join(parts), 48)


def draw_curves(
    ax: Axes,
    term: TermResult,
    shown: Sequence[Series],
    inches: float,
    height: Height,
    compared: TermResult | None = None,
    colour: str | None = None,
) -> dict[str, Any]:
    """Draw the series, and return the legend's entries."""
    [axis], n_points = term.axes, len(term.axes[0].points)
    groups = sorted({series.index[0] for series in shown})
    counts = term.counts[groups].sum(0)
    tidy(ax)
    if height.is_ratio:
        use_ratios(ax, "y")
    entries = _draw(
        ax, term, shown, height, compared, axis.kind, coordinates(axis), slice(n_points), colour
    )
    if axis.has_missing:
        strip, kind = (
            missing_strip(ax, "x", counts[-1]),
            "levels" if axis.kind == "levels" else "dot",
        )
        _draw(
            strip, term, shown, height, compared, kind, np.zeros(1), slice(n_points, None), colour
        )
    lay_out(ax, "x", axis, inches, counts[: axis.n_cells])
    if axis.kind == "bins":
        draw_rug(ax, "x", axis, groups[0] if len(groups) == 1 else None)
    elif axis.kind == "values":
        ax.margins(x=0.08)
    return entries


def _draw(
    ax: Axes,
    term: TermResult,
    shown: Sequence[Series],
    height: Height,
    compared: TermResult | None,
    kind: str,
    x: Array,
    nodes: slice,
    lone_colour: str | None,
) -> dict[str, Any]:
    about, entries = term.about, {}
    extras: dict[str, Any] = {}
    others = {s.index: s for s in compared.series()} if compared else {}
    if len(shown) > MOST_SERIES:
        weak = [height.of(series, series.values[nodes]) for series in shown[len(COLOURS) :]]
        shown, joins = shown[: len(COLOURS)], kind in ("bins", "values")
        grey: dict[str, Any] = {"color": EMPTY, "linewidth": 0.8, "zorder": 1.5}
        lines = ax.plot(x, np.transpose(weak), "-" if joins else "_", **grey)
        extras[f"{len(weak):,} weaker"] = lines[0]
    width = 0.8 / len(shown)
    for index, series in enumerate(shown):
        style, values = line_style(index, len(shown)), height.of(series, series.values[nodes])
        style |= {"color": lone_colour} if lone_colour and len(shown) == 1 else {}
        at = x + (index + 0.5) * width - 0.4 if kind in ("levels", "dot") else x
        if kind == "levels":
            base = height.of(series, 0.0)
            mark: Any = ax.bar(
                at, values - base, width, bottom=base, color=style["color"], zorder=2
            )
        else:
            marker = "" if kind == "bins" else "o"
            [mark] = ax.plot(at, values, marker=marker, markersize=4, zorder=3, **style)
        if len(shown) > 1:
            entries[series_label(about, series)] = mark
        elif compared is not None:
            entries[about.title if about.kind != compared.about.kind else about.model] = mark
        if series.interval is not None and about.bootstrap is not None:
            low, high = height.of(series, series.interval[:, nodes])
            if kind == "bins":
                mark = ax.fill_between(
                    x, low, high, color=style["color"], alpha=0.22, linewidth=0, zorder=2
                )
            else:
                colour = INK if kind == "levels" else style["color"]
                mark = ax.vlines(at, low, high, color=colour, linewidth=1, zorder=4)
            extras.setdefault(about.bootstrap.label, mark)
        other = others.get(series.index)
        if compared is not None and other is not None and len(other.values[nodes]):
            colour = style["color"] if len(shown) > 1 else "#D55E00"
            look: dict[str, Any] = {"linestyle": "--", "color": colour}
            if kind in ("levels", "dot"):
                look = {"linestyle": "", "marker": "D", "color": INK, "markersize": 4}
            [mark] = ax.plot(at, height.of(series, other.values[nodes]), zorder=5, **look)
            name = (
                compared.about.title
                if about.kind != compared.about.kind
                else f"{compared.about.model} (compared)"
            )
            extras.setdefault(name + " (levels)" * (kind == "levels"), mark)
    for level in {float(height.of(series, 0.0)) for series in shown if not is_far_from_zero(term)}:
        ax.axhline(level, color=FAINT, linewidth=0.8, zorder=1)
    extras |= _draw_bands(ax, shown, height)
    ax.use_sticky_edges = False
    ax.margins(y=0.08)
    return entries | extras


def _draw_bands(ax: Axes, shown: Sequence[Series], height: Height) -> dict[str, Any]:
    """Shade the null bands. Overlaid series share the widest."""
    bands = [height.of(series, series.bands) for series in shown if series.bands is not None]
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
