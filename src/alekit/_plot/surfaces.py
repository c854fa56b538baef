"""Draw one pair's effect in one panel."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from alekit._core.arrays import Array
from alekit._core.grid import at_middles
from alekit._plot.scales import coordinates, draw_rug, lay_out, missing_strip
from alekit._plot.style import DIVERGING, EMPTY, FAINT, INK, add_legend, line_style, shorten, tidy
from alekit._results.records import Axis, Series, TermResult

_MOST_VECTOR_CELLS = 400
# Hatching, as any plain shade would look like a value on the colour scale.
_NO_ROWS: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": EMPTY,
    "hatch": "/////",
    "linewidth": 0,
}


def oriented(effect: TermResult) -> TermResult:
    """Put levels on the y axis, where their names have room."""
    first, second = effect.axes
    has_more = second.kind == "bins" or len(first.points) > len(second.points)
    return effect.transposed() if first.kind != "bins" and has_more else effect


def cell_values(effect: TermResult, series: Series) -> Array:
    values = series.values
    for index, axis in enumerate(effect.axes):
        if axis.kind == "bins":
            middles = np.full(axis.n_cells, 0.5) if axis.middles is None else axis.middles
            values = at_middles(values, middles, index)
    return np.ma.masked_where(series.counts == 0, values)


def _borders(axis: Axis) -> Array:
    return coordinates(axis) if axis.kind == "bins" else np.arange(len(axis.points) + 1) - 0.5


def draw_heat_map(
    ax: Axes, effect: TermResult, series: Series, limit: float, inches: float
) -> tuple[Any, dict[str, Any]]:
    """Return the mesh and the legend's entries."""
    values, (x, y) = cell_values(effect, series), map(_borders, effect.axes)
    many, fullest = values.size > _MOST_VECTOR_CELLS, series.counts.max(initial=1e-300)

    def draw(panel: Axes, x: Array, y: Array, cells: tuple[slice, slice]) -> tuple[Any, Any]:
        panel.add_artist(Rectangle((0, 0), 1, 1, transform=panel.transAxes, zorder=0, **_NO_ROWS))
        colours: dict[str, Any] = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit}
        mesh = panel.pcolormesh(x, y, values[cells].T, rasterized=many, **colours)
        columns, rows = np.nonzero(series.counts[cells])
        middles = ((x[1:] + x[:-1])[columns] / 2, (y[1:] + y[:-1])[rows] / 2)
        sizes = series.counts[cells][columns, rows] / fullest * (5 if many else 12)
        look: dict[str, Any] = {"color": INK, "alpha": 0.55, "linewidths": 0, "rasterized": many}
        return mesh, panel.scatter(*middles, s=sizes, **look)

    tidy(ax)
    across, up, gap, one = (
        slice(len(x) - 1),
        slice(len(y) - 1),
        slice(-1, None),
        np.array([-0.5, 0.5]),
    )
    mesh, dots = draw(ax, x, y, (across, up))
    if effect.axes[0].has_missing:
        draw(missing_strip(ax, "x"), one, y, (gap, up))
    if effect.axes[1].has_missing:
        draw(top := missing_strip(ax, "y"), x, one, (across, gap))
        if effect.axes[0].has_missing:
            draw(corner := missing_strip(top, "x"), one, one, (gap, gap))
            corner.set_xticks([])
    for which, axis in zip("xy", effect.axes, strict=True):
        as_drawn = (
            axis
            if axis.kind == "bins"
            else Axis(axis.name, "levels", axis.points, axis.rug, axis.timezone)
        )
        lay_out(
            ax,
            which,
            as_drawn,
            inches
            if which == "x" or axis.kind == "bins"
            else ax.bbox.height / ax.figure.dpi * 1.15,
        )
        if axis.kind == "bins":
            draw_rug(ax, which, axis)
    if values.size:
        ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    return mesh, {"rows (dot area)": dots, "no rows": Patch(**_NO_ROWS)}


def draw_lines(ax: Axes, effect: TermResult, series: Series, inches: float) -> None:
    """Draw a line per level, over the bins in which the level has rows."""
    along, levels = effect.axes
    if along.kind != "bins" or levels.kind == "bins":
        raise ValueError(
            f"kind='lines' needs a level x numeric pair, not {effect.name}. Use kind='auto'."
        )
    x, entries = coordinates(along), {}
    tidy(ax)
    texts = [*levels.texts, *[levels.missing_text] * levels.has_missing]
    strip = missing_strip(ax, "x") if along.has_missing else None
    for index, text in enumerate(texts):
        style = line_style(index, len(texts))
        filled = np.flatnonzero(series.counts[: along.n_cells, index])
        if strip is not None and series.counts[-1, index]:
            strip.plot(0, series.values[-1, index], "o", color=style["color"], markersize=4)
        span = slice(filled.min(initial=len(x)), filled.max(initial=0) + 2)
        [entries[shorten(f"{levels.name} = {text}", 32)]] = ax.plot(
            x[span], series.values[span, index], **style
        )
        if series.interval is not None:
            ax.fill_between(
                x[span],
                *series.interval[:, span, index],
                color=style["color"],
                alpha=0.15,
                linewidth=0,
            )
    ax.axhline(0, color=FAINT, linewidth=0.8, zorder=1)
    lay_out(ax, "x", along, inches)
    draw_rug(ax, "x", along)
    add_legend(
        ax,
        entries,
        loc="upper left",
        bbox_to_anchor=(1 + 0.22 * along.has_missing, 1),
        ncols=-(-len(entries) // 12),
        labelspacing=0.25,
    )
