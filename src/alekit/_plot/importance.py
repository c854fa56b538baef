"""Rank the terms in one plot."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from alekit._core.arrays import Array
from alekit._plot.curves import series_label
from alekit._plot.style import (
    INK,
    TICK_SIZE,
    add_legend,
    line_style,
    literal,
    new_figure,
    shorten,
    tidy,
)
from alekit._results.records import Result
from alekit._support.checks import check_choice, check_count


def plot_importance(
    effects: Result,
    top: int,
    statistic: str,
    managed: bool = True,
    width: float = 6.0,
    with_intervals: bool = True,
) -> Figure:
    check_choice("statistic", statistic, ("aled", "naled"))
    ranked = sorted(effects.terms, key=lambda effect: -effect.statistics[statistic].max())
    shown, about = ranked[: check_count("top", top, 1, 1_000)], effects.about
    labels = [series_label(about, series) for series in shown[0].series()]
    figure = new_figure(width, 1.4 + len(shown) * min(0.14 + 0.1 * len(labels), 0.7), managed)
    ax, thickness = figure.add_subplot(), 0.75 / len(labels)
    tidy(ax)

    def column(arrays: list[Array]) -> Array:
        """Return (series, terms), with the series in the order of `Effect.series`."""
        return np.array([array.T.ravel() for array in arrays]).T

    def measure(suffix: str) -> Array:
        return column([effect.statistics[statistic + suffix] for effect in shown])

    rows = np.arange(len(shown)) + (np.arange(len(labels))[:, None] + 0.5) * thickness - 0.375
    entries: dict[str, Any] = {}
    for index, (label, at, sizes) in enumerate(zip(labels, rows, measure(""), strict=True)):
        bars = ax.barh(
            at, sizes, thickness, color=line_style(index, len(labels))["color"], alpha=0.85
        )
        entries |= {label: bars} if len(labels) > 1 else {}
    if about.bootstrap is not None and with_intervals:
        low, high = measure("_low").ravel(), measure("_high").ravel()
        entries[f"{about.bootstrap.label}; never 0, so no test"] = ax.hlines(
            rows.ravel(), low, high, color=INK, linewidth=1
        )
    if shown[0].thresholds:
        limits = column([effect.thresholds[statistic] for effect in shown]).ravel()
        [entries["null threshold, p = 0.05"]] = ax.plot(
            limits, rows.ravel(), "D", color="white", markeredgecolor=INK, markersize=4.5
        )

    names = [shorten(effect.title, int(width * 6)) for effect in shown]
    ax.set_yticks(range(len(shown)), names, **literal(*names, size=TICK_SIZE))
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlim(left=0)
    unit = f"on {about.scale()} (ALED)" if statistic == "aled" else "in percentile points (NALED)"
    label = shorten(f"Average effect {unit}", int(width * 8), 2)
    ax.set_xlabel(label, **literal(label))
    if len(shown) < len(ranked):
        ax.set_title(f"The {len(shown)} strongest of {len(ranked):,}", **literal())
    add_legend(
        figure, entries, loc="outside lower center", ncols=min(len(entries), 2 + (width > 5))
    )
    return figure
