"""Sums of local effects per step. Blocks of rows and partitions merge exactly."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, ratio
from alekit._core.grid import Grid

_CACHED_COUNTS = 2**16


@dataclass(frozen=True)
class Weighting:
    """How much each row of a block counts, in which group, and in each bootstrap replicate."""

    weights: Array | None = None
    groups: Array | None = None
    n_groups: int = 1
    replicates: Array | None = None  # (rows, replicates): how often each row was drawn


@dataclass(frozen=True)
class Moments:
    """Weight, mean and summed squared deviation. Replicate 0 is the data itself."""

    count: Array  # (replicates, groups, *steps)
    mean: Array  # (replicates, groups, *steps, outputs)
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
    occupancy: Array  # (replicates, groups, *cells)
    left_out: Array  # (groups,)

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
    shape = [grid.n_steps for grid in grids]
    parts = [
        moments(
            [grid.steps(at, move) for grid, at, move in zip(grids, positions, moves, strict=True)],
            shape,
            values,
            weighting,
        )
        for moves, values in zip(itertools.product(*(g.moves for g in grids)), effects, strict=True)
    ] or [moments([np.full_like(at, -1) for at in positions], shape, effects.sum(0), weighting)]
    steps = parts[0]
    for part in parts[1:]:
        steps = steps.merge(part)

    occupancy = steps.count
    if not all(grid.numeric for grid in grids):
        occupancy = counts(positions, [grid.n_cells for grid in grids], weighting)
    return Sums(steps, occupancy, left_out(positions, weighting))


def sum_additive(grid: Grid, positions: Array, values: Array, weighting: Weighting) -> Sums:
    """Sum a feature that adds `values` (points, outputs) to every row's prediction alike."""
    occupancy = counts([positions], [grid.n_cells], weighting)
    count = grid.step_counts(occupancy, 2)
    spread = np.zeros((*count.shape, values.shape[1]))
    steps = Moments(count, spread + (values[1:] - values[:-1]), spread)
    return Sums(steps, occupancy, left_out([positions], weighting))


def counts(indices: Sequence[Array], shape: Sequence[int], weighting: Weighting) -> Array:
    return moments(indices, shape, np.empty((len(indices[0]), 0)), weighting).count


def left_out(positions: Sequence[Array], weighting: Weighting) -> Array:
    if all(at.min() >= 0 for at in positions):
        return np.zeros(weighting.n_groups)
    is_kept = np.minimum.reduce(positions) >= 0
    return counts([-is_kept.astype(int)], [1], weighting)[0, :, 0]


def moments(
    indices: Sequence[Array], shape: Sequence[int], values: Array, weighting: Weighting
) -> Moments:
    """Return the moments of `values` in each cell of `shape`, without rows whose index is -1."""
    size = weighting.n_groups * math.prod(shape)
    if weighting.groups is None:
        cell = _flat_index(indices, shape, size)
    else:
        cell = _flat_index([weighting.groups, *indices], [weighting.n_groups, *shape], size)
    weights = weighting.weights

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
    full = (len(found.count), weighting.n_groups, *shape)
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
        if index.min() < 0:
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
