"""A small, plain picture of a weak feature's curve, at a fiftieth of a full plot's cost."""

from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._plot.curves import series_label
from alekit._plot.scales import coordinates, is_long_tailed
from alekit._plot.style import COLOURS, shorten
from alekit._report.sentences import point_texts
from alekit._results.numbers import number
from alekit._results.records import Series, TermResult

WIDTH, HEIGHT = 400, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 388, 22, 126
_MOST_LABELS, _CHARACTERS_ACROSS = 8, 48


def sketch(term: TermResult, shown: list[Series], is_ratio: bool) -> dict[str, Any]:
    """Return what `sketch.svg.jinja` draws."""
    [axis], n_points = term.axes, len(term.axes[0].points)
    # Evenly spaced grid points spread out a long tail, as they are quantiles.
    is_even = axis.kind == "levels" or is_long_tailed(axis)
    x = np.arange(n_points, dtype=float) if is_even else coordinates(axis)
    pad = 0.5 if axis.kind == "levels" or n_points < 2 else 0
    x = np.interp(x, [x.min(initial=np.inf) - pad, x.max(initial=-np.inf) + pad], [_LEFT, _RIGHT])
    ends = [s.values[None] if s.interval is None else [s.values, *s.interval] for s in shown]
    heights = np.nan_to_num(np.array(ends)[..., :n_points])
    low, high = heights.min(initial=0), heights.max(initial=0)

    def y(values: Array | float) -> Array:
        return np.asarray(np.interp(values, [low, high if high > low else 1], [_BOTTOM, _TOP]))

    def points(values: Array) -> list[tuple[float, float]]:
        own = values[:n_points]
        return [*map(tuple, np.column_stack([x, y(own)])[~np.isnan(own)].round(1).tolist())]

    named = _labelled(x, heights[0, 0], axis.kind == "levels")
    texts = np.array(point_texts(axis), object)[[*named]]
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "left": _LEFT,
        "right": _RIGHT,
        "zero": y(0.0),
        "is_joined": axis.kind != "levels",
        "y_ticks": [(y(end), number(np.exp(end) if is_ratio else end)) for end in {low, high}],
        "x_ticks": [
            (x[i], named[i], shorten(text, _CHARACTERS_ACROSS // max(len(named), 4)))
            for i, text in zip(named, texts, strict=True)
        ],
        "series": [
            {
                "label": shorten(
                    series_label(term.about, series), _CHARACTERS_ACROSS // len(shown)
                ),
                "colour": colour,
                "points": points(series.values),
                "ends": [] if series.interval is None else list(map(points, series.interval)),
            }
            for series, colour in zip(shown, COLOURS, strict=False)
        ],
    }


def _labelled(x: Array, values: Array, are_levels: bool) -> dict[int, str]:
    """Return the points that get a label, and how each is anchored."""
    if not len(x) or (are_levels and len(x) <= _MOST_LABELS):
        return dict.fromkeys(range(len(x)), "middle")
    if are_levels:
        first, second = sorted([int(values.argmin()), int(values.argmax())])
        return (
            {first: "end", second: "start"}
            if x[second] - x[first] < WIDTH / 3
            else dict.fromkeys([first, second], "middle")
        )
    gaps = np.abs(x - (_LEFT + _RIGHT) / 2)
    middle = {int(gaps.argmin()): "middle"} if gaps.min() < WIDTH / 8 else {}
    return middle | {0: "start", len(x) - 1: "end"}
