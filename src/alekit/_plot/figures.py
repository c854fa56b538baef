"""Arrange panels into figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alekit._core.arrays import strongest_first
from alekit._plot.curves import MOST_SERIES, draw_curves, series_label
from alekit._plot.levels import arranged
from alekit._plot.observed import draw_observed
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
from alekit._plot.view import Height, height_for, is_far_from_zero, without_outliers
from alekit._results.about import About
from alekit._results.aligning import aligned, check_comparable
from alekit._results.contrasts import check_scale
from alekit._results.records import Result, Series, TermResult
from alekit._support.checks import as_list, check_choice, unknown

_MOST_CURVES, _MOST_SURFACES = 60, 12
_PANEL_WIDTH, _PANEL_HEIGHT = 3.1, 2.5
_BARS_PER_PANEL, _MOST_COLUMNS = 18, 6
# Inches, for a lone panel as a factor, and for what stands beside or below a panel.
_LONE_ZOOM, _COLOUR_BAR, _SIDE_LEGEND, _TURNED_LABELS, _LEVEL_LINE = 1.35, 0.4, 1.3, 0.9, 0.15
_STRIP = 0.6


# A curve is flattened if its range is under this share of the largest.
_FLAT = 0.1
# Bands are cut off this many times the curves' range beyond the curves.
_BAND_ROOM = 2.0


@dataclass(frozen=True)
class Look:
    """The arguments of `Effects.plot` that say how to draw."""

    output: Any = None
    facet: bool | None = None
    centre: str = "zero"
    compare: Result | None = None
    kind: str = "auto"
    sharey: bool | None = None
    scale: str = "difference"
    observed: bool = False
    bands: bool = True
    sort: str | None = None
    lump: int = 0


@dataclass(frozen=True)
class Panel:
    effect: TermResult
    shown: Sequence[Series]
    title: str
    role: str = "effect"  # or "observed", or "difference"

    @property
    def width(self) -> int:
        """In columns of the figure."""
        [axis, *second] = self.effect.axes
        n_bars = len(axis.points) * (axis.kind == "levels" and not second)
        return min(max(-(-n_bars // _BARS_PER_PANEL), 1), 3)


def panels(effect: TermResult, look: Look) -> list[Panel]:
    output, facet = look.output, look.facet
    if output is not None and output not in effect.about.outputs:
        raise ValueError(unknown("output", output, effect.about.outputs, "output"))
    is_pair = len(effect.axes) > 1
    effect = effect if look.bands else replace(effect, interval=None, bands=None)
    effect = without_outliers(
        oriented(effect) if is_pair else arranged(effect, look.sort, look.lump)
    )
    shown = [series for series in effect.series() if output is None or series.output == output]
    if facet is None:
        facet = (effect.bands is not None or len(shown) > len(COLOURS)) and len(
            shown
        ) <= MOST_SERIES
    found = [Panel(effect, [series], series_label(effect.about, series)) for series in shown]
    if not (facet or is_pair) or len(shown) == 1:
        found = [Panel(effect, shown, "")]
    roles = ("effect", "observed")[: 1 + look.observed]
    return [replace(panel, role=role) for panel in found for role in roles]


def scale_label(about: About, output: Any, height: Height) -> str:
    if height.is_ratio:
        return shorten(f"{about.ratio_label(output)}, against the average", 70)
    scale = shorten(about.scale(output), 60)
    return f"Interaction effect on {scale}" if about.kind == "interactions" else height.label(scale)


def _extent(panel: Panel) -> tuple[float, float]:
    values = np.nan_to_num([series.values for series in panel.shown])
    return float(values.min(initial=0)), float(values.max(initial=0))


def _shares_height(shown: Sequence[Panel], sharey: bool | None) -> bool:
    if any(is_far_from_zero(panel.effect) for panel in shown):
        return False
    ranges = np.array([np.ptp(_extent(panel)) for panel in shown if panel.role == "effect"])
    others = np.sort(ranges[ranges > 0])[:-1]
    is_flattened = len(others) and np.median(others) < _FLAT * ranges.max()
    return not is_flattened if sharey is None else sharey


def _limit_bands(ax: Axes, shown: Sequence[Panel], height: Height) -> None:
    """Keep a few wild replicates, or a wide null band, from flattening these panels' curves."""
    ends = np.array([_extent(panel) for panel in shown])
    low, high = ends.min(), ends.max()
    if high > low and not is_far_from_zero(shown[0].effect):
        room = np.array([low, high]) + _BAND_ROOM * (high - low) * np.array([-1, 1])
        limits = np.array([height.of(s, room) for panel in shown for s in panel.shown])
        bottom, top = ax.get_ylim()
        if not height.name and (bottom < limits.min() or top > limits.max()):
            ax.set_ylim(max(bottom, limits.min()), min(top, limits.max()))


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
    for ax, panel, width in zip(axes, _in_one_order(shown), inches, strict=True):
        effect, [series, *_] = panel.effect, panel.shown
        if panel.role == "observed":
            entries |= draw_observed(ax, effect, panel.shown, width)
        elif len(effect.axes) == 1:
            compared = compare.find(effect.name) if compare is not None else None
            compared = compared and aligned(compared, effect)
            colour = COLOURS[3] if panel.role == "difference" else None
            own = draw_curves(ax, effect, panel.shown, width, height, compared, colour)
            entries = (
                entries | own
                if panel.role == "difference" and len(panel.shown) > 1
                else own | entries
            )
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


def _in_one_order(shown: Sequence[Panel]) -> Sequence[Panel]:
    """Put the strongest of very many curves first, alike in all panels, which share a legend."""
    if len({len(panel.shown) for panel in shown}) > 1 or len(shown[0].shown) <= MOST_SERIES:
        return shown
    sizes = np.sum([[series.statistics["aled"] for series in panel.shown] for panel in shown], 0)
    return [replace(p, shown=[p.shown[i] for i in strongest_first(sizes)]) for p in shown]


def _height(look: Look, shown: Sequence[Panel]) -> Height:
    centre, is_ratio = look.centre, check_scale(shown[0].effect.about, look.scale)
    if is_ratio and centre != "zero":
        raise ValueError("Ratios are drawn around 1. Remove centre, or scale.")
    check_choice("centre", centre, ("zero", "median"))
    if centre == "median" and len(shown[0].effect.axes) > 1:
        raise ValueError("centre='median' applies to curves; an interaction is centred on zero.")
    return height_for(centre, [panel.effect for panel in shown], is_ratio)


def plot_term(effect: TermResult, ax: Axes | None, output: Any, centre: str, kind: str) -> Axes:
    look = Look(output, False, centre, kind=kind)
    panel = panels(effect, look)[0]
    if ax is None:
        figure = draw_figure([panel], look)
        return figure.axes[0]
    height = _height(look, [panel])
    label = scale_label(effect.about, output, height)
    inches = ax.bbox.width / ax.figure.dpi
    entries = _draw([ax], [panel], [inches], label, height, kind, shared=False)
    if len(effect.axes) == 1 or kind == "lines":
        ax.set_ylabel(shorten(label, 28, 3), **literal(label))
    if len(effect.axes) == 1:
        _limit_bands(ax, [panel], height)
        add_legend(ax, entries)
    return ax


def plot_result(
    effects: Result, terms: Any, look: Look, managed: bool = True, ranked: bool = False
) -> Figure:
    if look.observed:
        effects.check_observed()
    if look.compare is not None:
        check_comparable(effects.about, look.compare.about)
        if not any(look.compare.find(term.name) for term in effects.terms):
            raise ValueError("compare has none of these features. Explain the same ones in both.")
    is_pair, note = len(effects.terms[0].axes) > 1, ""
    if terms is not None:
        is_one = isinstance(terms, tuple) and effects.find(terms) is not None
        chosen = [effects.term(key) for key in ([terms] if is_one else as_list(terms))]
    else:
        most = (_MOST_SURFACES if is_pair else _MOST_CURVES) // len(panels(effects.terms[0], look))
        chosen = list(effects.terms)
        if ranked or is_pair or len(chosen) > most:
            chosen = effects.ranked()[: max(most, 1)]
        if len(chosen) < len(effects.terms):
            note = f"The {len(chosen)} strongest of {len(effects.terms):,}"
    shown = [panel for effect in chosen for panel in panels(effect, look)]
    if not shown:
        raise ValueError("terms is empty. Name at least one, or pass None.")
    figure = draw_figure(shown, look, managed)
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
    if shown[-1].role != "effect":
        return 2 * max(*(panel.width for panel in shown), 1 + (len(shown) > 6))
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


def draw_figure(shown: Sequence[Panel], look: Look, managed: bool = True) -> Figure:
    kind, level = look.kind, _height(look, shown)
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
    is_shared = not is_heat_map and _shares_height(shown, look.sharey)
    for (row, column), panel in zip(places, shown, strict=True):
        partner = axes[0] if axes and is_shared and panel.role == "effect" else None
        axes.append(figure.add_subplot(grid[row, column : column + panel.width], sharey=partner))
        if partner is not None and column and shown[-1].role == "effect":
            axes[-1].tick_params(labelleft=False)

    label = scale_label(about, look.output, level)
    entries = _draw(axes, shown, inches, label, level, kind, look.sharey is not False, look.compare)
    curves = [panel for panel in shown if panel.role == "effect"]
    for ax, (_, column), panel in zip(axes, places, shown, strict=True):
        if not is_heat_map and column == 0 and panel.role == "effect":
            ax.set_ylabel(shorten(label, int(26 * zoom), 3), **literal(label))
        if about.kind != "interactions" and panel.role == "effect":
            _limit_bands(ax, curves if is_shared else [panel], level)
    widest = max(map(len, entries), default=0) + 8
    per_line = max(int(figure.get_figwidth() * 15 // widest), 1)
    add_legend(figure, entries, loc="outside lower center", ncols=min(len(entries), per_line))
    return figure
