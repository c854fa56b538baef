"""How alike a feature's levels are in the other features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, spans
from alekit._core.edges import spread_edges
from alekit._core.links import LEFT_OUT
from alekit._core.neighbours import Profiles
from alekit._core.similarity import distances_in
from alekit._data.binning import Binning
from alekit._data.column import Coding
from alekit._data.feature import Feature, Variable, locate
from alekit._data.rows import Rows
from alekit._data.source import Source, merge_each
from alekit._support.limits import MAX_LEVELS

_COARSE_BINS, _COARSE_LEVELS = 20, 100
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Coarse:
    """A variable in a few cells: one for rare levels, its bins or levels, and one for gaps."""

    variable: Variable
    coding: Coding
    points: Array
    binned: bool
    in_order: bool

    @property
    def n_cells(self) -> int:
        return len(self.points) - self.binned + 2

    def cells(self, rows: Rows) -> Array:
        column = self.variable.read(rows.table)
        found = locate(column, self.coding, self.points, self.binned, self.n_cells - 2)
        return np.where(found == LEFT_OUT, 0, found + 1)


def coarse_variables(binning: Binning, source: Source) -> list[Coarse]:
    table, found = source.at_hand.table.take(slice(100)), []
    variables = [variable for variable in binning.inputs.values() if variable.is_readable(table)]
    for variable, (coding, sample, _) in zip(variables, source.summarise(variables), strict=True):
        in_order = not binning.has_no_order(variable.name, coding)
        binned = in_order and coding.levels is None and sample.n_distinct() > _COARSE_BINS
        points, counts = (
            (spread_edges(sample, _COARSE_BINS, spikes=False), None) if binned else sample.tallied()
        )
        if counts is not None and len(points) > _COARSE_LEVELS:
            # Levels that tie for the last place all go, so that their names cannot matter.
            points = points[counts > np.sort(counts)[-_COARSE_LEVELS - 1] * (1 + 1e-9)]
        found.append(Coarse(variable, coding, points, binned, in_order))
    return found


def level_profiles(
    source: Source, features: Sequence[Feature], others: Sequence[Coarse], by: Feature | None
) -> list[tuple[list[tuple[slice, bool]], list[Profiles]]]:
    """Return, per feature, where the other features are in the tables, and each group's tables."""
    starts = np.cumsum([0, *(other.n_cells for other in others)])
    task = partial(_profiles, features=features, others=others, starts=starts, by=by)
    layouts = (
        [
            (slice(start, start + other.n_cells), other.in_order)
            for other, start in zip(others, starts, strict=False)
            if other.variable != feature.variable and feature.grid.n_points > 2
        ]
        for feature in features
    )
    return list(zip(layouts, source.reduce(task, merge_each), strict=True))


def _profiles(
    rows: Rows,
    features: Sequence[Feature],
    others: Sequence[Coarse],
    starts: Array,
    by: Feature | None,
) -> list[list[Profiles]]:
    from scipy.sparse import csr_array

    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    groups, n_groups = (0, 1) if by is None else (rows.positions(by), by.grid.n_cells)
    coarse = np.array([other.cells(rows) for other in others], np.uint8).reshape(-1, len(rows))
    keys, tables = [], []
    for feature in features:
        cells, size = rows.positions(feature), n_groups * feature.grid.n_cells
        counted = (cells != LEFT_OUT) & (groups != LEFT_OUT) & (weights > 0)
        keys.append(np.where(counted, np.intp(feature.grid.n_cells) * groups + cells, size))
        tables.append(csr_array((size + 1, starts[-1])))

    for part in spans(len(rows) * bool(others), _CELLS_AT_ONCE // max(len(others), 1)):
        columns = (coarse[:, part].T + starts[:-1].astype(np.int32)).ravel()
        each_row = np.arange(part.stop - part.start + 1)
        entries = np.ones(len(columns)), columns, each_row * len(others)
        flags = csr_array(entries, (len(each_row) - 1, starts[-1]))
        for index, key in enumerate(keys):
            shape = flags.shape[0], tables[index].shape[0]
            tables[index] += (
                csr_array((weights[part], key[part], each_row), shape).T.tocsr() @ flags
            )

    found = []
    for key, table in zip(keys, tables, strict=True):
        counts, first_rows = (
            np.bincount(key, weights, table.shape[0]),
            np.full(table.shape[0], np.inf),
        )
        firsts = pd.Series(key).drop_duplicates()
        first_rows[firsts] = rows.partition * 2.0**32 + firsts.index
        parts = spans(len(counts) - 1, (len(counts) - 1) // n_groups)
        found.append([Profiles(counts[p], table[p], first_rows[p]) for p in parts])
    return found


def level_distances(binning: Binning, rows: Rows, feature: Feature) -> Array:
    """Return R's distances between all levels, for `level_order="similarity"`."""
    positions, n_levels = rows.positions(feature), feature.grid.n_points
    distances, has_level = np.zeros((n_levels, n_levels)), (positions >= 0) & (positions < n_levels)
    for other in binning.inputs.values():
        if other == feature.variable:
            continue
        column = other.read(rows.table)
        kept = has_level if column.absent is None else has_level & ~column.absent
        if rows.weights is not None:
            kept = kept & (rows.weights > 0)
        numeric = column.coding.levels is None and other.name not in binning.as_levels
        values = column.numbers[kept]
        if not numeric:
            values = np.unique(values, return_inverse=True)[1]
        if kept.any() and (numeric or values.max() < MAX_LEVELS):
            weights = None if rows.weights is None else rows.weights[kept]
            distances += distances_in(positions[kept], n_levels, values, numeric, weights)
    return distances
