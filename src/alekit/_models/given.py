"""The user's data, completed by what the model carries."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from alekit._data.rows import Rows, is_name
from alekit._data.source import Source, checked_source
from alekit._models.adapter import Adapter
from alekit._support.checks import listing, unknown


@dataclass(frozen=True)
class Given:
    X: Any
    y: Any
    per_row: dict[str, Any]
    fitted_names: set[str]

    @classmethod
    def of(cls, adapter: Adapter, X: Any, y: Any, per_row: dict[str, Any]) -> "Given":
        X, y = adapter.training_data(X, y)
        if X is None:
            raise TypeError(f"X is required: this model ({adapter.name}) does not carry its data.")
        return cls(X, y, adapter.row_data(X, per_row), adapter.fitted_names())

    @classmethod
    def for_training(cls, adapter: Adapter, train: Any, y: Any, per_row: dict[str, Any]) -> "Given":
        """`y` and `per_row` are those of the held-out rows, whose column names hold here too."""
        if not isinstance(train, tuple) or len(train) not in (2, 3):
            raise TypeError("train must be a tuple: (X_train, y_train).")
        X, own_y, arrays = train[0], train[1], train[2] if len(train) == 3 else {}
        if strange := arrays.keys() - per_row.keys():
            raise ValueError(unknown("train", strange.pop(), list(per_row), "argument"))
        named = {key: values if is_name(values) else None for key, values in per_row.items()}
        own_y = y if own_y is None and is_name(y) else own_y
        found = cls.of(adapter, X, own_y, named | arrays)
        for key in ("exposure", "offset", "cluster"):
            if per_row[key] is not None and found.per_row.get(key) is None:
                raise ValueError(
                    f"The training rows need their {key} too. Name a column of both tables, or "
                    f"pass train=(X_train, y_train, {{{key!r}: values}})."
                )
        return found

    @property
    def labels(self) -> Any:
        return self.X.index if isinstance(self.X, pd.DataFrame) else None

    def source(self) -> Source:
        return checked_source(self.X, {"y": self.y, **self.per_row}, self.fitted_names)

    def rows_like(self, held_out: Rows) -> Rows:
        """Return these rows, which must have the columns of the held-out ones."""
        source = self.source()
        if not source.in_memory:
            raise ValueError("train must be in memory, not in Dask. Pass its compute().")
        rows, names = source.at_hand, held_out.table.names
        if lacking := [name for name in names if name not in rows.table.names]:
            raise ValueError(f"train lacks {listing(lacking)}. Give it the columns of X.")
        table = rows.table.select([rows.table.position("train", name) for name in names])
        return replace(rows, table=table)
