"""Partial dependence, as sums of the same kind as ALE's: every row measures every link."""

from collections.abc import Sequence

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import Grid
from alekit._core.links import LEFT_OUT, STAYS, Move
from alekit._core.sums import Moments, Sums, Weighting, counts, left_out, moments


def moves(grid: Grid) -> list[Move]:
    return [(point, None) for point in range(grid.n_points if grid.links.count else 0)]


def pins(grid: Grid, positions: Array) -> Array:
    points = np.arange(len(moves(grid)), dtype=np.int16)[:, None]
    return np.where(positions == LEFT_OUT, STAYS, points)


def sum_term(
    grids: Sequence[Grid], positions: Sequence[Array], effects: Array, weighting: Weighting
) -> Sums:
    """`effects` holds each row's own prediction minus that at each grid point."""
    [grid], [cells] = grids, positions
    links, (_, n_rows, n_outputs) = grid.links, effects.shape
    is_missing = (cells == grid.n_cells - 1) & grid.has_missing
    (start, near), (end, _) = (np.split(ends, [links.n_between_points]) for ends in links.ends)

    def of_rows(chosen: Array, steps: Array) -> tuple[Array, Array, Array]:
        side_by_side = steps.transpose(1, 0, 2).reshape(n_rows, -1)
        found = moments([np.where(chosen, 0, LEFT_OUT)], [1], side_by_side, weighting)
        shape = 1, len(steps), n_outputs
        count = found.count.repeat(len(steps), 1)
        return count, found.mean.reshape(shape), found.spread.reshape(shape)

    between = of_rows((cells != LEFT_OUT) & ~is_missing, effects[start] - effects[end])
    both = zip(between, of_rows(is_missing, effects[near]), strict=True)
    steps = Moments(*(np.concatenate(parts, 1) for parts in both))
    return Sums(steps, counts(positions, [grid.n_cells], weighting), left_out(positions, weighting))
