"""Which of the estimator's columns each feature moves, and to which values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import as_table
from alekit._data.feature import Feature
from alekit._data.table import Table, Variant
from alekit._engines.plan import Unsupported
from alekit._models.preprocessing import mixing_step, transform

# The owner of a column that no requested feature moves.
UNOWNED = -1


def check_column_wise(steps: Sequence[Any]) -> None:
    if (step := mixing_step(steps)) is not None:
        raise Unsupported(f"{type(step).__name__} is not known to treat columns one by one")


def grid_rows(table: Table, features: Sequence[Feature]) -> Table:
    """Return copies of the first row, the k-th with every feature at its k-th grid point."""
    points = np.arange(max(1, *(feature.grid.n_points for feature in features)))
    copies = table.take(np.zeros_like(points))
    moved = _pinned(features, lambda feature: np.minimum(points, feature.grid.n_points - 1))
    return as_table(copies.stack([moved]))


def _pinned(features: Sequence[Feature], points: Callable[[Feature], Array]) -> Variant:
    return {j: pick for f in features for j, pick in f.pinned(points(f)).items()}


@dataclass(frozen=True)
class Columns:
    """Valid for preprocessing in which each output column depends on one input column."""

    steps: Sequence[Any]
    encode: Callable[[Any], Array]
    features: Sequence[Feature]
    at_points: Array  # (grid points, estimator's columns)
    known_owners: Array

    @classmethod
    def of(
        cls,
        steps: Sequence[Any],
        encode: Callable[[Any], Array],
        features: Sequence[Feature],
        grid: Table,
        prepared_grid: Any,
    ) -> "Columns":
        at_points = np.array(encode(prepared_grid), float)
        owners = np.full(at_points.shape[1], UNOWNED, np.int32)
        if not steps:
            for index, feature in enumerate(features):
                owners[list(feature.cells)] = index
        columns = cls(steps, encode, features, at_points, owners)
        return cls(steps, encode, features, at_points, columns.owners(grid, at_points))

    def matrix(self, table: Table) -> Array:
        # A step may scale its input in place.
        return self.encode(transform(self.steps, table.copy()) if self.steps else table.native)

    def owners(self, table: Table, matrix: Array) -> Array:
        """Return each column's feature, for all the columns that pins can change in `table`.

        Take a row in which the column differs from its value at grid point 0. It changes when its
        owner is put at point 0, so a trial per bit of the feature's number spells out the owner.
        """
        if not self.steps:
            return self.known_owners
        open_columns = np.flatnonzero(self.known_owners == UNOWNED)
        differs = ~_same(matrix[:, open_columns], self.at_points[0, open_columns])
        columns, rows = open_columns[differs.any(0)], differs.argmax(0)[differs.any(0)]
        if not len(columns):
            return self.known_owners
        rows, witness = np.unique(rows, return_inverse=True)
        witnesses, first = table.take(rows), np.zeros(len(rows), np.intp)
        number = np.zeros(len(columns), np.int32)
        bits = 1 << np.arange(len(self.features).bit_length(), dtype=np.int32)
        trials = [
            _pinned([f for n, f in enumerate(self.features, 1) if n & bit], lambda _: first)
            for bit in bits
        ]
        results = self.encode(transform(self.steps, witnesses.stack(trials)))
        for bit, result in zip(bits, np.split(results, len(bits)), strict=True):
            number += bit * _same(result[witness, columns], self.at_points[0, columns])
        owners = self.known_owners.copy()
        owners[columns] = np.where(number > 0, number - 1, UNOWNED)
        return owners


def _same(first: Array, second: Array) -> Array:
    result: Array = (first == second) | (np.isnan(first) & np.isnan(second))
    return result
