"""A feature's grid, and how each row moves on it.

A grid has *points* (edges or levels), *steps* between neighbouring points, and *cells* that
hold rows (bins or levels). A row's *position* is its cell, or -1 if it is left out.
"""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, along
from alekit._core.sample import Sample

# A row can be pinned to the point below or above it, or keep its own value.
DOWN, UP, OWN = 0, 1, 2
Move = tuple[int, int]

# With few edges and many rows, one vectorised comparison per edge beats a binary search per row.
_FEW_EDGES, _MANY_ROWS = 128, 2_000


@dataclass(frozen=True)
class Grid:
    coordinates: Array
    numeric: bool
    both_steps: bool = False

    @property
    def n_points(self) -> int:
        return len(self.coordinates)

    @property
    def n_steps(self) -> int:
        return max(self.n_points - 1, 0)

    @property
    def n_cells(self) -> int:
        return self.n_steps if self.numeric else self.n_points

    @property
    def moves(self) -> tuple[Move, ...]:
        """The (from, to) moves whose change in prediction is a row's local effect."""
        if self.numeric:
            return ((DOWN, UP),)
        if not self.n_steps:
            return ()
        return ((DOWN, OWN), (OWN, UP)) if self.both_steps else ((DOWN, OWN),)

    def pins(self, positions: Array) -> tuple[Array, Array]:
        """Return the point below and the point above each row; -1 where it does not move."""
        above = positions + (positions >= 0)
        if self.numeric:
            return positions, above
        movable = (above < self.n_points) & self.both_steps
        return np.maximum(positions - 1, -1), np.where(movable, above, -1)

    def steps(self, positions: Array, move: Move) -> Array:
        """Return the step that `move` measures for each row, or -1."""
        if self.numeric:
            return positions
        if move[0] == DOWN:
            return self.pins(positions)[DOWN]
        return np.where(positions < self.n_steps, positions, -1)

    def step_counts(self, occupancy: Array, axis: int) -> Array:
        """Turn rows per cell into rows that each step uses."""
        if self.numeric:
            return occupancy
        upper = along(occupancy, axis, slice(1, None))
        return upper + along(occupancy, axis, slice(-1)) if self.both_steps else upper

    def at_cells(self, values: Array, axis: int) -> Array:
        """Turn values at points into values at bin midpoints or levels."""
        if not self.numeric:
            return values
        result: Array = (along(values, axis, slice(1, None)) + along(values, axis, slice(-1))) / 2
        return result


def coordinates(values: Array, edges: Array) -> Array:
    """Return values as floats. Integers count from the first edge, so large ones stay distinct."""
    if values.dtype.kind != "f":
        values = values.astype(np.int64) - edges[:1].astype(np.int64)
    return values.astype(float, copy=False)


def quantile_edges(sample: Sample, n_bins: int) -> Array:
    return Sample(sample.quantiles(n_bins)).distinct()


def occupied_edges(edges: Array, sample: Sample) -> Array:
    """Drop empty bins at either end, and merge an empty bin inside with the next."""
    below = sample.weight_below(edges, inclusive=True)
    below[0] = sample.weight_below(edges[0], inclusive=False)
    filled = np.flatnonzero(np.diff(below) > 0)
    return edges.take(np.concatenate([filled[:1], filled + 1]))


def bin_positions(values: Array, edges: Array) -> Array:
    """Return each value's bin (lower, upper]; the first edge joins the first bin."""
    if len(edges) <= _FEW_EDGES and len(values) > _MANY_ROWS:
        passed = np.zeros(len(values), np.int8)
        for edge in edges[1:-1]:
            passed += (values > edge).view(np.int8)
        positions = passed.astype(np.int16)
    else:
        positions = np.searchsorted(edges[1:-1], values).astype(np.int16)
    positions[(values < edges[0]) | (values > edges[-1])] = -1
    return positions
