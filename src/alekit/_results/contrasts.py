"""Differences between two points of a curve, with intervals from the same replicates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.intervals import percentile_interval
from alekit._data.column import objects
from alekit._data.labels import as_texts
from alekit._results.about import About
from alekit._results.records import Axis, Result, TermResult
from alekit._results.tables import Columns, label_column
from alekit._support.checks import as_list, check_choice, unknown


@dataclass(frozen=True)
class Point:
    value: Any
    text: str
    nodes: Array  # one, or the two that it lies between
    shares: Array

    def on(self, curves: Array) -> Array:
        """Return the value here of curves (..., nodes, outputs)."""
        result: Array = self.shares @ curves[..., self.nodes, :]
        return result


@dataclass(frozen=True)
class Contrast:
    term: TermResult
    start: Point
    end: Point
    numbers: Array  # (estimate, low and high, groups, outputs); the ends are NaN without replicates


def check_scale(about: About, scale: str) -> bool:
    """Tell whether ratios are asked for, and raise if the effects have none."""
    check_choice("scale", scale, ("difference", "ratio"))
    if scale == "ratio" and (about.ratio_name is None or about.kind == "interactions"):
        raise ValueError(
            f"Ratios need curves on a log or logit scale, and these are on the {about.scale()}. "
            "Make the Explainer with response='raw' for odds, 'log' for rates and risks, or "
            "'risk' for a Cox model's hazards."
        )
    return scale == "ratio"


def find_contrasts(
    result: Result,
    features: Any = None,
    at: Mapping[Any, Any] | None = None,
    reference: Mapping[Any, Any] | None = None,
    scale: str = "difference",
) -> list[Contrast]:
    if result.about.kind == "interactions":
        raise ValueError("Contrasts are of curves. Take them from effects(), not interactions().")
    is_ratio = check_scale(result.about, scale)
    terms = result.terms if features is None else map(result.term, as_list(features))
    pairs, references = (
        {result.term(k).name: v for k, v in (d or {}).items()} for d in (at, reference)
    )
    return [
        contrast(term, start, end, is_ratio)
        for term in terms
        for start, end in point_pairs(term, pairs.get(term.name), references.get(term.name))
    ]


def contrast(term: TermResult, start: Point, end: Point, is_ratio: bool = False) -> Contrast:
    numbers = np.full((3, len(term.values), term.values.shape[-1]), np.nan)
    numbers[0] = end.on(term.values) - start.on(term.values)
    if term.replicates is not None and term.about.bootstrap is not None:
        replicates = end.on(term.replicates) - start.on(term.replicates)
        numbers[1:] = percentile_interval(replicates, term.about.bootstrap.confidence_level)
    return Contrast(term, start, end, np.exp(numbers) if is_ratio else numbers)


def point_pairs(
    term: TermResult, at: Any = None, reference: Any = None
) -> Iterator[tuple[Point, Point]]:
    [axis] = term.axes
    if at is not None:
        if isinstance(at, str) or np.shape(np.array(at, object)) != (2,):
            raise ValueError(f"at[{axis.name!r}] must be two values, from and to; got {at!r}.")
        yield point(axis, at[0]), point(axis, at[1])
    elif axis.kind == "bins" and reference is None:
        if len(axis.points) > 1:
            low, high = _quartiles(term)
            yield point(axis, low), point(axis, high)
    elif len(axis.points):
        nodes, commonest = _nodes(axis), int(term.at_cells(term.counts).sum(0).argmax())
        base = nodes[commonest] if reference is None else point(axis, reference)
        ends = [point(axis, value) for value in _quartiles(term)] if axis.kind == "bins" else nodes
        yield from ((base, end) for end in ends if end.value != base.value)


def _quartiles(term: TermResult) -> Array:
    [axis], points = term.axes, term.axes[0].points
    quartiles = axis.quartiles
    if quartiles is None:  # the result was saved without them
        below = np.cumsum(term.at_cells(term.counts).sum(0))
        quartiles = points[below.searchsorted(below[-1] * np.array([0.25, 0.75])) + 1]
    low, high = quartiles = quartiles.clip(points[0], points[-1])
    if low < high:
        return quartiles
    # Most rows have one value, so compare that with a typical one of the rest.
    above, below = points[points > low], points[points < low]
    rest = above if len(above) >= len(below) else below
    return np.sort(np.append(quartiles[:1], rest[len(rest) // 2]))


def _nodes(axis: Axis) -> list[Point]:
    missing = [axis.missing_text] * axis.has_missing
    values = pd.Index(axis.points, tupleize_cols=False).tolist() + missing
    pairs = enumerate(zip(values, axis.texts + missing, strict=True))
    return [Point(value, text, np.array([index]), np.ones(1)) for index, (value, text) in pairs]


def point(axis: Axis, value: Any) -> Point:
    """Return a level, or a place on the line between two grid points."""
    if axis.has_missing and isinstance(value, str) and value == axis.missing_text:
        return _nodes(axis)[-1]
    if axis.kind == "levels":
        for known, key in ((axis.points.tolist(), value), (axis.texts, str(value))):
            if key in known:
                return _nodes(axis)[known.index(key)]
        raise ValueError(unknown(axis.name, value, axis.texts, "level"))
    own = _like_points(axis, value)
    if not axis.points[0] <= own[0] <= axis.points[-1]:
        raise ValueError(
            f"{axis.name} = {value} lies outside the data, which run from {axis.texts[0]} to "
            f"{axis.texts[-1]}. Choose a value within them."
        )
    [weights] = line_weights(axis.points, own)
    nodes = np.flatnonzero(weights)
    return Point(pd.Index(own).tolist()[0], as_texts(own, axis.timezone)[0], nodes, weights[nodes])


def _like_points(axis: Axis, value: Any) -> Array:
    try:
        if axis.points.dtype.kind == "m":
            return np.array([pd.Timedelta(value).to_numpy()])
        if axis.points.dtype.kind != "M":
            return np.array([int(value) if isinstance(value, Integral) else float(value)])
        moment = pd.Timestamp(value)
        if axis.timezone and moment.tz is None and not isinstance(value, np.datetime64):
            moment = moment.tz_localize(axis.timezone)
        return np.array([moment.to_numpy()])
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{value!r} is no value of {axis.name}, such as {axis.texts[0]}."
        ) from error


def line_weights(points: Array, values: Array) -> Array:
    """Return (values, points), which turns a curve at the points into the curve at the values."""
    weights, rows = np.zeros((len(values), len(points))), np.arange(len(values))
    points, values = (a * 1 if a.dtype == bool else a for a in (points, values))
    if len(points) == 1:
        return weights + 1
    upper = points.searchsorted(values).clip(1, len(points) - 1)
    share = (values - points[upper - 1]) / (points[upper] - points[upper - 1])
    weights[rows, upper - 1], weights[rows, upper] = 1 - share, share
    return weights


def contrasts_table(about: About, contrasts: Sequence[Contrast]) -> Columns:
    shape = len(contrasts), len(about.groups) or 1, len(about.outputs)
    index, group, output = np.indices(shape).reshape(3, -1)
    arrays = {
        "term": objects([found.term.name for found in contrasts])[index],
        "output": label_column(about.outputs)[output],
        "group": label_column(about.groups or [None])[group],
    }
    ends = {"from": [c.start for c in contrasts], "to": [c.end for c in contrasts]}
    for name, points in ends.items():
        values = [own.value for own in points]
        if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
            arrays[name] = np.array(values)[index]
        else:
            # Only pandas has columns of mixed types.
            arrays[name] = objects(
                values if about.library == "pandas" else [p.text for p in points]
            )[index]
    numbers = np.reshape([found.numbers for found in contrasts], (shape[0], 3, *shape[1:]))
    for place, name in enumerate(("estimate", "low", "high")):
        arrays[name] = numbers[:, place].ravel()
    return Columns(arrays)
