"""One term's values and statistics (Okoli 2023), from its sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alekit._core.accumulate import accumulate
from alekit._core.arrays import Array, ratio
from alekit._core.grid import Grid
from alekit._core.percentiles import PercentileScale
from alekit._core.sums import Moments, Sums

SIZES = ("aled", "aler_min", "aler_max", "naled", "naler_min", "naler_max")
STATISTICS = (*SIZES, "heterogeneity")
# A step has a direction if it is this many standard deviations of its local effects.
_CLEAR_STEP = 1 / np.pi


class Numbers(NamedTuple):
    """What is estimated of a term. Both arrays may have further axes in front."""

    values: Array  # (*nodes, outputs)
    statistics: Array  # (outputs, STATISTICS)

    @property
    def sizes(self) -> Array:
        return self.statistics[..., : len(SIZES)]


def estimate(
    grids: Sequence[Grid], sums: Sums, scales: Sequence[PercentileScale], main_effects: str = "ale"
) -> Numbers:
    """Return the numbers of the data and then of each replicate, along the first axis."""
    count, occupancy, n_outputs = sums.steps.count, sums.occupancy, len(scales)
    if not count.any():
        statistics = np.zeros((len(count), n_outputs, len(STATISTICS)))
        return Numbers(np.zeros((len(count), *(g.n_nodes for g in grids), n_outputs)), statistics)

    steps = np.concatenate([sums.steps.mean, _deviations(sums.steps)], -1)
    if len(count) > 1:
        # What a replicate misses keeps the data's own step or counts, so it shifts nothing.
        steps = np.where(count[..., None] > 0, steps, steps[:1])
        axes = tuple(range(1, occupancy.ndim))
        occupancy = np.where(occupancy.any(axes, keepdims=True), occupancy, occupancy[:1])
    both = accumulate(grids, steps, count, occupancy, main_effects)
    values = both[..., :n_outputs]

    at_rows, counts = both, occupancy
    for axis, grid in enumerate(grids, 1):
        at_rows, counts = grid.at_places(at_rows, counts, axis)
    at_rows, counts = at_rows.reshape(len(count), -1, 2 * n_outputs), counts.reshape(len(count), -1)
    if len(grids) == 1:
        extent = values[:, grids[0].reached_nodes(occupancy[0])]
    else:
        extent = np.where(counts[..., None] > 0, at_rows[..., :n_outputs], np.nan)
    shares = ratio(counts, counts.sum(1, keepdims=True))[:, None]
    effects = np.empty((len(count), counts.shape[1] + 2, n_outputs))
    effects[:, :-2] = at_rows[..., :n_outputs]
    effects[:, -2], effects[:, -1] = np.fmin.reduce(extent, 1), np.fmax.reduce(extent, 1)
    found, means = np.empty((len(count), n_outputs, len(STATISTICS))), shares @ np.abs(at_rows)
    found[..., 0], found[..., 6] = means[:, 0, :n_outputs], means[:, 0, n_outputs:]
    found[..., 1:3] = effects[:, -2:].swapaxes(1, 2)
    for output, scale in enumerate(scales):
        effects[..., output] = scale(effects[..., output])
    found[..., 3] = (shares @ np.abs(effects[:, :-2]))[:, 0]
    found[..., 4:6] = effects[:, -2:].swapaxes(1, 2)
    return Numbers(values, found)


def _deviations(steps: Moments) -> Array:
    """Return the steps whose ALED is the heterogeneity: the local effects' standard deviations.

    Rows that react more strongly turn where the mean curve turns, so a deviation takes its step's
    direction. Where that is unclear it takes the overall one, and deviations add up.
    """
    if not steps.spread.any():
        return steps.spread
    deviations, mean = np.sqrt(ratio(steps.spread, steps.count[..., None])), steps.mean[:1]
    axes = tuple(range(mean.ndim - 1))
    falls = mean.sum(axes) < -1e-6 * np.abs(mean).sum(axes)
    is_down = np.where(np.abs(mean) > _CLEAR_STEP * deviations[:1], mean < 0, falls)
    return np.where(is_down, -deviations, deviations)
