"""Draw one pair's effect in one panel."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from alekit._core.arrays import Array
from alekit._core.grid import Grid
from alekit._plot.scales import coordinates, draw_rug, lay_out
from alekit._plot.style import DIVERGING, EMPTY, FAINT, INK, add_legend, line_style, shorten, tidy
from alekit._results.effect import Axis, Effect, Series

_MOST_VECTOR_CELLS = 400
# Hatching, as any plain shade would look like a value on the colour scale.
_NO_ROWS: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": EMPTY,
    "hatch": "/////",
    "linewidth": 0,
}


def oriented(effect: Effect) -> Effect:
    """Put levels on the y axis, where their names have room."""
    first, second = effect.axes
    has_more = second.kind == "bins" or len(first.points) > len(second.points)
    return effect.transposed() if first.kind != "bins" and has_more else effect


def cell_values(effect: Effect, series: Series) -> Array:
    values = series.values
    for index, axis in enumerate(effect.axes):
        values = Grid(axis.points, numeric=axis.kind == "bins").at_cells(values, index)
    return np.ma.masked_where(series.counts == 0, values)


def _borders(axis: Axis) -> Array:
    return coordinates(axis) if axis.kind == "bins" else np.arange(len(axis.points) + 1) - 0.5


def draw_heat_map(
    ax: Axes, effect: Effect, series: Series, limit: float, inches: float
) -> tuple[Any, dict[str, Any]]:
    """Return the mesh and the legend's entries."""
    values, (x, y) = cell_values(effect, series), map(_borders, effect.axes)
    many = values.size > _MOST_VECTOR_CELLS
    tidy(ax)
    ax.add_artist(Rectangle((0, 0), 1, 1, transform=ax.transAxes, zorder=0, **_NO_ROWS))
    mesh = ax.pcolormesh(x, y, values.T, cmap=DIVERGING, vmin=-limit, vmax=limit, rasterized=many)
    columns, rows = np.nonzero(series.counts)
    middles = ((x[1:] + x[:-1])[columns] / 2, (y[1:] + y[:-1])[rows] / 2)
    sizes = series.counts[columns, rows] / series.counts.max(initial=1e-300)
    dots = ax.scatter(
        *middles,
        s=sizes * (5 if many else 12),
        color=INK,
        alpha=0.55,
        linewidths=0,
        rasterized=many,
    )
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


def draw_lines(ax: Axes, effect: Effect, series: Series, inches: float) -> None:
    """Draw a line per level, over the bins in which the level has rows."""
    along, levels = effect.axes
    if along.kind != "bins" or levels.kind == "bins":
        raise ValueError(
            f"kind='lines' needs a level x numeric pair, not {effect.term}. Use kind='auto'."
        )
    x, entries = coordinates(along), {}
    tidy(ax)
    for index, text in enumerate(levels.texts):
        style, filled = (
            line_style(index, len(levels.points)),
            np.flatnonzero(series.counts[:, index]),
        )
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
        bbox_to_anchor=(1, 1),
        ncols=-(-len(entries) // 12),
        labelspacing=0.25,
    )
