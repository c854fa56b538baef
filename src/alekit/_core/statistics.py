"""The size of an effect (Okoli 2023), on the model's scale and in percentile points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.accumulate import FIRST_AXIS, at_cells, occupancy_or_base
from alekit._core.arrays import Array, ratio, weighted_mean
from alekit._core.grid import Grid
from alekit._core.sample import Sample
from alekit._core.sums import Sums

STATISTICS = ("aled", "aler_min", "aler_max", "naled", "naler_min", "naler_max")


@dataclass(frozen=True)
class PercentileScale:
    """Maps an effect to how far it would move the outcome from its median, in percentile points."""

    median: float
    above: Sample
    below: Sample  # distances below the median, so positive

    @classmethod
    def of(cls, outcome: Sample) -> "PercentileScale":
        median = outcome.median() if len(outcome.values) else 0.0
        centred = outcome.values - median

        def side(rows: Array, sign: int) -> Sample:
            weights = None if outcome.weights is None else outcome.weights[rows][::sign]
            return Sample(sign * centred[rows][::sign], weights)

        return cls(median, side(centred >= 0, 1), side(centred <= 0, -1))

    def __call__(self, effects: Array) -> Array:
        result: Array = _points(self.above, effects) - _points(self.below, -effects)
        return result


def _points(side: Sample, distances: Array) -> Array:
    nearest = np.searchsorted(side.values, 0, "right")
    dead_zone = side.values[nearest] if nearest < len(side.values) else 0
    # An effect that equals an observed distance on paper must not depend on its last bit.
    slack = 1e-11 * np.abs(distances)
    reached = side.weight_below(distances + slack, inclusive=True)
    return np.where(distances - slack > dead_zone, reached * (50 / (side.total or 1)), 0.0)


def effect_sizes(
    grids: Sequence[Grid], values: Array, occupancy: Array, scales: Sequence[PercentileScale]
) -> Array:
    """Return the STATISTICS as (replicates, groups, outputs, 6). NaN points are passed over."""
    lead, n_outputs = values.shape[:FIRST_AXIS], values.shape[-1]
    sizes = np.zeros((*lead, n_outputs, len(STATISTICS)))
    if not occupancy.any():
        return sizes
    counts = occupancy_or_base(occupancy).reshape(*lead, -1)
    cells = at_cells(grids, values).reshape(*lead, -1, n_outputs)
    cells = np.where(counts[..., None] > 0, cells, np.nan)
    extent = values if len(grids) == 1 else cells
    sizes[..., 1] = np.fmin.reduce(extent, FIRST_AXIS)
    sizes[..., 2] = np.fmax.reduce(extent, FIRST_AXIS)
    sizes[np.isnan(sizes)] = 0
    cells[counts == 0] = 0

    points = np.empty_like(cells)
    for output, scale in enumerate(scales):
        points[..., output] = scale(cells[..., output])
        sizes[..., output, 4:] = scale(sizes[..., output, 1:3])
    sizes[..., 0] = weighted_mean(np.abs(cells), counts, FIRST_AXIS)[:, :, 0]
    sizes[..., 3] = weighted_mean(np.abs(points), counts, FIRST_AXIS)[:, :, 0]
    return sizes


def heterogeneity(grids: Sequence[Grid], sums: Sums) -> Array:
    """Return the pooled sd of local effects within steps, scaled to the feature's whole range."""
    axes = tuple(range(FIRST_AXIS, FIRST_AXIS + len(grids)))
    variance = ratio(sums.steps.spread.sum(axes), sums.steps.count.sum(axes)[..., None])
    result: Array = np.sqrt(variance) * math.prod(g.n_steps for g in grids if g.numeric)
    return result
