"""A user's table behind one interface, whatever library it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import Column, read_column
from alekit._support.checks import as_list, unknown


class Pick(NamedTuple):
    """New content for a column: `cells[rows]`, or a row's own value where its entry is negative."""

    cells: Any
    rows: Array


# One copy of a table, with the columns at these positions replaced.
Variant = Mapping[int, Pick]


class Table(ABC):
    """Never changes `native`. What it builds has the same container, order and dtypes."""

    library: str

    def __init__(self, native: Any, labels: Sequence[Any]) -> None:
        self.native = native
        self.labels = list(labels)

    def __len__(self) -> int:
        return len(self.native)

    @property
    def _is_matrix(self) -> bool:
        return isinstance(self.native, np.ndarray) or hasattr(self.native, "tocsr")

    @cached_property
    def names(self) -> list[str]:
        return [str(label) for label in self.labels]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def name_of(self, key: Any) -> str:
        """Return the name that a user's key stands for; arrays also answer to positions."""
        if self._is_matrix and isinstance(key, Integral):
            return f"x{key}"
        return str(key)

    def listed(self, keys: Any) -> list[Any]:
        """Return one key or several as a list. In a MultiIndex, a tuple is one key."""
        return [keys] if isinstance(keys, tuple) and str(keys) in self._index else as_list(keys)

    def position(self, argument: str, key: Any) -> int:
        if self.name_of(key) not in self._index:
            raise ValueError(unknown(argument, key, self.names, "column"))
        return self._index[self.name_of(key)]

    def column(self, position: int) -> Column:
        return read_column(self.names[position], self.values(position))

    def copy(self) -> Any:
        """Return the native table for code that might write to it."""
        return self.stack([{}])

    def floats(self) -> Array:
        """Return a table of numbers as a matrix, which may share its memory."""
        columns = [pd.Series(self.values(j)) for j in range(len(self.labels))]
        return np.array([column.to_numpy(float, na_value=np.nan) for column in columns]).T

    @abstractmethod
    def values(self, position: int) -> Any:
        """Return a column as a NumPy array or a pandas extension array."""

    @abstractmethod
    def cells(self, position: int) -> Any:
        """Return a column in the form that a `Pick` holds."""

    @abstractmethod
    def make_cells(self, position: int, values: Any) -> Any:
        """Return `values` in the column's own dtype, in the form that a `Pick` holds."""

    @abstractmethod
    def take(self, rows: slice | Array) -> Self: ...

    @abstractmethod
    def stack(self, variants: Sequence[Variant]) -> Any:
        """Return a new native table with one copy of all rows per variant."""

    @abstractmethod
    def with_floats(self, position: int, values: Array, label: Any = None) -> Self:
        """Replace a column by floats, or add one called `label` if `position` is past the end."""

    @abstractmethod
    def select(self, positions: Sequence[int]) -> Self: ...

    def _pooled(self, position: int, variants: Sequence[Variant]) -> tuple[list[Any], Array]:
        """Return pieces and an index into their concatenation that give a stacked column."""
        own = np.arange(len(self))
        pieces, index = [self.cells(position)], []
        for variant in variants:
            if (pick := variant.get(position)) is None:
                index.append(own)
                continue
            if pieces[-1] is not pick.cells or len(pieces) == 1:
                pieces.append(pick.cells)
            start = np.intp(sum(map(len, pieces[:-1])))
            index.append(np.where(pick.rows < 0, own, pick.rows + start))
        return pieces, np.concatenate(index)
