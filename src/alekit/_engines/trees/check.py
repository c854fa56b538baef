"""Compare the trees as they were read with the model, where a misreading would show."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import Coding
from alekit._data.containers import as_table, take_rows
from alekit._engines.check import compare
from alekit._engines.columns import UNOWNED, Layout
from alekit._engines.margins import Part
from alekit._engines.members import Member
from alekit._engines.plan import Plan
from alekit._engines.slots import Slots

SPLITS_PROBED = 24


class Probed(NamedTuple):
    """Splits on numbers, each with a row of the grid that reaches it."""

    rows: Array
    columns: Array
    thresholds: Array


def check_reading(member: Member, part: Part, grid: Any, splits: Probed, with_nan: bool) -> None:
    """Compare with the estimator at the grid points, on thresholds, beside them and at NaN."""
    probes, plan = _probes(grid, splits, with_nan), Plan({}, [])
    matrix = np.asarray(part.columns.encode(probes), float)
    layout = Layout(matrix, matrix[:0], np.full(matrix.shape[1], UNOWNED))
    margins, _ = part.margins.changes(
        layout, plan, plan.no_pins(len(matrix)), Slots.of(plan, False)
    )
    # Of two classes, the trees may give the second alone.
    found, expected = part.answer(margins), member.answer(probes)[:, -part.margins.width :]
    allowed = part.tolerance * np.abs(expected).max()
    compare(found, expected, allowed, "predictions on and beside its thresholds")


def _probes(grid: Any, splits: Probed, with_nan: bool) -> Any:
    """Return the grid rows, then rows that reach the splits, put on and around them."""
    exact, single, n_points = splits.thresholds, splits.thresholds.astype(np.float32), grid.shape[0]
    values = [exact, np.nextafter(exact, np.inf), np.zeros_like(exact)]
    values += [np.nextafter(single, np.float32(side)) for side in (-np.inf, np.inf)]
    if with_nan and not hasattr(grid, "tolil"):
        values.append(np.full_like(exact, np.nan))
    probes = take_rows(grid, np.append(np.arange(n_points), np.tile(splits.rows, len(values))))
    targets = n_points + np.arange(len(exact) * len(values))
    return _with_cells(probes, targets, np.tile(splits.columns, len(values)), np.hstack(values))


def _with_cells(X: Any, rows: Array, columns: Array, values: Array) -> Any:
    if hasattr(X, "tolil"):
        editable = X.astype(float).tolil()
        editable[rows, columns] = values
        return editable.tocsr()
    if isinstance(X, np.ndarray) and X.dtype.kind == "f":
        X[rows, columns] = values
        return X
    table, changed = as_table(X), {}
    for position in np.unique(columns).tolist():
        column = table.column(position)
        if column.coding == Coding():
            changed[position] = column.floats()
            changed[position][rows[columns == position]] = values[columns == position]
    if isinstance(X, pd.DataFrame):
        cells = {j: changed.get(j, table.cells(j)) for j in range(X.shape[1])}
        return pd.DataFrame(cells).set_axis(X.columns, axis=1)
    for position, numbers in changed.items():
        table = table.with_floats(position, numbers)
    return table.native
