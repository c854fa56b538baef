"""Turn the grid settings and the data into features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alekit._core.arrays import Array
from alekit._core.edges import bins_for_pairs, quantile_edges, spread_edges
from alekit._core.grid import Grid, Places, coordinates
from alekit._core.links import Links
from alekit._core.neighbours import link_levels
from alekit._core.sample import Sample
from alekit._core.similarity import similarity_order
from alekit._data.binning import Binning
from alekit._data.feature import Feature, Variable
from alekit._data.likeness import Coarse, coarse_variables, level_distances, level_profiles
from alekit._data.places import with_exact_places
from alekit._data.source import Source, Summary
from alekit._support.threads import thread_map

_RUG_TICKS = 200
_ROWS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Features:
    """Makes each feature when it is first asked for."""

    binning: Binning
    source: Source
    n_threads: int = 1
    are_paired: bool = False
    _made: dict[str, Feature] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, binning: Binning, source: Source, n_threads: int) -> "Features":
        for position in binning.fractional_columns(source.at_hand.table):
            source = source.with_floats(position)
        return cls(binning, source, n_threads)

    @cached_property
    def for_pairs(self) -> "Features":
        return replace(self, are_paired=True)

    def named(self, names: Sequence[str]) -> list[Feature]:
        variables = [self.binning.variables[n] for n in dict.fromkeys(names) if n not in self._made]
        if self.source.in_memory:
            is_large = self.source.n_rows > _ROWS_WORTH_THREADS
            new = thread_map(self._located, variables, self.n_threads if is_large else 1)
        else:
            summaries = self.source.summarise(variables) if variables else ()
            new = [self._feature(*pair) for pair in zip(variables, summaries, strict=True)]
        new = [
            own for [own] in with_exact_places(self.source, {f: [f] for f in new}, None).values()
        ]
        unordered = [feature for feature in new if self.is_linked(feature)]
        for feature, [grid] in zip(unordered, self.linked_grids(unordered, None), strict=True):
            new[new.index(feature)] = replace(feature, grid=grid)
        self._made.update({feature.name: feature for feature in new})
        return [self._made[name] for name in names]

    def is_linked(self, feature: Feature) -> bool:
        """Tell whether the feature's levels are linked by likeness, and not in a chain."""
        is_unordered = self.binning.is_unordered(feature.name, feature.coding)
        return is_unordered and self.binning.level_order == "auto" and feature.grid.n_points > 1

    def linked_grids(self, features: Sequence[Feature], by: Feature | None) -> list[list[Grid]]:
        """Return, for each feature, its grid for all rows or for each cell of `by`."""
        if not features:
            return []
        # Two levels can be linked in one way only.
        others = self._coarse if any(f.grid.n_points > 2 for f in features) else []
        found = []
        for feature, (layout, groups) in zip(
            features, level_profiles(self.source, features, others, by), strict=True
        ):
            grid, shape = feature.grid, (feature.grid.n_points, feature.grid.has_missing)
            found.append(
                [
                    replace(grid, links=link_levels(profiles, layout, *shape))
                    if profiles.counts[: grid.n_points].any()
                    else grid
                    for profiles in groups
                ]
            )
        return found

    @cached_property
    def _coarse(self) -> list[Coarse]:
        return coarse_variables(self.binning, self.source)

    def _located(self, variable: Variable) -> Feature:
        """Make a feature, and find the rows' cells while the column is still in the cache."""
        [summary] = self.source.summarise([variable])
        feature = self._feature(variable, summary)
        if feature.grid.numeric:
            self.source.at_hand.positions(feature)
        return feature

    def _feature(self, variable: Variable, summary: Summary) -> Feature:
        binning, name, (coding, sample, _) = self.binning, variable.name, summary
        if binning.is_numeric(name, coding, sample):
            edges = binning.own_edges(name, coding, sample)
            if edges is None:
                count = binning.bin_count(name)
                if self.are_paired and binning.is_free(name):
                    count = bins_for_pairs(sample, count)
                edges = self.edges(sample, count)
            return self.on_points(variable, summary, edges, numeric=True)
        levels = binning.declared_order(name, coding, sample.distinct())
        feature = self.on_points(variable, summary, levels, numeric=False)
        by_similarity = binning.level_order == "similarity" and binning.is_unordered(name, coding)
        if by_similarity and len(levels) > 2:
            order = similarity_order(level_distances(binning, self.source.at_hand, feature))
            feature = self.on_points(variable, summary, levels[order], numeric=False)
        return feature

    def edges(self, sample: Sample, n_bins: int) -> Array:
        if self.binning.follows_r:
            return quantile_edges(sample, n_bins)
        return spread_edges(sample, n_bins, spikes=not self.are_paired)

    def on_points(
        self, variable: Variable, summary: Summary, points: Array, *, numeric: bool
    ) -> Feature:
        coding, sample, has_missing = summary
        has_missing &= len(points) > 0 and not self.binning.follows_r
        table = self.source.at_hand.table
        cells = variable.cells(table, coding, points) if len(points) else {}
        if numeric:
            grid = self.binned_grid(points, sample, has_missing)
            return Feature(
                variable, grid, coding, points, cells, rug_of(sample), sample.quantiles(4)[[1, 3]]
            )
        # A chain's sample is of the levels' positions in it.
        values, weights = sample.tallied()
        positions = Sample(np.arange(len(points)), weights[values.searchsorted(points)])
        grid = self.chained_grid(len(points), positions, has_missing)
        return Feature(variable, grid, coding, points, cells, points[:0])

    def binned_grid(self, edges: Array, sample: Sample, has_missing: bool) -> Grid:
        points, near = coordinates(edges, edges), None
        if has_missing:
            near = _nearest_quartiles(points, coordinates(sample.quantiles(4)[1:-1], edges))
        places = None if self.binning.follows_r else Places.of(sample, edges)
        return Grid(
            points,
            True,
            Links.of_bins(len(edges) - 1, near),
            has_missing,
            places,
            self.binning.follows_r,
        )

    def chained_grid(self, n_levels: int, positions: Sample, has_missing: bool) -> Grid:
        near = np.unique(positions.quantiles(4)[1:-1]) if has_missing else None
        links = Links.of_chain(n_levels, self.binning.both_steps, near)
        return Grid(
            np.arange(n_levels, dtype=float),
            False,
            links,
            has_missing,
            None,
            self.binning.follows_r,
        )


def rug_of(sample: Sample) -> Array:
    return quantile_edges(sample, _RUG_TICKS)


def _nearest_quartiles(points: Array, quartiles: Array) -> tuple[int, ...]:
    return tuple(np.unique(np.abs(points[:, None] - quartiles).argmin(0)).tolist())
