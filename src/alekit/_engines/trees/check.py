"""Compare the trees as they were read with the model, where a misreading would show."""

from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import Coding
from alekit._data.containers import as_table, take_rows
from alekit._engines.check import compare
from alekit._engines.trees.engine import TreeEngine
from alekit._engines.trees.ensemble import FIRST_SET
from alekit._models.registry import adapt

_SPLITS_PROBED = 24
_DEEPEST_PROBE = 4


def check_reading(engine: TreeEngine, prepared_grid: Any) -> None:
    """Compare with the estimator at the grid points, on thresholds, beside them and at NaN."""
    _, estimator = engine.predictor.adapter.unwrapped()
    probes = _probes(engine, prepared_grid)
    found = engine.evaluate(probes)
    expected = engine.predictor.for_model(adapt(estimator)).of_native(probes)
    allowed = engine.reading.tolerance * np.abs(expected).max()
    compare(found, expected, allowed, "predictions on and beside its thresholds")


def _probes(engine: TreeEngine, grid: Any) -> Any:
    """Return the grid rows, then rows that reach some splits, put on and around them."""
    at_points, ensemble = engine.columns.at_points, engine.ensemble
    rng = np.random.default_rng(0)
    roots = ensemble.roots[ensemble.roots >= 0]
    if not len(roots):
        return grid
    nodes, rows = rng.choice(roots, _SPLITS_PROBED), rng.choice(len(at_points), _SPLITS_PROBED)
    for depth in range(_DEEPEST_PROBE):
        splits = ensemble.splits[nodes]
        goes_right = at_points[rows, splits["column"]] > splits["threshold"]
        children = np.choose(goes_right, splits["children"].T)
        nodes = np.where((children >= 0) & (np.arange(len(nodes)) % 5 > depth), children, nodes)
    splits = ensemble.splits[nodes]
    usable = (splits["rule"] < FIRST_SET) & (np.abs(splits["threshold"]) < 1e38)
    splits, rows = splits[usable], rows[usable]

    exact, single = splits["threshold"], splits["threshold"].astype(np.float32)
    values = [exact, np.nextafter(exact, np.inf), np.zeros_like(exact)]
    values += [np.nextafter(single, np.float32(side)) for side in (-np.inf, np.inf)]
    if engine.reading.accepts_nan and not hasattr(grid, "tolil"):
        values.append(np.full_like(exact, np.nan))
    probes = take_rows(
        grid, np.concatenate([np.arange(len(at_points)), np.tile(rows, len(values))])
    )
    targets = len(at_points) + np.arange(len(rows) * len(values))
    return _with_cells(probes, targets, np.tile(splits["column"], len(values)), np.hstack(values))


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
