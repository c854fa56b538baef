"""Where each group's rows lie on a feature's grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import Places
from alekit._core.sample import Sample
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._data.source import Source, merge_each


def members(cells: Array, n_cells: int) -> list[Array]:
    """Return the rows in each cell."""
    order = np.argsort(cells, kind="stable")
    return np.split(order, cells[order].searchsorted(np.arange(n_cells)))[1:]


def group_samples(rows: Rows, feature: Feature, by: Feature | None) -> list[Sample]:
    """Return, for each cell of `by`, the values of a number or the positions of levels."""
    grid, positions = feature.grid, rows.positions(feature)
    values = feature.variable.read(rows.table).numbers if grid.numeric else positions
    has_value = (positions >= 0) & (positions < grid.n_cells - grid.has_missing)
    groups = [np.arange(len(rows))] if by is None else members(rows.positions(by), by.grid.n_cells)
    return [
        Sample.of(values[kept], None if rows.weights is None else rows.weights[kept])
        for kept in (group[has_value[group]] for group in groups)
    ]


def with_exact_places(
    source: Source, seen: Mapping[Feature, list[Feature]], by: Feature | None
) -> dict[Feature, list[Feature]]:
    """Count the places again on all partitions, since they were made from a summary."""
    binned = {feature: own for feature, own in seen.items() if feature.grid.places is not None}
    if source.in_memory or not binned:
        return dict(seen)
    counted = source.reduce(partial(_places, seen=binned, by=by), merge_each)
    return dict(seen) | {
        feature: [
            replace(f, grid=replace(f.grid, places=p)) for f, p in zip(own, places, strict=True)
        ]
        for (feature, own), places in zip(binned.items(), counted, strict=True)
    }


def _places(
    rows: Rows, seen: Mapping[Feature, Sequence[Feature]], by: Feature | None
) -> list[list[Places]]:
    return [
        [
            Places.of(sample, feature.points, places.mean)
            for group, sample in zip(own, group_samples(rows, feature, by), strict=True)
            if (places := group.grid.places) is not None
        ]
        for feature, own in seen.items()
    ]
