"""Rows of data with all that belongs to each, so that taking rows takes all of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.containers import as_table, checked_table
from alekit._data.feature import Feature
from alekit._data.table import Table

_PER_ROW = ("y", "weights")


@dataclass(frozen=True)
class Rows:
    table: Table  # what the model is given
    y: Array | None = None
    weights: Array | None = None
    partition: int = 0
    _positions: dict[Feature, Array] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.table)

    def positions(self, feature: Feature) -> Array:
        """Return each row's cell on the feature's grid."""
        if feature not in self._positions:
            self._positions[feature] = feature.locate(feature.variable.read(self.table))
        return self._positions[feature]

    def take(self, rows: slice | Array) -> "Rows":
        if isinstance(rows, slice) and rows == slice(0, len(self)):
            return self
        taken = {name: a[rows] for name in _PER_ROW if (a := getattr(self, name)) is not None}
        return replace(self, table=self.table.take(rows), **taken)

    def with_floats(self, position: int) -> "Rows":
        column = self.table.column(position)
        return replace(self, table=self.table.with_floats(position, column.floats()))


def concatenated(parts: Sequence[Rows]) -> Rows:
    """Join the rows of pandas frames."""
    frame = pd.concat([part.table.native for part in parts], ignore_index=True)
    names = (name for name in _PER_ROW if getattr(parts[0], name) is not None)
    joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in names}
    return Rows(as_table(frame), **joined)


def is_name(values: Any) -> bool:
    """Tell a column's name, which is a tuple in a MultiIndex, from values for each row."""
    return isinstance(values, str) or (
        isinstance(values, tuple) and 0 < len(values) < 5 and isinstance(values[0], str)
    )


def checked_rows(X: Any, given: Mapping[str, Any], partition: int = 0) -> Rows:
    """Check X and the arguments with a value per row. Those may name columns, which leave X."""
    table = checked_table(X)
    named = {key: table.position(key, name) for key, name in given.items() if is_name(name)}
    if named:
        given = {**given, **{key: table.values(position) for key, position in named.items()}}
        table = table.select([j for j in range(len(table.labels)) if j not in named.values()])
    found = {key: _one_per_row(key, values, table) for key, values in given.items()}
    return Rows(table, found["y"], _amounts("sample_weight", found["sample_weight"]), partition)


def _one_per_row(argument: str, values: Any, table: Table) -> Array | None:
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


def _amounts(argument: str, values: Array | None) -> Array | None:
    if values is None:
        return None
    if values.ndim != 1:
        raise ValueError(f"{argument} must be one number per row; got shape {values.shape}.")
    numbers: Array = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    bad = np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))
    if len(bad):
        raise ValueError(
            f"{argument} must be finite and not negative; the row at position "
            f"{bad[0]} has {values[bad[0]]}. Use 0 to leave a row out."
        )
    return numbers
