"""Effects as columns of long tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, strongest_first
from alekit._core.intervals import simultaneous_band
from alekit._data.column import objects
from alekit._data.frames import make_frame
from alekit._results.records import Axis, Series, TermResult


@dataclass
class Columns:
    arrays: dict[str, Array]
    zones: dict[str, str] = field(default_factory=dict)

    def frame(self, library: str) -> Any:
        return make_frame(self.arrays, library, self.zones)


def label_column(labels: Sequence[Any]) -> Array:
    """Return labels in their own dtype if they share a plain one, else as objects."""
    column = objects(labels)
    is_plain = pd.api.types.infer_dtype(column, skipna=False) in ("integer", "floating", "boolean")
    return np.array(labels) if is_plain else column


def _joined(pieces: Iterable[dict[str, Array]]) -> dict[str, Array]:
    pieces = list(pieces)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


class _Coordinates:
    """Fills one pair of columns such as `x` and `level` for several axes.

    `x` holds times if all the axes with an x are times of one zone. Beside numbers, times are
    seconds (since 1970). `level` always has a time as text.
    """

    def __init__(self, axes: Iterable[Axis]) -> None:
        axes = [axis for axis in axes if axis.kind != "levels"]
        kinds = {(axis.points.dtype.kind, axis.timezone) for axis in axes}
        self.dtype, self.zone = np.dtype(float), None
        if len(kinds) == 1 and axes[0].points.dtype.kind in "mM":
            dtypes = (axis.points.dtype for axis in axes)
            self.dtype = np.result_type(f"{axes[0].points.dtype.kind}8[us]", *dtypes)
            self.zone = axes[0].timezone

    def of(self, axis: Axis) -> tuple[Array, Array]:
        """Return `x` and `level` for each point, and for any missing value."""
        x, level = self._of_points(axis)
        if not axis.has_missing:
            return x, level
        return np.append(x, np.full(1, None, self.dtype)), np.append(level, axis.missing_text)

    def _of_points(self, axis: Axis) -> tuple[Array, Array]:
        points, is_time = axis.points, axis.points.dtype.kind in "mM"
        has_text = axis.kind != "bins" or is_time
        texts = objects(axis.texts if has_text else [None] * len(points))
        if axis.kind == "levels":
            return np.full(len(points), None, self.dtype), texts
        if is_time and self.dtype.kind == "f":
            return (points - np.zeros(1, points.dtype)) / np.timedelta64(1, "s"), texts
        return points.astype(self.dtype), texts


def _keys(effect: TermResult, series: Series, n_rows: int) -> dict[str, Array]:
    keys = {
        "output": (effect.about.outputs, series.output),
        "group": (effect.about.groups, series.group),
    }
    return {
        name: label_column(labels)[np.full(n_rows, labels.index(label))]
        for name, (labels, label) in keys.items()
        if labels
    }


def _point_counts(effect: TermResult, series: Series) -> Array:
    """Put each bin's count on its upper edge."""
    return np.pad(series.counts, [(int(axis.kind == "bins"), 0) for axis in effect.axes])


def values_table(effects: Sequence[TermResult]) -> Columns:
    suffixes = ["", "2"][: len(effects[0].axes)]
    coordinates = [_Coordinates(e.axes[i] for e in effects) for i in range(len(suffixes))]

    def pieces(effect: TermResult) -> Iterable[dict[str, Array]]:
        indices = np.indices(effect.values.shape[1:-1]).reshape(len(suffixes), -1)
        grid = {}
        for suffix, axis, index, maker in zip(
            suffixes, effect.axes, indices, coordinates, strict=True
        ):
            x, level = maker.of(axis)
            grid[f"feature{suffix}"] = np.full(len(index), axis.name, object)
            grid[f"x{suffix}"], grid[f"level{suffix}"] = x[index], level[index]
        for series in effect.series():
            piece = {"feature": grid["feature"]} | _keys(effect, series, series.values.size) | grid
            piece |= {"ale": series.values.ravel(), "count": _point_counts(effect, series).ravel()}
            if series.interval is not None:
                piece |= {"low": series.interval[0].ravel(), "high": series.interval[1].ravel()}
            yield piece

    zones = {f"x{s}": c.zone for s, c in zip(suffixes, coordinates, strict=True) if c.zone}
    return Columns(_joined(piece for effect in effects for piece in pieces(effect)), zones)


def observed_table(effects: Sequence[TermResult]) -> Columns:
    """Each bin stands at its upper edge, as its count does in `values_table`."""
    values, means = values_table(effects), []
    for effect in effects:
        assert effect.observed is not None
        edge = [(0, 0), (0, 0), (int(effect.axes[0].kind == "bins"), 0), (0, 0)]
        means.append(np.pad(effect.observed, edge).transpose(0, 3, 1, 2).reshape(3, -1))
    observed, predicted, weights = np.hstack(means)
    arrays = {k: v for k, v in values.arrays.items() if k not in ("ale", "low", "high")}
    arrays |= {"observed": observed, "predicted": predicted, "weight": weights}
    return Columns({name: column[weights > 0] for name, column in arrays.items()}, values.zones)


def stacked(key: str, pieces: dict[str, Columns]) -> Columns:
    """Join tables, with each one's name in the column `key`, and NaN in columns that it lacks."""
    frames = {name: pd.DataFrame(piece.arrays) for name, piece in pieces.items()}
    joined = pd.concat(frames, names=[key]).reset_index(key)
    zones = next(iter(pieces.values())).zones
    return Columns({name: column.to_numpy() for name, column in joined.items()}, zones)


def statistics_table(effects: Sequence[TermResult]) -> Columns:
    first = effects[0]
    n_groups, n_outputs = first.statistics["aled"].shape
    term, group, output = np.indices((len(effects), n_groups, n_outputs)).reshape(3, -1)
    arrays = {
        "term": objects([effect.name for effect in effects])[term],
        "output": label_column(first.about.outputs)[output],
    }
    if first.about.groups:
        arrays["group"] = label_column(first.about.groups)[group]
    for name in first.statistics:
        arrays[name] = np.array([effect.statistics[name] for effect in effects]).ravel()
        if name == "heterogeneity":
            arrays["n_missing"] = np.array([effect.n_missing for effect in effects])[term, group]
    order = strongest_first(arrays["aled"])
    return Columns({name: column[order] for name, column in arrays.items()})


def band_sides(effect: TermResult, series: Series) -> Array:
    """Return -1, 0 or 1 for each node that is below, inside or above the 0.05 null band.

    Without one, it is the simultaneous bootstrap band that is below, across or above zero.
    """
    if series.bands is not None:
        limits = series.bands[0]
        low, high = (series.values, series.values) if series.interval is None else series.interval
    else:
        assert effect.replicates is not None and effect.about.bootstrap is not None
        curves = effect.replicates[:, series.index[0], :, series.index[1]]
        low, high = simultaneous_band(curves, effect.about.bootstrap.confidence_level)
        # The replicates of a flat curve are only rounding.
        limits = (0, 0) if np.nan_to_num(series.values).any() else (-np.inf, np.inf)
    sides: Array = (low > limits[1]).astype(int) - (high < limits[0])
    return sides


def regions_table(effects: Sequence[TermResult]) -> Columns:
    coordinates = _Coordinates(effect.axes[0] for effect in effects)

    def piece(effect: TermResult, series: Series) -> dict[str, Array]:
        points = np.flatnonzero(~np.isnan(series.values))
        sides = band_sides(effect, series)[points]
        # The missing value is a stretch of its own.
        runs = sides + 4 * (points == len(effect.axes[0].points))
        starts = np.flatnonzero(np.diff(runs, prepend=2))
        first, last = points[starts], points[np.flatnonzero(np.diff(runs, append=2))]
        x, level = coordinates.of(effect.axes[0])
        rows_below = np.cumsum([0, *_point_counts(effect, series)])
        return {
            "feature": np.full(len(starts), effect.name, object),
            **_keys(effect, series, len(starts)),
            "region": objects(["below", "inside", "above"])[sides[starts] + 1],
            "x_start": x[first],
            "x_end": x[last],
            "level_start": level[first],
            "level_end": level[last],
            "count": rows_below[last + 1] - rows_below[first],
        }

    zones = dict.fromkeys(("x_start", "x_end"), coordinates.zone) if coordinates.zone else {}
    return Columns(_joined(piece(e, series) for e in effects for series in e.series()), zones)
