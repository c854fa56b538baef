"""One null draw: make a feature useless, refit, and take its statistics."""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import estimate, statistics_of
from alekit._core.grid import Grid, bin_positions, quantile_edges
from alekit._core.sample import Sample
from alekit._core.sums import Weighting, sum_additive
from alekit._data.binning import numeric_feature
from alekit._data.column import Coding
from alekit._data.containers import as_table
from alekit._data.feature import Feature, Variable
from alekit._data.table import Pick, Table
from alekit._inference.projection import Projection
from alekit._inference.refits import Refitter, stream
from alekit._inference.samplers import Sampler
from alekit._models.adapter import NOISE_COLUMN
from alekit._results.distribution import FittedDistribution

# A key of the null distribution, and the number of the draw.
Draw = tuple[str, int]


def _refitted(
    refitter: Refitter, table: Table, feature: Feature, rng: np.random.Generator
) -> Array:
    [found] = refitter.estimates(refitter.refit(table, rng), table, [(feature,)])
    return statistics_of(found.measures[0])


def _projected(refitter: Refitter, grid: Grid, positions: Array, values: Array) -> Array:
    rows, groups = refitter.rows, refitter.groups
    weighting = Weighting(rows.weights)
    if groups is not None:
        weighting = Weighting(rows.weights, rows.positions(groups.feature), len(groups.labels))
    sums = sum_additive(grid, positions, values, weighting)
    return statistics_of(estimate([grid], sums, refitter.scales).measures[0])


@dataclass(frozen=True)
class ConditionalDraws:
    refitter: Refitter
    seed: int
    features: dict[str, Feature]
    samplers: dict[str, Sampler]
    projections: dict[str, Projection | None]

    def __call__(self, draw: Draw) -> Array:
        name, number = draw
        rows, feature, rng = (
            self.refitter.rows,
            self.features[name],
            stream(self.seed, name, number),
        )
        donors = self.samplers[name].donors(len(rows), rng)
        if (fast := self.projections.get(name)) is not None:
            assert fast.own is not None and fast.at_points is not None
            if (values := fast.values(fast.own[donors], fast.at_points)) is not None:
                return _projected(
                    self.refitter, feature.grid, rows.positions(feature)[donors], values
                )
        drawn = rows.table.stack([{j: Pick(rows.table.cells(j), donors) for j in feature.cells}])
        return _refitted(self.refitter, as_table(drawn), feature, rng)


@dataclass(frozen=True)
class NoiseDraws:
    refitter: Refitter
    seed: int
    distribution: FittedDistribution
    bin_counts: dict[str, int]
    projection: Projection | None

    def __call__(self, draw: Draw) -> Array:
        key, number = draw
        rng = stream(self.seed, NOISE_COLUMN, number)
        noise = self.distribution.sample(len(self.refitter.rows), rng)
        if self.projection is not None:
            edges = quantile_edges(
                Sample.of(noise, self.refitter.rows.weights), self.bin_counts[key]
            )
            if (values := self.projection.values(noise[:, None], edges[:, None])) is not None:
                positions = bin_positions(noise, edges)
                return _projected(self.refitter, Grid(edges, numeric=True), positions, values)
        return self._with_column(noise, self.bin_counts[key], rng)

    def _with_column(self, noise: Array, n_bins: int, rng: np.random.Generator) -> Array:
        rows = self.refitter.rows
        last = len(rows.table.labels)
        table = rows.table.with_floats(last, noise, NOISE_COLUMN)
        sample, variable = table.column(last).sample(rows.weights), Variable(NOISE_COLUMN, (last,))
        feature = numeric_feature(table, variable, Coding(), sample, quantile_edges(sample, n_bins))
        return _refitted(self.refitter, table, feature, rng)

    def reaches_model(self, hint: Array, rounding: float) -> bool:
        """Tell whether a refit uses the column when it gives away much of the outcome."""
        rng = stream(self.seed, "reach", 0)
        hint = np.nan_to_num(hint - np.nanmean(hint)) / (np.nanstd(hint) or 1)
        telling = hint + rng.normal(scale=0.5, size=len(hint))
        # A large scale gets past a penalty on coefficients.
        return bool(self._with_column(telling * 1e3, 10, rng)[..., 0].max() > rounding)
