"""Lay a feature's grid along an axis: numbers, times, long tails and levels."""

from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from alekit._core.arrays import Array
from alekit._plot.style import FAINT, INK, TICK_SIZE, literal, shorten, tidy
from alekit._plot.view import CroppedAxis
from alekit._results.records import Axis

_MOST_LEVEL_LABELS = 60
_CHARACTERS_PER_INCH = 13
_DURATIONS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s", "milliseconds": "ms"}


def coordinates(axis: Axis, values: Array | None = None) -> Array:
    """Return where the grid points, or other values of the feature, are drawn."""
    values = axis.points if values is None else values
    if axis.kind == "levels":
        return np.arange(len(values), dtype=float)
    if values.dtype.kind == "M":
        return np.asarray(dates.date2num(values))  # type: ignore[no-untyped-call]
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, _DURATIONS[_duration_unit(axis)])  # type: ignore[call-overload,no-any-return]
    return values.astype(float)


def _duration_unit(axis: Axis) -> str:
    span = pd.Timedelta(axis.points.max() - axis.points.min())
    fits = (name for name, code in _DURATIONS.items() if span >= pd.Timedelta(3, code))
    return next(fits, "milliseconds")


def is_long_tailed(axis: Axis) -> bool:
    """Tell whether most rows would be squeezed into a sliver of a linear axis."""
    if (
        axis.kind != "bins"
        or axis.points.dtype.kind in "mM"
        or len(axis.points) < (10 if axis.middles is None else 4)
    ):
        return False
    inside = axis.rug[(axis.rug >= axis.points[0]) & (axis.rug <= axis.points[-1])].astype(float)
    low, high = np.quantile(inside, [0.1, 0.9]) if len(inside) else (-np.inf, np.inf)
    return bool(high - low < 0.15 * np.ptp(coordinates(axis)))


def lay_out(ax: Axes, which: str, axis: Axis, inches: float, counts: Array | None = None) -> None:
    """Label the "x" or "y" axis, which is about this long, and give it a fitting scale."""
    ruler: Any = getattr(ax, f"{which}axis")
    note = ""
    if axis.kind == "levels":
        _label_levels(ruler, which, axis, inches, counts)
    elif axis.points.dtype.kind == "M":
        zone = axis.timezone if axis.timezone in available_timezones() else None
        locator = dates.AutoDateLocator(tz=zone, minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        ruler.set_major_locator(locator)
        ruler.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))  # type: ignore[no-untyped-call]
    elif axis.points.dtype.kind == "m":
        note = f" ({_duration_unit(axis)})"
    elif axis.kind == "values" and _has_room_for_labels(axis, inches):
        _label_levels(ruler, which, axis, inches, counts)
    elif is_long_tailed(axis):
        note = _compress(ax, which, coordinates(axis))
    else:
        whole = axis.points.dtype.kind in "iu"
        ruler.set_major_locator(ticker.MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
    room = int(inches * _CHARACTERS_PER_INCH)
    label = shorten(axis.title, room, 2)
    label += note if len(label) + len(note) <= room else note.replace(" ", "\n", 1)
    ruler.set_label_text(label, **literal(label))
    if isinstance(axis, CroppedAxis):
        _add_note(ax, which, shorten(axis.note, int(room * 1.3), 2))


def _add_note(ax: Axes, which: str, text: str) -> None:
    """Write small text beyond an axis's label."""
    place: dict[str, Any] = {"xy": (0.5, 0), "xytext": (0, -2), "ha": "center", "va": "top"}
    if which == "y":
        place = {"xy": (0, 0.5), "xytext": (-2, 0), "ha": "right", "va": "center", "rotation": 90}
    label, style = getattr(ax, f"{which}axis").label, literal(size=TICK_SIZE - 1)
    ax.annotate(text, xycoords=label, textcoords="offset points", color=FAINT, **place, **style)


def _compress(ax: Axes, which: str, points: Array) -> str:
    ruler, set_scale = getattr(ax, f"{which}axis"), getattr(ax, f"set_{which}scale")
    if points[0] > 0 and points[-1] > 30 * points[0]:
        set_scale("log")
        ruler.set_major_locator(ticker.LogLocator(numticks=5))
        note = " (log scale)"
    elif points[0] <= 0 <= points[-1]:
        width = float(np.quantile(np.abs(points[points != 0]), 0.25))
        set_scale("symlog", linthresh=10 ** np.ceil(np.log10(width)))
        ruler.get_major_locator().set_params(numticks=6)
        getattr(ax, f"set_{which}lim")(points[0] * 1.2 - width / 10, points[-1] * 1.2 + width / 10)
        note = " (log-like scale)"
    else:
        return ""
    ruler.set_major_formatter(ticker.EngFormatter(sep="") if points[-1] > 1e4 else "{x:g}")
    ruler.set_minor_locator(ticker.NullLocator())
    return note


def use_ratios(ax: Axes, which: str) -> None:
    """Give an axis a log scale, with plain numbers at ticks that suit a narrow range too."""
    getattr(ax, f"set_{which}scale")("log")
    ruler = getattr(ax, f"{which}axis")
    ruler.set_major_locator(_RatioLocator())
    ruler.set_major_formatter("{x:g}")
    ruler.set_minor_locator(ticker.NullLocator())


class _RatioLocator(ticker.LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        if vmax < 6 * vmin:
            return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        self.set_params(subs=(1.0, 2.0, 5.0) if vmax < 300 * vmin else (1.0,), numticks=8)
        return super().tick_values(vmin, vmax)


def _has_room_for_labels(axis: Axis, inches: float) -> bool:
    """Tell whether each point's name, above its count, clears its neighbours'."""
    at, widths = coordinates(axis), np.array([max(len(text), 5) + 1 for text in axis.texts])
    if len(at) < 2:
        return True
    room = np.diff(at) / np.ptp(at) * (1 - 1 / len(at)) * inches * 15.5
    return bool(((widths[1:] + widths[:-1]) / 2 <= room).all())


def needs_turning(axis: Axis, inches: float) -> bool:
    return axis.kind == "levels" and not _has_room_for_labels(axis, inches)


def _label_levels(ruler: Any, which: str, axis: Axis, inches: float, counts: Array | None) -> None:
    texts = [shorten(text, 22) for text in axis.texts]
    sizes = [""] * len(texts) if counts is None else [f"n={count:,.0f}" for count in counts]
    is_upright = which == "y" or not needs_turning(axis, inches)
    pattern = "{}" if counts is None else "{}\n{}" if is_upright else "{} ({})"
    labels = [pattern.format(*pair) for pair in zip(texts, sizes, strict=True)]
    every = slice(None, None, max(-(-len(texts) // min(_MOST_LEVEL_LABELS, int(inches * 8.5))), 1))
    turn = (
        {}
        if is_upright
        else {
            "rotation": 45 if len(texts) < 12 else 90,
            "ha": "right",
            "va": "center",
            "rotation_mode": "anchor",
        }
    )
    style = literal(*texts, size=TICK_SIZE - (not is_upright or len(texts) > 5))
    ruler.set_ticks(coordinates(axis)[every], labels[every], **style, **turn)


def missing_strip(ax: Axes, which: str, count: float | None = None) -> Axes:
    """Return a narrow panel for the missing value, to the right of "x" or on top of "y"."""
    if which == "x":
        strip = ax.inset_axes((1.08, 0, 0.12, 1), sharey=ax)
    else:
        strip = ax.inset_axes((0, 1.03, 1, 0.08), sharex=ax)
    tidy(strip)
    strip.spines["left" if which == "x" else "bottom"].set_visible(False)
    across = {"left": False, "labelleft": False, "bottom": False, "labelbottom": False}
    strip.tick_params("y" if which == "x" else "x", which="both", **across)
    text = "missing" if count is None else f"missing\nn={count:,.0f}"
    getattr(strip, f"set_{which}ticks")([0], [text], **literal(size=TICK_SIZE - 1))
    getattr(strip, f"set_{which}lim")(-0.5, 0.5)
    return strip


def draw_rug(ax: Axes, which: str, axis: Axis, group: int | None = None) -> None:
    rug = axis.rug if group is None or not axis.group_rugs else axis.group_rugs[group]
    at = coordinates(axis, rug[(rug >= axis.points[0]) & (rug <= axis.points[-1])])
    # One line with gaps is much lighter, in a vector file, than a line per tick.
    along, across = np.repeat(at, 3), np.tile([0, 0.03, np.nan], len(at))
    blended = getattr(ax, f"get_{which}axis_transform")()
    xy = (along, across) if which == "x" else (across, along)
    ax.plot(
        *xy, transform=blended, color=INK, alpha=0.45, linewidth=0.6, scalex=False, scaley=False
    )
