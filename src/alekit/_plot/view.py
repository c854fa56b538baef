"""What part of a term is drawn, and at which height."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import coordinates
from alekit._results.records import Axis, Series, TermResult

# Outer bins stay out of view if they hold so few rows, and are so much wider than all the rest.
_FEW, _FEW_ON_SMALL_DATA, _WIDER = 0.02, 0.05, 2


@dataclass(frozen=True, eq=False)
class CroppedAxis(Axis):
    first: int = 0  # among all the grid points
    note: str = ""


def without_outliers(term: TermResult) -> TermResult:
    for index, axis in enumerate(term.axes):
        if axis.kind == "bins" and axis.middles is not None:
            counts = np.moveaxis(term.counts, index + 1, 0).reshape(
                len(axis.middles) + axis.has_missing, -1
            )
            first, last, note = _ordinary_range(axis, counts.sum(1)[: axis.n_cells])
            if note:
                term = _cropped(term, index, first, last, note)
    return term


def is_far_from_zero(term: TermResult) -> bool:
    """Tell whether outliers have pulled the centre far away from the part that is in view."""
    if len(term.axes) > 1 or not isinstance(term.axes[0], CroppedAxis):
        return False
    low, high = np.nanmin(term.values), np.nanmax(term.values)
    return bool(max(low, -high) > high - low)


def _cropped(term: TermResult, index: int, first: int, last: int, note: str) -> TermResult:
    axis = term.axes[index]
    kept = {field.name: getattr(axis, field.name) for field in fields(Axis)}
    kept["points"] = axis.points[first : last + 1]
    kept["middles"] = None if axis.middles is None else axis.middles[first:last]
    missing = [-1] * axis.has_missing
    nodes, cells = (np.array([*range(first, stop), *missing]) for stop in (last + 1, last))
    return term.keeping(index, CroppedAxis(**kept, first=first, note=note), nodes, cells)


def _ordinary_range(axis: Axis, counts: Array) -> tuple[int, int, str]:
    """Return the first and last point in view, and a note on what lies beyond them."""
    assert axis.middles is not None
    is_time = axis.points.dtype.kind in "mM"
    numbers = axis.points.view(np.int64) if is_time else axis.points
    points, total = coordinates(numbers, numbers), counts.sum()
    few = max(_FEW * total, min(2, _FEW_ON_SMALL_DATA * total) * (counts.dtype.kind == "i"))
    # A bin also holds the rows at its upper edge, which are in view.
    below = np.append(0, np.cumsum(counts) - counts * axis.middles)
    above = total - np.append(0, np.cumsum(counts))
    starts, ends = np.flatnonzero(below <= few), np.flatnonzero(above <= few)
    room = _WIDER * (points[ends[0]] - points[starts[-1]])
    if room <= 0:
        return 0, len(counts), ""
    first = starts[-1] if points[starts[-1]] - points[0] > room else 0
    last = ends[0] if points[-1] - points[ends[0]] > room else len(counts)
    texts = axis.texts
    sides = [f"down to {texts[0]}"] * bool(first) + [f"up to {texts[-1]}"] * bool(
        last < len(counts)
    )
    share = (below[first] + above[last]) / total
    amount = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return first, last, f"not shown: {amount} of rows, {' and '.join(sides)}" if sides else ""


@dataclass(frozen=True)
class Height:
    """The value that curves are drawn around, per output, and the limits of the possible."""

    name: str
    bases: Sequence[float]
    floors: Sequence[float]
    ceiling: float = np.inf
    is_cut: bool = False
    is_ratio: bool = False

    def of(self, series: Series, effects: Array | float) -> Array:
        if self.is_ratio:
            return np.asarray(np.exp(np.clip(effects, -300, 300)))
        k = series.index[1]
        return np.asarray(np.clip(self.bases[k] + effects, self.floors[k], self.ceiling))

    def label(self, scale: str) -> str:
        cut = ", cut off at its limit" * self.is_cut
        return f"{self.name} + effect on {scale}{cut}" if self.name else f"Effect on {scale}"


def height_for(centre: str, terms: Sequence[TermResult], is_ratio: bool) -> Height:
    about = terms[0].about
    unbounded = [-np.inf] * len(about.outputs)
    if centre == "zero":
        return Height("", [0.0] * len(unbounded), unbounded, is_ratio=is_ratio)
    if not about.means:
        return Height("Median", about.medians, unbounded)
    ceiling = 1.0 if about.response in ("proba", "survival") else np.inf
    values = np.concatenate(
        [np.nan_to_num(term.values).reshape(-1, len(unbounded)) for term in terms]
    )

    def overshoot(bases: Sequence[float]) -> float:
        heights = values + bases
        return float(np.abs(heights - heights.clip(about.floors, ceiling)).max(initial=0))

    choices = {"Median": about.medians, "Mean": about.means}
    name = min(choices, key=lambda key: overshoot(choices[key]))
    return Height(name, choices[name], about.floors, ceiling, overshoot(choices[name]) > 0)
