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
from alekit._results.about import About
from alekit._results.effect import Effect, Series
from alekit._results.effects import Effects
from alekit._support.checks import as_list, check_choice, unknown

_MOST_CURVES, _MOST_SURFACES = 60, 12
_PANEL_WIDTH, _PANEL_HEIGHT = 3.1, 2.5
_BARS_PER_PANEL, _MOST_COLUMNS = 18, 6
# Inches, for a lone panel as a factor, and for what stands beside or below a panel.
_LONE_ZOOM, _COLOUR_BAR, _SIDE_LEGEND, _TURNED_LABELS, _LEVEL_LINE = 1.35, 0.4, 1.3, 0.9, 0.15


@dataclass(frozen=True)
class Panel:
    effect: Effect
    shown: Sequence[Series]
    title: str

    @property
    def width(self) -> int:
        """In columns of the figure."""
        [axis, *second] = self.effect.axes
        n_bars = len(axis.points) * (axis.kind == "levels" and not second)
        return min(max(-(-n_bars // _BARS_PER_PANEL), 1), 3)


def panels(effect: Effect, output: Any, facet: bool | None) -> list[Panel]:
    if output is not None and output not in effect.outputs:
        raise ValueError(unknown("output", output, effect.outputs, "output"))
    is_pair = len(effect.axes) > 1
    effect = oriented(effect) if is_pair else effect
    shown = [series for series in effect.series() if output is None or series.output == output]
    if facet is None:
        facet = effect.bands is not None or len(shown) > len(COLOURS)
    if not (facet or is_pair) or len(shown) == 1:
        return [Panel(effect, shown, "")]
    return [Panel(effect, [series], series_label(effect.about, series)) for series in shown]


def scale_label(about: About, output: Any, at_median: bool) -> str:
    what = "Interaction effect" if about.kind == "interactions" else "Effect"
    scale = shorten(about.scale(output), 60)
    return f"Median + effect on {scale}" if at_median else f"{what} on {scale}"


def _colour_limit(shown: Sequence[Panel]) -> float:
    cells = (cell_values(panel.effect, panel.shown[0]) for panel in shown)
    return max(float(np.ma.filled(np.abs(values), 0).max(initial=0)) for values in cells) or 1.0


def _draw(
    axes: Sequence[Axes],
    shown: Sequence[Panel],
    inches: Sequence[float],
    label: str,
    at_median: bool,
    kind: str,
    shared: bool,
    compare: Effects | None = None,
) -> dict[str, Any]:
    """Draw each panel, and return the entries of one legend for all."""
    check_choice("kind", kind, ("auto", "lines"))
    entries: dict[str, Any] = {}
    for ax, panel, width in zip(axes, shown, inches, strict=True):
        effect, [series, *_] = panel.effect, panel.shown
        if len(effect.axes) == 1:
            compared = compare.get(effect.term) if compare is not None else None
            if compared is not None and compared.axes[0].texts != effect.axes[0].texts:
                raise ValueError(
                    f"compare has another grid for {effect.term!r}. Use one Explainer for both."
                )
            entries = draw_curves(ax, effect, panel.shown, width, at_median, compared) | entries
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


def _is_at_median(centre: str, effect: Effect) -> bool:
    check_choice("centre", centre, ("zero", "median"))
    if centre == "median" and len(effect.axes) > 1:
        raise ValueError("centre='median' applies to curves; an interaction is centred on zero.")
    return centre == "median"


def plot_effect(effect: Effect, ax: Axes | None, output: Any, centre: str, kind: str) -> Axes:
    at_median, panel = _is_at_median(centre, effect), panels(effect, output, facet=False)[0]
    if ax is None:
        figure = draw_figure([panel], output, at_median, kind)
        return figure.axes[0]
    label = scale_label(effect.about, output, at_median)
    inches = ax.bbox.width / ax.figure.dpi
    entries = _draw([ax], [panel], [inches], label, at_median, kind, shared=False)
    if len(effect.axes) == 1 or kind == "lines":
        ax.set_ylabel(shorten(label, 28, 3), **literal(label))
    if len(effect.axes) == 1:
        add_legend(ax, entries)
    return ax


def plot_effects(
    effects: Effects,
    terms: Any = None,
    output: Any = None,
    facet: bool | None = None,
    centre: str = "zero",
    compare: Effects | None = None,
    kind: str = "auto",
    sharey: bool = True,
    managed: bool = True,
    ranked: bool = False,
) -> Figure:
    is_pair, note = len(effects.terms[0].axes) > 1, ""
    if terms is not None:
        is_one_pair = is_pair and isinstance(terms, tuple) and not isinstance(terms[0], tuple)
        chosen = [effects[term] for term in ([terms] if is_one_pair else as_list(terms))]
    else:
        most = (_MOST_SURFACES if is_pair else _MOST_CURVES) // len(
            panels(effects.terms[0], output, facet)
        )
        chosen = list(effects.terms)
        if ranked or is_pair or len(chosen) > most:
            chosen = effects.ranked()[: max(most, 1)]
        if len(chosen) < len(effects):
            note = f"The {len(chosen)} strongest of {len(effects):,}"
    shown = [panel for effect in chosen for panel in panels(effect, output, facet)]
    if not shown:
        raise ValueError("terms is empty. Name at least one, or pass None.")
    at_median = _is_at_median(centre, chosen[0])
    figure = draw_figure(shown, output, at_median, kind, sharey, compare, managed)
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
    at_median: bool = False,
    kind: str = "auto",
    shared: bool = True,
    compare: Effects | None = None,
    managed: bool = True,
) -> Figure:
    about, n_columns = shown[0].effect.about, _column_count(shown)
    is_heat_map = about.kind == "interactions" and kind != "lines"
    places = _places(shown, n_columns)
    n_rows = max(row for row, _ in places) + 1
    zoom = _LONE_ZOOM if n_columns == n_rows == 1 else 1
    inches = [zoom * (_PANEL_WIDTH * panel.width - 0.3) for panel in shown]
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
    for (row, column), panel in zip(places, shown, strict=True):
        partner = axes[0] if axes and shared and not is_heat_map else None
        axes.append(figure.add_subplot(grid[row, column : column + panel.width], sharey=partner))
        if partner is not None and column:
            axes[-1].tick_params(labelleft=False)

    label = scale_label(about, output, at_median)
    entries = _draw(axes, shown, inches, label, at_median, kind, shared, compare)
    for ax, (_, column) in zip(axes, places, strict=True):
        if not is_heat_map and column == 0:
            ax.set_ylabel(shorten(label, int(26 * zoom), 3), **literal(label))
    widest = max(map(len, entries), default=0) + 8
    per_line = max(int(figure.get_figwidth() * 15 // widest), 1)
    add_legend(figure, entries, loc="outside lower center", ncols=min(len(entries), per_line))
    return figure
