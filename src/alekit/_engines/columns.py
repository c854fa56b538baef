"""Which of the estimator's columns each feature moves, and to which values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from alekit._core.arrays import Array
from alekit._core.links import STAYS
from alekit._data.containers import as_table
from alekit._data.feature import Feature
from alekit._data.table import Table, Variant
from alekit._engines.plan import Plan
from alekit._engines.predict import variant
from alekit._models.preprocessing import transform

# The owner of a column that no requested feature moves by itself.
UNOWNED = -1


def grid_rows(table: Table, features: Sequence[Feature]) -> Table:
    """Return copies of the first row, the k-th with every feature at its k-th grid point."""
    points = np.arange(max(1, *(feature.grid.n_points for feature in features)))
    copies = table.take(np.zeros_like(points))
    moved = _pinned(features, lambda feature: np.minimum(points, feature.grid.n_points - 1))
    return as_table(copies.stack([moved]))


def _pinned(features: Sequence[Feature], points: Callable[[Feature], Array]) -> Variant:
    return {j: pick for f in features for j, pick in f.pinned(points(f)).items()}


class Layout(NamedTuple):
    """Some rows as the estimator sees them. A pin puts its feature's columns at `at_points`."""

    matrix: Array
    at_points: Array  # (grid points, columns)
    owners: Array  # each column's feature in the plan, or UNOWNED
    mixed: frozenset[Feature] = frozenset()  # those that move columns in some other way

    def take(self, rows: slice) -> "Layout":
        return self._replace(matrix=self.matrix[rows])


@dataclass(frozen=True)
class Columns:
    steps: Sequence[Any]
    encode: Callable[[Any], Array]
    features: Sequence[Feature]
    at_points: Array
    known_owners: Array
    mixed: frozenset[Feature] | None  # None if only trying each pin on each row can tell

    @classmethod
    def of(
        cls,
        steps: Sequence[Any],
        encode: Callable[[Any], Array],
        features: Sequence[Feature],
        prepared_grid: Any,
        mixed_inputs: set[int] | None,
    ) -> "Columns":
        at_points = np.array(encode(prepared_grid), float)
        owners = np.full(at_points.shape[1], UNOWNED, np.int32)
        if not steps:
            for index, feature in enumerate(features):
                owners[list(feature.cells)] = index
        mixed = frozenset(f for f in features if not f.cells.keys().isdisjoint(mixed_inputs or ()))
        return cls(
            steps, encode, features, at_points, owners, None if mixed_inputs is None else mixed
        )

    def knowing(self, grid: Table) -> "Columns":
        """Find the owners that the grid shows, which spares most blocks the search."""
        if self.mixed is None:
            return self
        return replace(self, known_owners=self._owners(grid, self.at_points))

    def matrix(self, table: Table) -> Array:
        # A step may scale its input in place.
        return self.encode(transform(self.steps, table.copy()) if self.steps else table.native)

    def layout(self, table: Table, plan: Plan, pins: Array) -> Layout:
        matrix = self.matrix(table)
        if self.mixed is None:
            return self._tried(table, matrix, plan, pins)
        return Layout(matrix, self.at_points, self._owners(table, matrix), self.mixed)

    def mixed_in(self, table: Table, plan: Plan, pins: Array) -> frozenset[Feature]:
        return self.layout(table, plan, pins).mixed if self.mixed is None else self.mixed

    def _tried(self, table: Table, matrix: Array, plan: Plan, pins: Array) -> Layout:
        """Put every pin through steps that alekit does not know, and see which columns follow."""
        owners, mixed = self.known_owners.copy(), set()
        for index, (feature, own) in enumerate(plan.pins_of.items()):
            moves, follows = np.zeros(len(owners), bool), np.ones(len(owners), bool)
            for pin in own:
                found = self.encode(
                    transform(self.steps, table.stack([variant(plan, pins, (pin,))]))
                )
                moves |= ~_same(found, matrix).all(0)
                moved = pins[pin] != STAYS
                follows &= _same(found[moved], self.at_points[pins[pin, moved]]).all(0)
            if follows[moves].all() and (owners[moves] == UNOWNED).all():
                owners[moves] = index
            else:
                mixed.add(feature)
        return Layout(matrix, self.at_points, owners, frozenset(mixed))

    def _owners(self, table: Table, matrix: Array) -> Array:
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
        plain = [(n, f) for n, f in enumerate(self.features, 1) if f not in (self.mixed or ())]
        trials = [_pinned([f for n, f in plain if n & bit], lambda _: first) for bit in bits]
        results = self.encode(transform(self.steps, witnesses.stack(trials)))
        for bit, result in zip(bits, np.split(results, len(bits)), strict=True):
            number += bit * _same(result[witness, columns], self.at_points[0, columns])
        owners = self.known_owners.copy()
        owners[columns] = np.where(number > 0, number - 1, UNOWNED)
        return owners


def _same(first: Array, second: Array) -> Array:
    result: Array = (first == second) | (np.isnan(first) & np.isnan(second))
    return result
