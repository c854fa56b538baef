"""Draw the outcome's and the predictions' means, with the rows or exposure beneath."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from alekit._plot.scales import coordinates, lay_out, missing_strip
from alekit._plot.style import EMPTY, INK, line_style, literal, shorten, tidy
from alekit._results.records import Series, TermResult

_BARS_SHARE = 0.2


def draw_observed(
    ax: Axes, term: TermResult, shown: Sequence[Series], inches: float
) -> dict[str, Any]:
    assert term.observed is not None
    [axis], about, x = term.axes, term.about, coordinates(term.axes[0])
    weights = term.observed[2, sorted({series.index[0] for series in shown}), :, 0].sum(0)
    heights = _BARS_SHARE * weights / (weights.max() or 1)
    widths = 0.6 * np.diff(np.sort(x)).min(initial=np.ptp(x) or 1)
    if axis.kind == "bins":
        x = x[:-1] + np.diff(x) * (0.5 if axis.middles is None else axis.middles)
    places = [(ax, x, widths, slice(axis.n_cells))]
    if axis.has_missing:
        places.append((missing_strip(ax, "x"), np.zeros(1), 0.6, slice(-1, None)))
    entries: dict[str, Any] = {}
    tidy(ax)
    for own, at, width, cells in places:
        across = own.get_xaxis_transform()
        if axis.kind == "bins" and own is ax:
            # A bar as wide as its bin would make the sparsest stretch look the fullest.
            bars: Any = own.vlines(at, 0, heights[cells], EMPTY, transform=across, linewidth=2.5)
        else:
            bars = own.bar(at, heights[cells], width, transform=across, color=EMPTY)
        is_joined = axis.kind != "levels" and own is ax
        for index, series in enumerate(shown):
            colour = line_style(index, len(shown))["color"] if len(shown) > 1 else None
            observed, predicted, _ = term.observed[:, series.index[0], cells, series.index[1]]
            [dots] = own.plot(at, observed, "o", color=colour or INK, markersize=3.5, zorder=4)
            [line] = own.plot(
                at, predicted, "-" if is_joined else "_", color=colour or "#009E73", ms=11, mew=2
            )
            entries = {"observed": dots, "predicted": line} | entries
        entries.setdefault("exposure" if about.per_exposure else "rows", bars)
    means = term.observed[:2, [s.index[0] for s in shown], :, [s.index[1] for s in shown]]
    low, high = np.nanmin(means), np.nanmax(means)
    span = high - low or 1
    ax.set_ylim(low - 0.35 * span, high + 0.08 * span)
    ax.set_yticks(
        [tick for tick in ax.get_yticks() if low - 0.1 * span <= tick <= high + 0.08 * span]
    )
    lay_out(ax, "x", axis, inches)
    label = shorten(
        f"Mean {about.natural().scale(shown[0].output if len(shown) == 1 else None)}".replace(
            "predicted ", ""
        ),
        26,
        3,
    )
    ax.set_ylabel(label, **literal(label))
    return entries
