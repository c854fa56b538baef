"""Check on a few rows that a model's outputs are what their labels say."""

import numpy as np

from alekit._core.arrays import Array, some_rows
from alekit._data.rows import Rows
from alekit._data.table import Table
from alekit._models.adapter import Adapter, refusal
from alekit._models.answers import ask
from alekit._support.checks import listing

ROWS_TRIED, _ROWS_CLASSIFIED = 16, 200
# Two answers for the same rows may differ by this share of their spread, and of their size.
_OF_SPREAD, _OF_SIZE = 0.02, 1e-5


def check_repeatable(
    adapter: Adapter, table: Table, response: str, times: Array | None, answers: Array
) -> None:
    """Raise unless the rows get the same answers again, in another order and company."""
    order = np.arange(len(table))[::-1][: max(min(ROWS_TRIED, len(table)) * 2 // 3, 1)]
    again, _ = ask(adapter, table.take(order).copy(), response, times)
    known = np.isfinite(answers[order]).all(1) & np.isfinite(again).all(1)
    first, second = answers[order][known], again[known]
    if not known.any():
        return
    gaps = np.sqrt(np.mean((first - second) ** 2, 0))
    if (gaps > _OF_SPREAD * first.std(0) + _OF_SIZE * np.abs(first).max()).any():
        raise ValueError(
            "The model gave the same rows other predictions on a second call (by "
            f"{gaps.max():.3g}), so noise would pass for effects. Make each prediction "
            "depend on its row alone: switch off dropout, and use no ranks or means of X."
        )


def check_column_order(adapter: Adapter, table: Table) -> None:
    """Raise if a model that goes by position would take one column for another."""
    fitted = adapter._positional_names()
    names = [name.replace(" ", "_") for name in table.names]
    known = [name.replace(" ", "_") for name in fitted]
    shared = set(names) & set(known)
    is_reordered = [n for n in names if n in shared] != [n for n in known if n in shared]
    # One further column may be a constant.
    if is_reordered or (shared and len(names) > len(known) + 1):
        raise ValueError(
            f"This {adapter.name} takes its columns by position, and X has others or another "
            f"order. Pass X with the columns that it was fitted on: {listing(fitted)}."
        )


def check_classes(adapter: Adapter, rows: Rows) -> None:
    """Raise unless each class's output is highest in the rows that the model gives that class."""
    table = rows.table.take(some_rows(len(rows), _ROWS_CLASSIFIED))
    if not adapter.classes or (chosen := adapter._predicted_labels(table.copy())) is None:
        return
    if chosen.ndim > 1 and chosen.shape[1] > 1:
        raise several_labels(adapter.name)
    scores, _ = ask(adapter, table.copy(), adapter.responses[0], None)
    labels = adapter.classes[-scores.shape[1] :]
    for label, column in zip(labels, scores.T, strict=False):
        own = chosen.ravel() == label
        if 5 <= own.sum() <= len(own) - 5 and np.median(column[own]) < np.median(column[~own]):
            why = f"its output for the class {label!r} is lower where it predicts that class"
            raise refusal(adapter.name, why, "model.predict_proba(X)")


def several_labels(name: str) -> TypeError:
    why = "it has several targets or labels per row"
    return refusal(name, why, "model.predict_proba(X)[:, 0]")
