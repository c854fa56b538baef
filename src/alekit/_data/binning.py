"""Turn the grid settings and the data into features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.grid import Grid, coordinates, occupied_edges, quantile_edges
from alekit._core.sample import Sample
from alekit._core.similarity import level_distances, similarity_order
from alekit._data.column import Coding
from alekit._data.feature import Feature, Variable
from alekit._data.source import Partition, Source
from alekit._data.table import Table
from alekit._support.checks import as_list, check_choice, check_count, listing, unknown
from alekit._support.limits import MAX_BINS, MAX_LEVELS

DEFAULT_BINS = 25
_RUG_TICKS = 200


@dataclass(frozen=True)
class Binning:
    """The checked grid settings."""

    variables: dict[str, Variable]
    inputs: dict[str, Variable]  # the variables that the model reads
    n_bins: int
    own_bins: dict[str, int | list[Any]]
    cat_limit: int
    as_levels: frozenset[str]
    similarity: bool
    own_orders: dict[str, list[Any]]
    model_orders: dict[str, list[Any]]
    both_steps: bool

    @classmethod
    def checked(
        cls,
        table: Table,
        *,
        n_bins: Any,
        cat_limit: Any,
        categorical: Any,
        level_order: Any,
        level_step: Any,
        model_orders: Mapping[int, Sequence[Any]],
        input_names: set[str] | None,
    ) -> "Binning":
        check_choice("level_step", level_step, ("upper", "both"))
        if not isinstance(level_order, Mapping):
            check_choice("level_order", level_order, ("declared", "similarity"))
        variables, as_levels = _variables(table, categorical)

        def per_feature(argument: str, setting: Any) -> dict[str, Any]:
            items = setting.items() if isinstance(setting, Mapping) else ()
            return {find_name(argument, key, table, variables): value for key, value in items}

        own_bins = {
            name: _checked_bins(name, bins) for name, bins in per_feature("n_bins", n_bins).items()
        }
        if clash := [n for n in as_levels if isinstance(own_bins.get(n), list)]:
            raise ValueError(f"{listing(clash)} has edges in n_bins but is categorical. Drop one.")
        common = DEFAULT_BINS if isinstance(n_bins, Mapping) else n_bins
        if not isinstance(common, Integral):
            raise TypeError(
                f"n_bins must be a count, or {{feature: count or list of edges}}; got {n_bins!r}."
            )
        read = set(table.names) if input_names is None else input_names
        return cls(
            variables,
            {n: v for n, v in variables.items() if any(table.names[j] in read for j in v.columns)},
            check_count("n_bins", common, 1, MAX_BINS),
            own_bins,
            check_count("cat_limit", cat_limit, 0, MAX_LEVELS),
            as_levels,
            not isinstance(level_order, Mapping) and level_order == "similarity",
            {name: as_list(v) for name, v in per_feature("level_order", level_order).items()},
            {table.names[j]: list(levels) for j, levels in model_orders.items()},
            level_step == "both",
        )

    def bin_count(self, name: str) -> int:
        bins = self.own_bins.get(name, self.n_bins)
        return bins if isinstance(bins, int) else len(bins) - 1

    def fractional_columns(self, table: Table) -> list[int]:
        """Return the integer columns that cannot hold the edges that the user gave them."""
        found = []
        for name, bins in self.own_bins.items():
            position = self.variables[name].columns[0]
            if isinstance(bins, list):
                column = table.column(position)
                if column.coding == Coding() and column.numbers.dtype.kind in "iu":
                    edges, room = _as_numbers(name, bins), np.iinfo(column.numbers.dtype)
                    if (edges % 1).any() or edges.min() < room.min or edges.max() > room.max:
                        found.append(position)
        return found

    def features(self, source: Source, names: Sequence[str]) -> list[Feature]:
        variables = [self.variables[name] for name in names]
        return [
            self._feature(source.at_hand, variable, *summary)
            for variable, summary in zip(variables, source.summarise(variables), strict=True)
        ]

    def is_numeric(self, name: str, coding: Coding, sample: Sample) -> bool:
        if isinstance(self.own_bins.get(name), list):
            return True
        if coding.levels is not None or name in self.as_levels or name in self.own_orders:
            return False
        return sample.n_distinct() >= max(self.cat_limit, 2)

    def _feature(
        self, rows: Partition, variable: Variable, coding: Coding, sample: Sample
    ) -> Feature:
        name = variable.name
        if self.is_numeric(name, coding, sample):
            bins = self.own_bins.get(name, self.n_bins)
            if isinstance(bins, int):
                edges = quantile_edges(sample, bins)
            else:
                edges = _own_edges(name, bins, coding, sample)
            return numeric_feature(rows.table, variable, coding, sample, edges)
        levels = self._declared_order(name, coding, sample.distinct())
        feature = level_feature(rows.table, variable, coding, levels, self.both_steps)
        is_unordered = (coding.levels is not None or name in self.as_levels) and not coding.ordered
        if self.similarity and is_unordered and len(levels) > 2:
            levels = levels[similarity_order(self._distances(rows, feature))]
            feature = level_feature(rows.table, variable, coding, levels, self.both_steps)
        return feature

    def _declared_order(self, name: str, coding: Coding, levels: Array) -> Array:
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"{name!r} has {len(levels):,} levels; the limit is {MAX_LEVELS:,}. If it is an "
                "identifier or free text, leave it out of `features`; else merge its rare levels."
            )
        order = self.own_orders.get(name, self.model_orders.get(name))
        if order is None:
            return levels
        place = {level: position for position, level in enumerate(order)}
        labels = coding.labels(levels)
        if name in self.own_orders and (lacking := [v for v in labels if v not in place]):
            raise ValueError(
                f"level_order for {name!r} lacks {listing(lacking)}. List every level that occurs."
            )
        return levels[np.argsort([place.get(v, len(order)) for v in labels], kind="stable")]

    def _distances(self, rows: Partition, feature: Feature) -> Array:
        positions, n_levels = rows.positions(feature), feature.grid.n_points
        distances = np.zeros((n_levels, n_levels))
        for other in self.inputs.values():
            if other == feature.variable:
                continue
            column = other.read(rows.table)
            kept = positions >= 0 if column.absent is None else (positions >= 0) & ~column.absent
            if rows.weights is not None:
                kept &= rows.weights > 0
            numeric = column.coding.levels is None and other.name not in self.as_levels
            values = column.numbers[kept]
            if not numeric:
                values = np.unique(values, return_inverse=True)[1]
            if kept.any() and (numeric or values.max() < MAX_LEVELS):
                weights = None if rows.weights is None else rows.weights[kept]
                distances += level_distances(positions[kept], n_levels, values, numeric, weights)
        return distances


def find_name(argument: str, key: Any, table: Table, variables: Mapping[str, Variable]) -> str:
    name = table.name_of(key)
    if name not in variables:
        raise ValueError(unknown(argument, key, list(variables), "feature"))
    return name


def numeric_feature(
    table: Table, variable: Variable, coding: Coding, sample: Sample, edges: Array
) -> Feature:
    grid = Grid(coordinates(edges, edges), numeric=True)
    rug = quantile_edges(sample, _RUG_TICKS)
    return Feature(variable, grid, coding, edges, variable.cells(table, coding, edges), rug)


def level_feature(
    table: Table, variable: Variable, coding: Coding, levels: Array, both_steps: bool = False
) -> Feature:
    grid = Grid(np.arange(len(levels), dtype=float), numeric=False, both_steps=both_steps)
    cells = variable.cells(table, coding, levels) if len(levels) else {}
    return Feature(variable, grid, coding, levels, cells, levels[:0])


def _variables(table: Table, categorical: Any) -> tuple[dict[str, Variable], frozenset[str]]:
    singles = []
    groups: dict[str, list[Any]] = {}
    entries = [categorical] if isinstance(categorical, Mapping) else as_list(categorical)
    for entry in entries if categorical is not None else []:
        if isinstance(entry, Mapping):
            groups |= {str(name): as_list(columns) for name, columns in entry.items()}
        else:
            singles.append(table.names[table.position("categorical", entry)])

    owners: dict[int, Variable] = {}
    for name, keys in groups.items():
        columns = tuple(table.position("categorical", key) for key in keys)
        if not columns or len({*columns} - owners.keys()) < len(columns):
            raise ValueError(f"categorical: {name!r} needs its own columns, each listed once.")
        if name in table.names and table.position("categorical", name) not in columns:
            raise ValueError(f"categorical: {name!r} is already a column. Choose another name.")
        owners |= dict.fromkeys(columns, Variable(name, columns, one_hot=True))
    variables = (owners.get(j) or Variable(name, (j,)) for j, name in enumerate(table.names))
    return {variable.name: variable for variable in variables}, frozenset([*singles, *groups])


def _checked_bins(name: str, bins: Any) -> int | list[Any]:
    if np.ndim(bins) == 0:
        return check_count(f"n_bins[{name!r}]", bins, 1, MAX_BINS)
    check_count(f"The number of edges in n_bins[{name!r}]", len(bins), 2, MAX_BINS + 1)
    return list(bins)


def _as_numbers(name: str, edges: list[Any]) -> Array:
    numbers = np.asarray(edges)
    if numbers.dtype.kind not in "fiu" or not np.isfinite(numbers).all():
        raise ValueError(f"n_bins[{name!r}] must hold finite numbers; got {listing(edges)}.")
    return numbers


def _own_edges(name: str, given: list[Any], coding: Coding, sample: Sample) -> Array:
    if coding.levels is not None:
        raise ValueError(f"n_bins gives edges for {name!r}, which holds levels. Remove them.")
    if coding.time_dtype is None:
        edges = _as_numbers(name, given).astype(sample.values.dtype)
    else:
        edges = _as_times(given, coding).astype(coding.time_dtype).view(np.int64)
    if (edges[1:] <= edges[:-1]).any():
        raise ValueError(f"The edges in n_bins[{name!r}] must increase; got {listing(given)}.")
    edges = occupied_edges(edges, sample)
    if not len(edges):
        raise ValueError(f"No row of {name!r} lies within its edges in n_bins. Widen them.")
    return edges


def _as_times(given: list[Any], coding: Coding) -> Array:
    assert coding.time_dtype is not None
    if coding.time_dtype.kind == "m":
        return np.asarray(pd.to_timedelta(given))
    times = pd.to_datetime(given)
    if times.tz is None:
        times = times.tz_localize(coding.timezone or "UTC")
    return np.asarray(times.tz_convert(None))
