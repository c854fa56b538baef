"""The groups of `by=`: a feature's levels, or its quartiles."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pandas as pd

from alekit._core.grid import quantile_edges
from alekit._data.binning import Binning, numeric_feature
from alekit._data.feature import Feature
from alekit._data.labels import as_texts
from alekit._data.source import Source
from alekit._support.limits import MAX_GROUPS

_QUANTILE_GROUPS = 4


@dataclass(frozen=True)
class Groups:
    feature: Feature  # a row's position on this feature is its group
    labels: tuple[Any, ...]


def make_groups(binning: Binning, source: Source, name: str) -> Groups:
    [feature] = binning.features(source, [name])
    if feature.grid.numeric and name not in binning.own_bins:
        [(coding, sample)] = source.summarise([feature.variable])
        edges = quantile_edges(sample, _QUANTILE_GROUPS)
        feature = numeric_feature(source.at_hand.table, feature.variable, coding, sample, edges)
    if not 0 < feature.grid.n_cells <= MAX_GROUPS:
        raise ValueError(
            f"by={name!r} makes {feature.grid.n_cells:,} groups; it must make 1 to {MAX_GROUPS}. "
            "Choose another column, or merge its levels."
        )
    if not feature.grid.numeric:
        return Groups(feature, tuple(pd.Index(feature.labels, tupleize_cols=False).tolist()))
    bounds = pairwise(as_texts(feature.labels, feature.coding.timezone))
    labels = (f"{'(' if i else '['}{low}, {high}]" for i, (low, high) in enumerate(bounds))
    return Groups(feature, tuple(labels))
