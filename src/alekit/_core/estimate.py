"""One term's values and statistics, from its sums."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.accumulate import accumulate, reached_points
from alekit._core.arrays import Array
from alekit._core.grid import Grid
from alekit._core.statistics import STATISTICS, PercentileScale, effect_sizes, heterogeneity
from alekit._core.sums import Sums

MEASURES = (*STATISTICS, "heterogeneity")


@dataclass(frozen=True)
class Estimate:
    values: Array  # (replicates, groups, *points, outputs)
    measures: Array  # (replicates, groups, outputs, MEASURES)


def estimate(
    grids: Sequence[Grid],
    sums: Sums,
    scales: Sequence[PercentileScale],
    main_effects: str = "ale",
) -> Estimate:
    values = accumulate(grids, sums, main_effects)
    if values.shape[1] > 1:
        values[:, ~reached_points(grids[0], sums.occupancy[0])] = np.nan
    sizes = effect_sizes(grids, values, sums.occupancy, scales)
    return Estimate(values, np.concatenate([sizes, heterogeneity(grids, sums)[..., None]], -1))


def statistics_of(measures: Array) -> Array:
    """Return the measures that have p-values."""
    return measures[..., : len(STATISTICS)]
