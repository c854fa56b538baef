"""Arrange panels into figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alekit._plot.curves import draw_curves, series_label
from alekit._plot.scales import needs_turning
from alekit._plot.style import (
    COLOURS,
    LABEL_SIZE,
    TICK_SIZE,
    add_legend,
    literal,
    new_figure,
    shorten,
)
from alekit._plot.surfaces import cell_values, draw_heat_map, draw_lines, oriented
from alekit._plot.view import Height, cropped_like, height_for, is_far_from_zero, without_outliers
from alekit._results.about import About
from alekit._results.records import Result, Series, TermResult
from alekit._support.checks import as_list, check_choice, unknown

_MOST_CURVES, _MOST_SURFACES = 60, 12
_PANEL_WIDTH, _PANEL_HEIGHT = 3.1, 2.5
_BARS_PER_PANEL, _MOST_COLUMNS = 18, 6
# Inches, for a lone panel as a factor, and for what stands beside or below a panel.
_LONE_ZOOM, _COLOUR_BAR, _SIDE_LEGEND, _TURNED_LABELS, _LEVEL_LINE = 1.35, 0.4, 1.3, 0.9, 0.15
_STRIP = 0.6


@dataclass(frozen=True)
class Panel:
    effect: TermResult
    shown: Sequence[Series]
    title: str

    @property
    def width(self) -> int:
        """In columns of the figure."""
        [axis, *second] = self.effect.axes
        n_bars = len(axis.points) * (axis.kind == "levels" and not second)
        return min(max(-(-n_bars // _BARS_PER_PANEL), 1), 3)


def panels(effect: TermResult, output: Any, facet: bool | None) -> list[Panel]:
    if output is not None and output not in effect.about.outputs:
        raise ValueError(unknown("output", output, effect.about.outputs, "output"))
    is_pair = len(effect.axes) > 1
    effect = without_outliers(oriented(effect) if is_pair else effect)
    shown = [series for series in effect.series() if output is None or series.output == output]
    if facet is None:
        facet = effect.bands is not None or len(shown) > len(COLOURS)
    if not (facet or is_pair) or len(shown) == 1:
        return [Panel(effect, shown, "")]
    return [Panel(effect, [series], series_label(effect.about, series)) for series in shown]


def scale_label(about: About, output: Any, height: Height) -> str:
    scale = shorten(about.scale(output), 60)
    return f"Interaction effect on {scale}" if about.kind == "interactions" else height.label(scale)


def _colour_limit(shown: Sequence[Panel]) -> float:
    cells = (cell_values(panel.effect, panel.shown[0]) for panel in shown)
    return max(float(np.ma.filled(np.abs(values), 0).max(initial=0)) for values in cells) or 1.0


def _draw(
    axes: Sequence[Axes],
    shown: Sequence[Panel],
    inches: Sequence[float],
    label: str,
    height: Height,
    kind: str,
    shared: bool,
    compare: Result | None = None,
) -> dict[str, Any]:
    """Draw each panel, and return the entries of one legend for all."""
    check_choice("kind", kind, ("auto", "lines"))
    entries: dict[str, Any] = {}
    for ax, panel, width in zip(axes, shown, inches, strict=True):
        effect, [series, *_] = panel.effect, panel.shown
        if len(effect.axes) == 1:
            compared = compare.find(effect.name) if compare is not None else None
            compared = compared and cropped_like(compared, effect)
            if compared is not None and compared.axes[0].texts != effect.axes[0].texts:
                raise ValueError(
                    f"compare has another grid for {effect.name!r}. Use one Explainer for both."
                )
            entries = draw_curves(ax, effect, panel.shown, width, height, compared) | entries
        elif kind == "lines":
            draw_lines(ax, effect, series, width)
        else:
            limit = _colour_limit(shown if shared else [panel])
            mesh, entries = draw_heat_map(ax, effect, series, limit, width)
            if not shared or ax is axes[-1]:
                bar = ax.figure.colorbar(
                    mesh,
                    ax=list(axes) if shared else ax,
                    shrink=0.9 if len(axes) < 4 else 0.6,
                    aspect=25,
                )
                text = shorten(label, 36, 3)
                bar.set_label(text, **literal(text))
                bar.ax.tick_params(labelsize=TICK_SIZE)
        if panel.title:
            ax.set_title(panel.title, **literal(panel.title))
    return entries


def _height(centre: str, shown: Sequence[Panel]) -> Height:
    check_choice("centre", centre, ("zero", "median"))
    if centre == "median" and len(shown[0].effect.axes) > 1:
        raise ValueError("centre='median' applies to curves; an interaction is centred on zero.")
    return height_for(centre, [panel.effect for panel in shown])


def plot_term(effect: TermResult, ax: Axes | None, output: Any, centre: str, kind: str) -> Axes:
    panel = panels(effect, output, facet=False)[0]
    if ax is None:
        figure = draw_figure([panel], output, centre, kind)
        return figure.axes[0]
    height = _height(centre, [panel])
    label = scale_label(effect.about, output, height)
    inches = ax.bbox.width / ax.figure.dpi
    entries = _draw([ax], [panel], [inches], label, height, kind, shared=False)
    if len(effect.axes) == 1 or kind == "lines":
        ax.set_ylabel(shorten(label, 28, 3), **literal(label))
    if len(effect.axes) == 1:
        add_legend(ax, entries)
    return ax


def plot_result(
    effects: Result,
    terms: Any = None,
    output: Any = None,
    facet: bool | None = None,
    centre: str = "zero",
    compare: Result | None = None,
    kind: str = "auto",
    sharey: bool = True,
    managed: bool = True,
    ranked: bool = False,
) -> Figure:
    is_pair, note = len(effects.terms[0].axes) > 1, ""
    if terms is not None:
        is_one = isinstance(terms, tuple) and effects.find(terms) is not None
        chosen = [effects.term(key) for key in ([terms] if is_one else as_list(terms))]
    else:
        most = (_MOST_SURFACES if is_pair else _MOST_CURVES) // len(
            panels(effects.terms[0], output, facet)
        )
        chosen = list(effects.terms)
        if ranked or is_pair or len(chosen) > most:
            chosen = effects.ranked()[: max(most, 1)]
        if len(chosen) < len(effects.terms):
            note = f"The {len(chosen)} strongest of {len(effects.terms):,}"
    shown = [panel for effect in chosen for panel in panels(effect, output, facet)]
    if not shown:
        raise ValueError("terms is empty. Name at least one, or pass None.")
    figure = draw_figure(shown, output, centre, kind, sharey, compare, managed)
    if note:
        figure.suptitle(note, fontsize=LABEL_SIZE)
    return figure


def _places(shown: Sequence[Panel], n_columns: int) -> list[tuple[int, int]]:
    """Return each panel's row and first column, filling the first gap that is wide enough."""
    used: list[int] = []
    places = []
    for panel in shown:
        row = next((r for r, n in enumerate(used) if n + panel.width <= n_columns), len(used))
        used += [0] * (row == len(used))
        places.append((row, used[row]))
        used[row] += panel.width
    return places


def _column_count(shown: Sequence[Panel]) -> int:
    """Give a term's facets one row, and otherwise keep the figure about square."""
    per_term = sum(panel.effect is shown[0].effect for panel in shown)
    total = sum(panel.width for panel in shown)
    if 2 < per_term <= _MOST_COLUMNS:
        count = per_term
    else:
        count = total if total <= 3 else min(math.ceil(math.sqrt(total)), _MOST_COLUMNS - 1)
    return max(count, *(panel.width for panel in shown))


def _panel_size(
    shown: Sequence[Panel], is_heat_map: bool, kind: str, zoom: float
) -> tuple[float, float]:
    if not is_heat_map:
        beside = _SIDE_LEGEND if kind == "lines" else 0
        return zoom * (_PANEL_WIDTH + beside), zoom * _PANEL_HEIGHT
    upright = (panel.effect.axes[1] for panel in shown)
    n_levels = max((len(axis.points) for axis in upright if axis.kind != "bins"), default=0)
    height = max(zoom * _PANEL_HEIGHT + _COLOUR_BAR, min(n_levels, 60) * _LEVEL_LINE)
    return zoom * (_PANEL_WIDTH + _COLOUR_BAR), height


def draw_figure(
    shown: Sequence[Panel],
    output: Any = None,
    centre: str = "zero",
    kind: str = "auto",
    shared: bool = True,
    compare: Result | None = None,
    managed: bool = True,
) -> Figure:
    about, n_columns = shown[0].effect.about, _column_count(shown)
    is_heat_map = about.kind == "interactions" and kind != "lines"
    places = _places(shown, n_columns)
    n_rows = max(row for row, _ in places) + 1
    zoom = _LONE_ZOOM if n_columns == n_rows == 1 else 1
    # The missing value's strip narrows every panel of its column.
    margin = 0.3 + _STRIP * any(panel.effect.axes[0].has_missing for panel in shown)
    inches = [zoom * (_PANEL_WIDTH * panel.width - margin) for panel in shown]
    turned_rows = {
        row
        for (row, _), panel, length in zip(places, shown, inches, strict=True)
        if needs_turning(panel.effect.axes[0], length)
    }
    width, height = _panel_size(shown, is_heat_map, kind, zoom)
    height = height * n_rows + _TURNED_LABELS * len(turned_rows)
    figure = new_figure(width * n_columns + 0.7, height + 0.4, managed)
    grid = figure.add_gridspec(n_rows, n_columns)
    axes: list[Axes] = []
    is_shared = shared and not is_heat_map and not any(is_far_from_zero(p.effect) for p in shown)
    for (row, column), panel in zip(places, shown, strict=True):
        partner = axes[0] if axes and is_shared else None
        axes.append(figure.add_subplot(grid[row, column : column + panel.width], sharey=partner))
        if partner is not None and column:
            axes[-1].tick_params(labelleft=False)

    level = _height(centre, shown)
    label = scale_label(about, output, level)
    entries = _draw(axes, shown, inches, label, level, kind, shared, compare)
    for ax, (_, column) in zip(axes, places, strict=True):
        if not is_heat_map and column == 0:
            ax.set_ylabel(shorten(label, int(26 * zoom), 3), **literal(label))
    widest = max(map(len, entries), default=0) + 8
    per_line = max(int(figure.get_figwidth() * 15 // widest), 1)
    add_legend(figure, entries, loc="outside lower center", ncols=min(len(entries), per_line))
    return figure
