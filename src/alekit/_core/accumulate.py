"""From mean local effects to centred curves and surfaces (Apley and Zhu 2020).

Arrays have the axes (replicates, groups, one per feature, outputs); counts lack the last.
"""

from collections.abc import Sequence

import numpy as np

from alekit._core.arrays import Array, ratio, running_sum, spans, weighted_mean
from alekit._core.grid import Grid
from alekit._core.sums import Sums

FIRST_AXIS = 2
_DISTANCES_AT_ONCE = 2**21


def accumulate(grids: Sequence[Grid], sums: Sums, main_effects: str = "ale") -> Array:
    """Return the effect at every grid point."""
    count, mean = sums.steps.count, sums.steps.mean
    if not count.any():
        return np.zeros((*count.shape[:2], *(grid.n_points for grid in grids), mean.shape[-1]))
    # A step that a replicate misses keeps the data's own mean, so it shifts nothing.
    steps = np.where(count[..., None] > 0, mean, mean[:1]) if len(mean) > 1 else mean.copy()
    occupancy = occupancy_or_base(sums.occupancy)
    if len(grids) == 1:
        return centre(grids, running_sum(steps, FIRST_AXIS), occupancy)
    if main_effects == "anova":
        return _without_margins(_double_sum(steps), count)
    _fill_empty(grids, steps, count[0, 0] > 0)
    return centre(grids, _without_first_order(grids, _double_sum(steps), occupancy), occupancy)


def occupancy_or_base(occupancy: Array) -> Array:
    """Give a replicate that drew none of a group's rows the data's own counts."""
    if len(occupancy) == 1:
        return occupancy
    axes = tuple(range(FIRST_AXIS, occupancy.ndim))
    return np.where(occupancy.any(axes, keepdims=True), occupancy, occupancy[:1])


def at_cells(grids: Sequence[Grid], values: Array) -> Array:
    for axis, grid in enumerate(grids, FIRST_AXIS):
        values = grid.at_cells(values, axis)
    return values


def centre(grids: Sequence[Grid], values: Array, occupancy: Array) -> Array:
    axes = tuple(range(FIRST_AXIS, occupancy.ndim))
    result: Array = values - weighted_mean(at_cells(grids, values), occupancy, axes)
    return result


def _double_sum(steps: Array) -> Array:
    return running_sum(running_sum(steps, 2), 3)


def _fill_empty(grids: Sequence[Grid], steps: Array, filled: Array) -> None:
    """Give each empty cell the mean of the nearest filled ones, in place."""
    if filled.all():
        return
    points = [grid.coordinates for grid in grids]
    across, up = ((p[1:] + p[:-1] - 2 * p[0]) / (2 * (p[-1] - p[0])) for p in points)
    (rows, columns), (empty_rows, empty_columns) = np.nonzero(filled), np.nonzero(~filled)
    known = steps[:, :, rows, columns]
    for part in spans(len(empty_rows), _DISTANCES_AT_ONCE // len(rows)):
        i, j = empty_rows[part], empty_columns[part]
        distance = (across[i, None] - across[rows]) ** 2 + (up[j, None] - up[columns]) ** 2
        nearest = distance <= distance.min(1, keepdims=True) * (1 + 1e-9)
        steps[:, :, i, j] = (nearest / nearest.sum(1, keepdims=True)) @ known


def _without_first_order(grids: Sequence[Grid], surface: Array, occupancy: Array) -> Array:
    result = surface
    for (axis, grid), (other_axis, other) in (
        ((2, grids[0]), (3, grids[1])),
        ((3, grids[1]), (2, grids[0])),
    ):
        rises = other.at_cells(np.diff(surface, axis=axis), other_axis)
        counts = grid.step_counts(occupancy, axis)
        # A step without rows (the other feature is missing there) weighs all cells alike.
        for fallback in (counts[:1], 1):
            counts = np.where(counts.any(other_axis, keepdims=True), counts, fallback)
        result = result - running_sum(weighted_mean(rises, counts, other_axis), axis)
    return result


def _without_margins(surface: Array, count: Array) -> Array:
    corners = np.pad(count, [(0, 0), (0, 0), (1, 0), (1, 0)])
    rows, columns, grand = (weighted_mean(surface, corners, axis) for axis in (3, 2, (2, 3)))
    result: Array = surface - rows - columns + grand
    return result


def reached_points(grid: Grid, occupancy: Array) -> Array:
    """Return, per group, the points that its rows reach. `occupancy` is (groups, cells)."""
    filled: Array = occupancy > 0
    if not grid.numeric:
        return filled
    rows_below = running_sum(filled, 1)
    started = np.pad(rows_below[:, 1:], [(0, 0), (0, 1)], "edge") > 0
    unfinished = np.pad(rows_below[:, :-1], [(0, 0), (1, 0)]) < rows_below[:, -1:]
    result: Array = started & unfinished
    return result


def gaps(grid: Grid, occupancy: Array) -> list[tuple[int, int, int]]:
    """Return (group, step, next occupied cell) for steps that lie between a group's rows."""
    found = []
    for group, counts in enumerate(occupancy):
        occupied = np.flatnonzero(counts)
        for step in np.flatnonzero(grid.step_counts(counts, 0) == 0):
            following = np.searchsorted(occupied, step, "right")
            if 0 < following < len(occupied):
                found.append((group, int(step), int(occupied[following])))
    return found


def interpolate(
    grid: Grid, curves: Array, positions: Array, values: Array | None, groups: Array | None
) -> Array:
    """Return each row's value on its group's curve (groups, points, outputs), 0 if left out."""
    level = curves
    if grid.numeric:
        slope = ratio(np.diff(curves, axis=1), np.diff(grid.coordinates)[:, None])
        level = curves[:, :-1]
    cell = positions.astype(np.intp)
    flat = cell if groups is None else cell + groups.astype(np.intp) * grid.n_cells
    result: Array = level.reshape(-1, curves.shape[-1]).take(flat, axis=0, mode="clip")
    if grid.numeric:
        offset = values - grid.coordinates.take(cell, mode="clip")
        result += slope.reshape(-1, curves.shape[-1]).take(flat, 0, mode="clip") * offset[:, None]
    result[positions < 0] = 0
    return result
