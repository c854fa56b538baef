"""The settings that decide each feature's grid, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.edges import occupied_edges
from alekit._core.sample import Sample
from alekit._data.column import Coding
from alekit._data.feature import Variable
from alekit._data.table import Table
from alekit._support.checks import as_list, check_choice, check_count, listing, unknown
from alekit._support.limits import MAX_BINS, MAX_LEVELS

DEFAULT_BINS = 25
CONVENTIONS = ("rows", "r")
LEVEL_ORDERS = ("auto", "declared", "similarity")


@dataclass(frozen=True)
class Binning:
    """The checked grid settings."""

    variables: dict[str, Variable]
    inputs: dict[str, Variable]  # the variables that the model reads
    n_bins: int | None
    own_bins: dict[str, int | list[Any]]
    cat_limit: int
    as_levels: frozenset[str]
    level_order: str
    own_orders: dict[str, list[Any]]
    model_orders: dict[str, list[Any]]
    both_steps: bool
    follows_r: bool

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
        convention: Any,
        model_orders: Mapping[int, Sequence[Any]],
        model_levels: Sequence[int],
        input_names: set[str] | None,
    ) -> "Binning":
        check_choice("level_step", level_step, ("upper", "both"))
        check_choice("convention", convention, CONVENTIONS)
        order = "auto" if isinstance(level_order, Mapping) else level_order
        check_choice("level_order", order, LEVEL_ORDERS)
        variables, as_levels = _variables(table, categorical)

        def per_feature(argument: str, setting: Any) -> dict[str, Any]:
            items = setting.items() if isinstance(setting, Mapping) else ()
            return {find_name(argument, key, table, variables): value for key, value in items}

        own_bins = {
            name: _checked_bins(name, bins) for name, bins in per_feature("n_bins", n_bins).items()
        }
        if clash := [n for n in as_levels if isinstance(own_bins.get(n), list)]:
            raise ValueError(f"{listing(clash)} has edges in n_bins but is categorical. Drop one.")
        if convention != "r":
            as_levels |= {name for name in _codes(table, model_levels) if name not in own_bins}
        common = None if isinstance(n_bins, Mapping) else n_bins
        if not isinstance(common, Integral | None):
            raise TypeError(
                f"n_bins must be a count, or {{feature: count or list of edges}}; got {n_bins!r}."
            )
        read = set(table.names) if input_names is None else input_names
        return cls(
            variables,
            {n: v for n, v in variables.items() if any(table.names[j] in read for j in v.columns)},
            None if common is None else check_count("n_bins", common, 1, MAX_BINS),
            own_bins,
            check_count("cat_limit", cat_limit, 0, MAX_LEVELS),
            as_levels,
            "declared" if (order, convention) == ("auto", "r") else order,
            {name: as_list(v) for name, v in per_feature("level_order", level_order).items()},
            {table.names[j]: list(levels) for j, levels in model_orders.items()},
            level_step == "both",
            convention == "r",
        )

    def bin_count(self, name: str) -> int:
        bins = self.own_bins.get(name, self.n_bins or DEFAULT_BINS)
        return bins if isinstance(bins, int) else len(bins) - 1

    def is_free(self, name: str) -> bool:
        """Tell whether alekit may choose the number of bins."""
        return self.n_bins is None and name not in self.own_bins and not self.follows_r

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

    def is_numeric(self, name: str, coding: Coding, sample: Sample) -> bool:
        if isinstance(self.own_bins.get(name), list):
            return True
        if coding.levels is not None or name in self.as_levels or name in self.own_orders:
            return False
        return sample.n_distinct() >= max(self.cat_limit, 2)

    def has_no_order(self, name: str, coding: Coding) -> bool:
        is_flag = all(isinstance(level, bool) for level in coding.levels or [None])
        has_levels = coding.levels is not None or name in self.as_levels
        return has_levels and not coding.ordered and not is_flag

    def is_unordered(self, name: str, coding: Coding) -> bool:
        """Tell whether neither the data nor `level_order` gives the feature's levels an order."""
        return self.has_no_order(name, coding) and name not in self.own_orders

    def own_edges(self, name: str, coding: Coding, sample: Sample) -> Array | None:
        given = self.own_bins.get(name)
        return _own_edges(name, given, coding, sample) if isinstance(given, list) else None

    def declared_order(self, name: str, coding: Coding, levels: Array) -> Array:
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


def find_name(argument: str, key: Any, table: Table, variables: Mapping[str, Variable]) -> str:
    name = table.name_of(key)
    if name not in variables:
        raise ValueError(unknown(argument, key, list(variables), "feature"))
    return name


def _variables(table: Table, categorical: Any) -> tuple[dict[str, Variable], frozenset[str]]:
    singles = []
    groups: dict[str, list[Any]] = {}
    entries = [categorical] if isinstance(categorical, Mapping) else table.listed(categorical)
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


def _codes(table: Table, positions: Sequence[int]) -> list[str]:
    """Return those of the columns that hold numbers, and few enough to be levels."""
    columns = ((table.names[j], table.column(j)) for j in positions if j < len(table.names))
    return [
        name
        for name, column in columns
        if column.coding == Coding() and column.sample(None).n_distinct() <= MAX_LEVELS
    ]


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
