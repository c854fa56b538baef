"""The rows to explain: one partition in memory, or many (see dask_source)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.sample import Sample
from alekit._data.column import Coding
from alekit._data.containers import checked_table
from alekit._data.feature import Feature, Variable
from alekit._data.table import Table

T = TypeVar("T")
Summary = tuple[Coding, Sample]


@dataclass(frozen=True)
class Partition:
    table: Table
    y: Array | None = None
    weights: Array | None = None
    number: int = 0
    _positions: dict[Feature, Array] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.table)

    def positions(self, feature: Feature) -> Array:
        if feature not in self._positions:
            self._positions[feature] = feature.locate(feature.variable.read(self.table))
        return self._positions[feature]


class Source(Protocol):
    """Rows that can be summarised and reduced over."""

    @property
    def n_rows(self) -> int: ...

    @property
    def at_hand(self) -> Partition:
        """All rows if they are in memory, else an even sample of them."""

    def summarise(self, variables: Sequence[Variable]) -> Iterable[Summary]:
        """Return each variable's coding and sorted values."""

    @staticmethod
    def shrink(sample: Sample) -> Sample:
        """Return one partition's sample in a size that can be merged with the others'."""

    def reduce(self, task: Callable[[Partition], T], merge: Callable[[T, T], T]) -> T:
        """Run `task` on each partition that has rows, and merge the results in order."""

    def with_floats(self, position: int) -> "Source":
        """Return the same rows with one column as floats."""


@dataclass(frozen=True)
class LocalSource:
    at_hand: Partition

    @property
    def n_rows(self) -> int:
        return len(self.at_hand)

    def summarise(self, variables: Sequence[Variable]) -> Iterable[Summary]:
        return (summarise(self.at_hand, variable) for variable in variables)

    @staticmethod
    def shrink(sample: Sample) -> Sample:
        return sample

    def reduce(self, task: Callable[[Partition], T], merge: Callable[[T, T], T]) -> T:
        return task(self.at_hand)

    def with_floats(self, position: int) -> "LocalSource":
        return LocalSource(widened(self.at_hand, position))


def summarise(rows: Partition, variable: Variable) -> Summary:
    column = variable.read(rows.table)
    return column.coding, column.sample(rows.weights)


def widened(rows: Partition, position: int) -> Partition:
    table = rows.table.with_floats(position, rows.table.column(position).floats())
    return Partition(table, rows.y, rows.weights, rows.number)


def make_partition(X: Any, y: Any, sample_weight: Any, number: int = 0) -> Partition:
    """Check users' X, y and weights. The last two may name columns, which then leave X."""
    table = checked_table(X)
    given = {"y": y, "sample_weight": sample_weight}
    named = {key: table.position(key, name) for key, name in given.items() if isinstance(name, str)}
    if named:
        given |= {key: table.values(position) for key, position in named.items()}
        table = table.select([j for j in range(len(table.labels)) if j not in named.values()])
    y, weights = (_one_per_row(argument, values, table) for argument, values in given.items())
    if weights is not None:
        weights = _checked_weights(weights)
    return Partition(table, y, weights, number)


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
    was_reset = any(labels.equals(pd.RangeIndex(len(labels))) for labels in (index, expected))
    if not was_reset and not index.equals(expected) and index.isin(expected).all():
        raise ValueError(
            f"{argument} has the rows of X in another order. Pass {argument}.loc[X.index], or "
            f"{argument}.to_numpy() if they do match by position."
        )


def _checked_weights(weights: Array) -> Array:
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be one number per row; got shape {weights.shape}.")
    numbers: Array = pd.to_numeric(pd.Series(weights), errors="coerce").to_numpy(float)
    bad = np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))
    if len(bad):
        raise ValueError(
            "sample_weight must be finite and not negative; the row at position "
            f"{bad[0]} has {weights[bad[0]]}. Use 0 to leave a row out."
        )
    return numbers
