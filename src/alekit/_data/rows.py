"""Rows of data with all that belongs to each, so that taking rows takes all of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.containers import as_table, checked_table
from alekit._data.feature import Feature
from alekit._data.table import Table

_PER_ROW = ("y", "weights", "counts", "clusters", "exposure", "offset", "entry", "groups")
# With fewer, no correction makes up for how little they say about their own spread.
_FEWEST_CLUSTERS = 5


@dataclass(frozen=True)
class Rows:
    table: Table  # what the model is given
    y: Array | None = None
    weights: Array | None = None  # the sample weight times the count
    counts: Array | None = None
    clusters: Array | None = None  # hashes of their labels, which all partitions agree on
    exposure: Array | None = None
    offset: Array | None = None
    entry: Array | None = None  # when a row of survival data came under observation
    groups: Array | None = None  # the cells of a `by` that is no column of the table
    partition: int = 0
    _positions: dict[Feature, Array] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.table)

    def positions(self, feature: Feature) -> Array:
        """Return each row's cell on the feature's grid."""
        if self.groups is not None and not feature.variable.columns:
            return self.groups
        if feature not in self._positions:
            self._positions[feature] = feature.locate(feature.variable.read(self.table))
        return self._positions[feature]

    def take(self, rows: slice | Array) -> "Rows":
        if isinstance(rows, slice) and rows == slice(0, len(self)):
            return self
        taken = {name: a[rows] for name in _PER_ROW if (a := getattr(self, name)) is not None}
        return replace(self, table=self.table.take(rows), **taken)

    @property
    def n_clusters(self) -> int | None:
        if self.clusters is None:
            return None
        return len(
            pd.unique(self.clusters if self.weights is None else self.clusters[self.weights > 0])
        )

    def with_floats(self, position: int) -> "Rows":
        column = self.table.column(position)
        return replace(self, table=self.table.with_floats(position, column.floats()))


def concatenated(parts: Sequence[Rows]) -> Rows:
    """Join the rows of pandas frames."""
    frame = pd.concat([part.table.native for part in parts], ignore_index=True)
    names = (name for name in _PER_ROW if getattr(parts[0], name) is not None)
    joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in names}
    return Rows(as_table(frame), **joined)


def check_cluster_count(rows: Rows) -> None:
    if (count := rows.n_clusters) is not None and count < _FEWEST_CLUSTERS:
        raise ValueError(
            f"Intervals and p-values need at least {_FEWEST_CLUSTERS} clusters; there are {count}. "
            "Make that column a feature of the model instead, or cluster by something smaller."
        )


def is_name(values: Any) -> bool:
    """Tell a column's name, which is a tuple in a MultiIndex, from values for each row."""
    return isinstance(values, str) or (
        isinstance(values, tuple) and 0 < len(values) < 5 and isinstance(values[0], str)
    )


def checked_rows(
    X: Any, given: Mapping[str, Any], fitted_names: Collection[str], partition: int = 0
) -> Rows:
    """Check X and the arguments with a value per row.

    Those may name columns, which then leave X unless the model was fitted on them.
    """
    table = checked_table(X)
    named = {key: table.position(key, name) for key, name in given.items() if is_name(name)}
    given = {**given, **{key: table.values(position) for key, position in named.items()}}
    if leaving := {
        j for key, j in named.items() if key == "y" or table.names[j] not in fitted_names
    }:
        table = table.select([j for j in range(len(table.labels)) if j not in leaving])
    found = {key: one_per_row(key, values, table) for key, values in given.items()}
    weights, counts, exposure = (
        _numbers(key, found.get(key), 0) for key in ("sample_weight", "counts", "exposure")
    )
    if exposure is not None and not exposure.all():
        raise ValueError(
            f"exposure is 0 in the row at position {exposure.argmin()}, which so has no rate. "
            "Leave such rows out."
        )
    if counts is not None:
        if (counts % 1).any():
            raise ValueError(
                "counts must be whole numbers, since each row stands for that many observations. "
                "Pass other weights as sample_weight."
            )
        weights = counts if weights is None else weights * counts
    offset, entry = (_numbers(key, found.get(key)) for key in ("offset", "entry"))
    clusters = _clusters(found.get("cluster"))
    per_row = found["y"], weights, counts, clusters, exposure, offset, entry
    return Rows(table, *per_row, partition=partition)


def _clusters(labels: Array | None) -> Array | None:
    if labels is None:
        return None
    if labels.ndim != 1 or pd.isna(labels).any():
        raise ValueError(
            "cluster must be one label per row, none missing. Give a row that belongs to no "
            "cluster a label of its own."
        )
    hashes: Array = pd.util.hash_array(
        labels.astype(object) if labels.dtype.kind in "SU" else labels
    )
    return hashes


def one_per_row(argument: str, values: Any, table: Table) -> Array | None:
    if values is None:
        return None
    array = np.asarray(values)
    if array.ndim == 0 or len(array) != len(table):
        raise ValueError(
            f"{argument} has length {len(array) if array.ndim else 0:,} but X has "
            f"{len(table):,} rows. Give one value per row."
        )
    if isinstance(values, pd.Series | pd.DataFrame) and isinstance(table.native, pd.DataFrame):
        _check_row_order(argument, values.index, table.native.index)
    return array[:, 0] if array.shape[1:] == (1,) else array


def _check_row_order(argument: str, index: Any, expected: Any) -> None:
    if not index.equals(expected) and index.isin(expected).all():
        raise ValueError(
            f"{argument} has the rows of X in another order. Pass {argument}.loc[X.index], or "
            f"{argument}.to_numpy() if they do match by position."
        )


def _numbers(argument: str, values: Array | None, lowest: float = -np.inf) -> Array | None:
    if values is None:
        return None
    if values.ndim != 1:
        raise ValueError(f"{argument} must be one number per row; got shape {values.shape}.")
    numbers: Array = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    if len(bad := np.flatnonzero(~(np.isfinite(numbers) & (numbers >= lowest)))):
        rule, fix = (
            (" and not negative", "Use 0 to leave") if lowest == 0 else ("", "Mend it, or leave")
        )
        raise ValueError(
            f"{argument} must be finite{rule}; the row at position {bad[0]} has {values[bad[0]]}. "
            f"{fix} a row out."
        )
    return numbers
