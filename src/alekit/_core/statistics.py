"""The size of an effect (Okoli 2023), on the model's scale and in percentile points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.accumulate import FIRST_AXIS, at_cells, occupancy_or_base
from alekit._core.arrays import Array, ratio
from alekit._core.grid import Grid
from alekit._core.sample import Sample
from alekit._core.sums import Sums

STATISTICS = ("aled", "aler_min", "aler_max", "naled", "naler_min", "naler_max")
_SLACK = 1e-11


@dataclass(frozen=True)
class PercentileScale:
    """Maps an effect to how far it would move the outcome from its median, in percentile points."""

    median: float
    # Per side, the distances from the median, and the points that passing each of them gives.
    above: tuple[Array, Array]
    below: tuple[Array, Array]

    @classmethod
    def of(cls, outcome: Sample) -> "PercentileScale":
        median = outcome.median() if len(outcome.values) else 0.0
        weights = np.ones(len(outcome.values)) if outcome.weights is None else outcome.weights
        centred = outcome.values - median
        return cls(median, _side(centred, weights), _side(-centred[::-1], weights[::-1]))

    def __call__(self, effects: Array) -> Array:
        rises, falls = (
            points[limits.searchsorted(sign * effects)]
            for sign, (limits, points) in ((1, self.above), (-1, self.below))
        )
        result: Array = rises - falls
        return result


def _side(centred: Array, weights: Array) -> tuple[Array, Array]:
    start, first_positive = (np.searchsorted(centred, 0, side) for side in ("left", "right"))
    shares = np.cumsum(weights[start:])
    points = np.append(0.0, 50 * shares / shares[-1:])
    # An effect that equals an observed distance on paper must not depend on its last bit.
    limits = centred[start:] * (1 - _SLACK)
    # Up to and including the nearest distance that is not 0, an effect counts as none.
    nearest = centred[first_positive : first_positive + 1].sum()
    return np.maximum(limits, nearest * (1 + _SLACK)), points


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

    effects = np.concatenate([cells, sizes[..., 1:3].swapaxes(-1, -2)], FIRST_AXIS)
    points = np.empty_like(effects)
    for output, scale in enumerate(scales):
        points[..., output] = scale(effects[..., output])
    shares = ratio(counts, counts.sum(-1, keepdims=True))[..., None]
    sizes[..., 0] = (np.abs(cells) * shares).sum(FIRST_AXIS)
    sizes[..., 3] = (np.abs(points[:, :, :-2]) * shares).sum(FIRST_AXIS)
    sizes[..., 4:] = points[:, :, -2:].swapaxes(-1, -2)
    return sizes


def heterogeneity(grids: Sequence[Grid], sums: Sums) -> Array:
    """Return the pooled sd of local effects within steps, scaled to the feature's whole range."""
    axes = tuple(range(FIRST_AXIS, FIRST_AXIS + len(grids)))
    variance = ratio(sums.steps.spread.sum(axes), sums.steps.count.sum(axes)[..., None])
    result: Array = np.sqrt(variance) * math.prod(g.n_steps for g in grids if g.numeric)
    return result
