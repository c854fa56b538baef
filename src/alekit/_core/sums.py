"""Sums of local effects per link. Blocks of rows and partitions merge exactly."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, ratio
from alekit._core.grid import Grid
from alekit._core.links import LEFT_OUT

_CACHED_COUNTS = 2**16


@dataclass(frozen=True)
class Weighting:
    """How much each row of a block counts, in the data and in each bootstrap replicate."""

    weights: Array | None = None
    replicates: Array | None = None  # (rows, replicates): how often each row was drawn

    def take(self, rows: Array | slice) -> "Weighting":
        return Weighting(*(None if a is None else a[rows] for a in (self.weights, self.replicates)))


@dataclass(frozen=True)
class Moments:
    """Weight, mean and summed squared deviation. Replicate 0 is the data itself."""

    count: Array  # (replicates, *links)
    mean: Array  # (replicates, *links, outputs)
    spread: Array

    def merge(self, other: "Moments") -> "Moments":
        """Pool two sets of rows (Chan, Golub and LeVeque's update)."""
        count = self.count + other.count
        share = ratio(other.count, count)[..., None]
        gap = other.mean - self.mean
        spread = self.spread + other.spread + gap**2 * share * self.count[..., None]
        return Moments(count, self.mean + gap * share, spread)


@dataclass(frozen=True)
class Sums:
    """All that a curve or surface needs to know about the rows."""

    steps: Moments
    occupancy: Array  # (replicates, *cells)
    left_out: float

    def merge(self, other: "Sums") -> "Sums":
        return Sums(
            self.steps.merge(other.steps),
            self.occupancy + other.occupancy,
            self.left_out + other.left_out,
        )


def sum_term(
    grids: Sequence[Grid], positions: Sequence[Array], effects: Array, weighting: Weighting
) -> Sums:
    """Sum one block. `effects` is (combinations of the grids' moves, rows, outputs)."""
    shape = [grid.links.count for grid in grids]
    if all(grid.numeric and not grid.has_missing for grid in grids):
        # Each bin is one link.
        steps = moments(positions, shape, effects[0], weighting)
        return Sums(steps, steps.count, left_out(positions, weighting))

    def of_moves(moves: tuple[int, ...], values: Array) -> Moments:
        links = []
        for grid, at, move in zip(grids, positions, moves, strict=True):
            links.append(grid.links.measured[move].take(at))
            if (signs := grid.links.signs[move]).min() < 0:
                values = values * signs.take(at)[:, None]
        return moments(links, shape, values, weighting)

    combinations = itertools.product(*(range(len(grid.links.moves)) for grid in grids))
    if all(shape):
        steps = functools.reduce(Moments.merge, map(of_moves, combinations, effects))
    else:
        nowhere = [np.full_like(at, LEFT_OUT) for at in positions]
        steps = moments(nowhere, shape, effects.sum(0), weighting)
    occupancy = counts(positions, [grid.n_cells for grid in grids], weighting)
    return Sums(steps, occupancy, left_out(positions, weighting))


def sum_additive(grid: Grid, positions: Array, values: Array, weighting: Weighting) -> Sums:
    """Sum a feature that adds `values` (replicates or none, nodes, outputs) to all rows alike."""
    occupancy = counts([positions], [grid.n_cells], weighting)
    count = grid.links.rows_per_link(occupancy, 1).copy()
    count[1:] = 1  # a step is known even in a replicate that has no row for it
    spread = np.zeros((*count.shape, values.shape[-1]))
    mean = spread + grid.links.differences(values, -2)
    return Sums(Moments(count, mean, spread), occupancy, left_out([positions], weighting))


def counts(indices: Sequence[Array], shape: Sequence[int], weighting: Weighting) -> Array:
    if weighting.replicates is not None:
        return moments(indices, shape, np.empty((len(indices[0]), 0)), weighting).count
    size = math.prod(shape)
    found = np.bincount(_flat_index(indices, shape, size), weighting.weights, size + 1)
    return found[:size].astype(float).reshape(1, *shape)


def left_out(positions: Sequence[Array], weighting: Weighting) -> float:
    if all(at.min(initial=0) != LEFT_OUT for at in positions):
        return 0.0
    is_out = np.minimum.reduce(positions) == LEFT_OUT
    return float(is_out.sum() if weighting.weights is None else weighting.weights[is_out].sum())


def moments(
    indices: Sequence[Array], shape: Sequence[int], values: Array, weighting: Weighting
) -> Moments:
    """Return the moments of `values` at each index into `shape`, without rows that have none."""
    size, weights = math.prod(shape), weighting.weights
    cell = _flat_index(indices, shape, size)

    def total(column: Array) -> Array:
        return np.bincount(cell, column if weights is None else column * weights, size + 1)

    count = np.bincount(cell, weights, size + 1).astype(float)
    mean, spread = np.empty((2, size + 1, values.shape[1]))
    for output, column in enumerate(values.T):
        mean[:, output] = cell_means = ratio(total(column), count)
        deviation = cell_means.take(cell)
        deviation -= column
        spread[:, output] = total(np.square(deviation, out=deviation))

    found = Moments(count[None, :size], mean[None, :size], spread[None, :size])
    if weighting.replicates is not None:
        found = _with_replicates(found, cell, values - mean[cell], weighting)
    full = (len(found.count), *shape)
    with_outputs = (*full, values.shape[1])
    return Moments(
        found.count.reshape(full),
        found.mean.reshape(with_outputs),
        found.spread.reshape(with_outputs),
    )


def _flat_index(indices: Sequence[Array], shape: Sequence[int], overflow: int) -> Array:
    cell = indices[0].astype(np.intp)
    for index, length in zip(indices[1:], shape[1:], strict=True):
        cell *= length
        cell += index
    for index in indices:
        if index.min(initial=0) < 0:
            cell[index < 0] = overflow
    return cell


def _with_replicates(base: Moments, cell: Array, deviation: Array, weighting: Weighting) -> Moments:
    assert weighting.replicates is not None
    size, n_outputs = base.mean.shape[1:]
    powers = np.column_stack([np.ones(len(cell)), deviation, deviation**2])
    if weighting.weights is not None:
        powers *= weighting.weights[:, None]
    order = np.argsort(cell.astype(np.min_scalar_type(size)), kind="stable")
    bounds = np.searchsorted(cell[order], np.arange(size + 1))
    totals = np.zeros((size, powers.shape[1], weighting.replicates.shape[1]))
    most = max(_CACHED_COUNTS // totals.shape[2], 1)
    for index in np.flatnonzero(np.diff(bounds)):
        for start in range(bounds[index], bounds[index + 1], most):
            rows = order[start : min(start + most, bounds[index + 1])]
            totals[index] += powers[rows].T @ weighting.replicates.take(rows, 0).astype(float)

    count, first, second = np.split(totals.transpose(2, 0, 1), [1, 1 + n_outputs], axis=2)
    shift = ratio(first, count)
    return Moments(
        np.concatenate([base.count, count[..., 0]]),
        np.concatenate([base.mean, base.mean + shift]),
        np.concatenate([base.spread, np.maximum(second - first * shift, 0)]),
    )
