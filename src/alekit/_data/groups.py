"""The groups of `by=`: a feature's levels or quartiles, and its missing value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.edges import quantile_edges, spread_edges
from alekit._core.sample import Sample
from alekit._data.containers import as_table
from alekit._data.feature import Feature, Variable
from alekit._data.features import Features, rug_of
from alekit._data.labels import as_texts, missing_label
from alekit._data.places import group_samples, with_exact_places
from alekit._data.rows import Rows, one_per_row
from alekit._data.source import LocalSource, merge_samples
from alekit._support.limits import MAX_GROUPS

_QUANTILE_GROUPS = 4


@dataclass(frozen=True)
class Groups:
    feature: Feature  # a row's cell on this feature is its group
    labels: tuple[Any, ...]


def make_groups(features: Features, name: str) -> Groups:
    [feature] = features.named([name])
    if feature.grid.numeric and name not in features.binning.own_bins:
        [summary] = features.source.summarise([feature.variable])
        edges = _quartiles(summary.sample, features.binning.follows_r)
        feature = features.on_points(feature.variable, summary, edges, numeric=True)
    if not 0 < feature.grid.n_cells <= MAX_GROUPS:
        raise ValueError(
            f"by={name!r} makes {feature.grid.n_cells:,} groups; it must make 1 to {MAX_GROUPS}. "
            "Choose another column, or merge its levels."
        )
    if feature.grid.numeric:
        distinct, places = np.unique(feature.labels, return_inverse=True)
        bounds = pairwise(np.array(as_texts(distinct, feature.coding.timezone))[places])
        labels = [f"{'(' if i else '['}{low}, {high}]" for i, (low, high) in enumerate(bounds)]
    else:
        labels = pd.Index(feature.labels, tupleize_cols=False).tolist()
    return Groups(feature, (*labels, *[missing_label(labels)] * feature.grid.has_missing))


def groups_of_values(features: Features, values: Any) -> tuple[Features, Groups]:
    """Return the groups of one value per row, and features whose rows know their group."""
    binning, rows = features.binning, features.source.at_hand
    if not features.source.in_memory:
        raise ValueError("With Dask, by must name a column of X.")
    array = one_per_row("by", values, rows.table)
    name = str(getattr(values, "name", None) or "group")
    name += " group" * (name in binning.variables)
    column = values.array if isinstance(values, pd.Series) else array
    alone = replace(rows, table=as_table(pd.DataFrame({name: column})))
    variables = {name: Variable(name, (0,))}
    own = replace(binning, variables=variables, inputs=variables, level_order="declared")
    groups = make_groups(Features(own, LocalSource(alone)), name)
    source = LocalSource(replace(rows, groups=alone.positions(groups.feature)))
    outside = replace(groups.feature, variable=Variable(name, ()))
    return replace(features, source=source), replace(groups, feature=outside)


def _quartiles(sample: Sample, follows_r: bool) -> Array:
    if follows_r:
        return quantile_edges(sample, _QUANTILE_GROUPS)
    edges = spread_edges(sample, _QUANTILE_GROUPS, tails=False, spikes=False)
    if len(edges) > 2 and sample.quantiles(_QUANTILE_GROUPS)[1] == edges[0]:
        # A tie at the minimum, such as 0 claims, is a group by itself.
        edges[1] = edges[0]
    return edges


def within_groups(
    maker: Features, features: Sequence[Feature], groups: Groups
) -> dict[Feature, list[Feature]]:
    """Return each feature as each group's rows see it: their places, links and rug."""
    source, by = maker.source, groups.feature
    task = partial(_shrunk_samples, features=features, by=by, shrink=source.shrink)
    samples = iter(source.reduce(task, partial(merge_samples, source.shrink)))
    found = {f: [_seen_by(maker, f, next(samples)) for _ in groups.labels] for f in features}
    found = with_exact_places(source, found, by)
    unordered = [feature for feature in features if maker.is_linked(feature)]
    for feature, grids in zip(
        unordered, maker.linked_grids(unordered, groups.feature), strict=True
    ):
        found[feature] = [replace(feature, grid=grid) for grid in grids]
    return found


def _shrunk_samples(
    rows: Rows, features: Sequence[Feature], by: Feature, shrink: Callable[[Sample], Sample]
) -> list[Sample]:
    return [shrink(sample) for feature in features for sample in group_samples(rows, feature, by)]


def _seen_by(maker: Features, feature: Feature, sample: Sample) -> Feature:
    grid = feature.grid
    if not len(sample.values):
        return replace(feature, rug=feature.rug[:0])
    if grid.numeric:
        own = maker.binned_grid(feature.points, sample, grid.has_missing)
        return replace(feature, grid=own, rug=rug_of(sample))
    return replace(feature, grid=maker.chained_grid(grid.n_points, sample, grid.has_missing))
