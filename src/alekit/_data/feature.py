"""A feature: the columns that it owns, its grid, and where each row lies on that grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import Grid, bin_positions, coordinates
from alekit._core.links import LEFT_OUT
from alekit._data.column import Coding, Column
from alekit._data.table import Pick, Table

NO_COLUMN_SET = "(none)"


@dataclass(frozen=True)
class Variable:
    """What a feature is read from: one column, or several one-hot columns."""

    name: str
    columns: tuple[int, ...]
    one_hot: bool = False

    def read(self, table: Table) -> Column:
        if not self.one_hot:
            return table.column(self.columns[0])
        flags = table.select(self.columns).floats()
        absent = np.asarray(np.isnan(flags).any(1))
        known = flags[~absent]
        if not np.isin(known, (0, 1)).all() or (known.sum(1) > 1).any():
            raise ValueError(
                f"categorical: the columns of {self.name!r} are not one-hot. Each must hold 0 or "
                "1, with at most one 1 per row."
            )
        is_set = flags == 1
        codes = np.where(is_set.any(1), is_set.argmax(1), len(self.columns))
        levels = (*(table.names[j] for j in self.columns), NO_COLUMN_SET)
        return Column(codes, absent if absent.any() else None, Coding(levels, declared=True))

    def is_readable(self, table: Table) -> bool:
        """Tell whether it holds numbers or levels, and not such things as lists."""
        try:
            self.read(table)
        except TypeError:
            return False
        return True

    def cells(self, table: Table, coding: Coding, numbers: Array) -> dict[int, Any]:
        """Return, per column, the cells that stand for these values of the variable."""
        if not self.one_hot:
            return {self.columns[0]: table.make_cells(self.columns[0], coding.cells(numbers))}
        return {
            position: table.make_cells(position, (numbers == code).astype(np.int8))
            for code, position in enumerate(self.columns)
        }


@dataclass(frozen=True, eq=False)
class Feature:
    variable: Variable
    grid: Grid
    coding: Coding
    points: Array  # the grid, in the numbers of `coding`
    cells: dict[int, Any]  # the grid, as cells of each column that the feature owns
    rug: Array  # quantiles of the observed values, in the numbers of `coding`
    quartiles: Array | None = None  # the lower and the upper, of a number

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def labels(self) -> Array:
        return self.coding.labels(self.points)

    def pinned(self, points: Array) -> dict[int, Pick]:
        """Return the change that puts each row at its entry of `points`."""
        return {position: Pick(cells, points) for position, cells in self.cells.items()}

    def coordinates(self, table: Table) -> Array:
        """Return a numeric feature's values on the scale of its grid; 0 where there is none."""
        column = self.variable.read(table)
        values = coordinates(column.numbers, self.points)
        return values if column.absent is None else np.where(column.absent, 0, values)

    def locate(self, column: Column) -> Array:
        """Return each row's cell."""
        missing = self.grid.n_cells - 1 if self.grid.has_missing else LEFT_OUT
        return locate(column, self.coding, self.points, self.grid.numeric, missing)


def locate(column: Column, coding: Coding, points: Array, binned: bool, missing: int) -> Array:
    """Return each row's bin or level among `points`, `missing` if it has no value, or LEFT_OUT."""
    if binned:
        positions = bin_positions(column.numbers, points)
    elif not len(points):
        positions = np.full(len(column.numbers), LEFT_OUT)
    elif column.coding.levels is None:
        order = np.argsort(points)
        nearest = order.take(np.searchsorted(points[order], column.numbers), mode="clip")
        positions = np.where(points[nearest] == column.numbers, nearest, LEFT_OUT)
    else:
        place = {level: position for position, level in enumerate(coding.labels(points))}
        recode = [place.get(level, LEFT_OUT) for level in column.coding.levels]
        positions = np.array([*recode, LEFT_OUT], np.int16)[column.numbers]
    if column.absent is not None:
        positions[column.absent] = missing
    return positions.astype(np.int16, copy=False)
