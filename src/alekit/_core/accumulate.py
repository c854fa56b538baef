"""From steps to centred curves and surfaces (Apley and Zhu 2020).

Arrays have the axes (replicates, one per feature, outputs); counts lack the last.
"""

from collections.abc import Sequence

import numpy as np

from alekit._core.arrays import Array, spans, weighted_mean
from alekit._core.grid import Grid

_VALUES_AT_ONCE = 2**21
_NEAR, _TIE = 7, 1 + 1e-9


def accumulate(
    grids: Sequence[Grid], steps: Array, count: Array, occupancy: Array, main_effects: str
) -> Array:
    """Return the effect at every node. `count` rows measured the steps, which may be changed."""
    if len(grids) == 1:
        return _centred(grids, grids[0].accumulate(steps, 1), occupancy)
    is_chains = all(grid.is_chain for grid in grids)
    if is_chains and main_effects == "ale":
        first, second = (grid.links.n_between_points for grid in grids)
        _fill_empty(grids, steps[:, :first, :second], count[0, :first, :second] > 0)
    surface = grids[1].accumulate(grids[0].accumulate(steps, 1), 2)
    if main_effects == "ale":
        return _centred(grids, _without_first_order(grids, surface, occupancy), occupancy)
    # R puts each cell's rows on its upper corner. Other links have no upper end.
    if is_chains and not any(grid.has_missing for grid in grids):
        return _without_margins(surface, np.pad(count, [(0, 0), (1, 0), (1, 0)]))
    return _without_margins(
        surface, np.pad(occupancy, [(0, 0), *((int(grid.numeric), 0) for grid in grids)])
    )


def at_cells(grids: Sequence[Grid], values: Array) -> Array:
    for axis, grid in enumerate(grids, 1):
        values = grid.at_cells(values, axis)
    return values


def _centred(grids: Sequence[Grid], values: Array, occupancy: Array) -> Array:
    axes = tuple(range(1, occupancy.ndim))
    result: Array = values - weighted_mean(at_cells(grids, values), occupancy, axes)
    return result


def _fill_empty(grids: Sequence[Grid], steps: Array, filled: Array) -> None:
    """Give each empty cell a step from the filled ones around it, in place."""
    if filled.all() or not filled.any():
        return
    across, up = map(_scaled_midpoints, grids)
    (rows, columns), (empty_rows, empty_columns) = np.nonzero(filled), np.nonzero(~filled)
    known = steps[:, rows, columns]
    borrow = _mean_of_nearest if grids[0].follows_r else _median_of_near
    per_cell = max(len(rows), 2 * _NEAR * known[:, 0].size)
    for part in spans(len(empty_rows), _VALUES_AT_ONCE // per_cell):
        i, j = empty_rows[part], empty_columns[part]
        distances = (across[i, None] - across[rows]) ** 2 + (up[j, None] - up[columns]) ** 2
        steps[:, i, j] = borrow(distances, known)


def _mean_of_nearest(distances: Array, known: Array) -> Array:
    nearest = distances <= distances.min(1, keepdims=True) * _TIE
    result: Array = (nearest / nearest.sum(1, keepdims=True)) @ known
    return result


def _median_of_near(distances: Array, known: Array) -> Array:
    """Unlike R's nearest cell, this follows a smooth model but does not copy a tree's lone jump."""
    last = min(_NEAR, distances.shape[1]) - 1
    # Twice as many candidates leave room for those that tie with the last.
    order = np.argpartition(distances, min(2 * _NEAR, distances.shape[1]) - 1)[:, : 2 * _NEAR]
    theirs = np.take_along_axis(distances, order, 1)
    is_near = theirs <= np.sort(theirs)[:, last, None] * _TIE
    ascending = np.sort(np.where(is_near[..., None], known[:, order], np.inf), axis=2)
    cells, count = np.arange(len(order)), is_near.sum(1)
    result: Array = (ascending[:, cells, (count - 1) // 2] + ascending[:, cells, count // 2]) / 2
    return result


def _scaled_midpoints(grid: Grid) -> Array:
    # R scales by the whole range. With an outlier, all other bins would then seem to coincide.
    points, outer = grid.coordinates, 0 if grid.follows_r else (grid.n_points + 2) // 7
    start, length = points[outer], points[-1 - outer] - points[outer]
    result: Array = (points[1:] + points[:-1] - 2 * start) / (2 * length)
    return result


def _without_first_order(grids: Sequence[Grid], surface: Array, occupancy: Array) -> Array:
    result = surface
    for (axis, grid), (other_axis, other) in (
        ((1, grids[0]), (2, grids[1])),
        ((2, grids[1]), (1, grids[0])),
    ):
        rises = other.at_cells(grid.links.differences(surface, axis), other_axis)
        counts = grid.links.rows_per_link(occupancy, axis)
        # A step without rows (the other feature is left out there) weighs all cells alike.
        for fallback in (counts[:1], 1):
            counts = np.where(counts.any(other_axis, keepdims=True), counts, fallback)
        result = result - grid.accumulate(weighted_mean(rises, counts, other_axis), axis)
    return result


def _without_margins(surface: Array, counts: Array) -> Array:
    rows, columns, grand = (weighted_mean(surface, counts, axis) for axis in (2, 1, (1, 2)))
    result: Array = surface - rows - columns + grand
    return result
