"""A forest plot of contrasts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from alekit._plot.curves import series_label
from alekit._plot.scales import use_ratios
from alekit._plot.style import (
    FAINT,
    TICK_SIZE,
    add_legend,
    line_style,
    literal,
    new_figure,
    shorten,
    tidy,
)
from alekit._results.contrasts import Contrast
from alekit._results.numbers import number, short

_MOST_ROWS = 150


def plot_forest(contrasts: Sequence[Contrast], is_ratio: bool, managed: bool = True) -> Figure:
    if not 0 < len(contrasts) <= _MOST_ROWS:
        raise ValueError(
            f"A forest plot takes 1 to {_MOST_ROWS} contrasts; these features have "
            f"{len(contrasts):,}. Name others, or choose values with at=."
        )
    about, series = contrasts[0].term.about, list(contrasts[0].term.series())
    figure = new_figure(7.5, 1.2 + len(contrasts) * min(0.16 + 0.12 * len(series), 0.8), managed)
    ax, rows, entries = figure.add_subplot(), np.arange(len(contrasts)), {}
    tidy(ax)
    for index, own in enumerate(series):
        estimate, low, high = np.array([c.numbers[:, *own.index] for c in contrasts]).T
        at = rows + 0.7 * ((index + 0.5) / len(series) - 0.5)
        colour = line_style(index, len(series))["color"]
        ax.hlines(at, low, high, color=colour, linewidth=1.3)
        [entries[series_label(about, own)]] = ax.plot(estimate, at, "s", color=colour, markersize=5)
    ax.axvline(int(is_ratio), color=FAINT, linewidth=0.8, zorder=1)
    if is_ratio:
        use_ratios(ax, "x")
    names = [
        f"{shorten(c.term.title, 28)}: {shorten(short(c.end), 16)} vs {shorten(short(c.start), 16)}"
        for c in contrasts
    ]
    ax.set_yticks(rows, names, **literal(*names, size=TICK_SIZE))
    ax.set_ylim(len(rows) - 0.4, -0.6)
    if len(series) == 1:
        texts = [
            number(estimate) + f" ({number(low)} to {number(high)})" * bool(np.isfinite(low))
            for estimate, low, high in (c.numbers[:, 0, 0] for c in contrasts)
        ]
        beside = ax.secondary_yaxis("right")
        beside.set_yticks(rows, texts, **literal(size=TICK_SIZE))
        beside.tick_params(length=0)
        beside.spines["right"].set_visible(False)
    label = about.ratio_label() if is_ratio else f"Difference in {about.scale()}"
    label = shorten(label + (f", {about.bootstrap.label}" if about.bootstrap else ""), 50, 2)
    ax.set_xlabel(label, **literal(label))
    add_legend(figure, entries if len(series) > 1 else {}, loc="outside lower center", ncols=3)
    return figure
