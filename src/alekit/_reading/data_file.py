"""A user's data file as named columns, which are parsed only if they are used."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import read_column
from alekit._reading.flags import Flags, any_spelling
from alekit._reading.formats import open_file
from alekit._reading.table import ROWS_SNIFFED, find_table, tidied
from alekit._reading.values import Cells, proven_marks
from alekit._support.checks import unknown

_MANY = 10
_NINES = re.compile(r"-?99+([6-9]|\.9+)?")


class DataFile:
    def __init__(self, path: Path, flags: Flags) -> None:
        if not path.exists() or path.is_dir():
            raise ValueError(f"There is no file {path}. Check the name and the folder.")
        try:
            found, self._flags = open_file(path, flags)
        except ImportError:
            raise
        except Exception as error:  # each library reports a damaged file with errors of its own
            raise ValueError(f"Cannot read {path}: {error}") from error
        self.path, self._has_types = path, not isinstance(found, dict)
        self._frame: Any = find_table(found, flags) if isinstance(found, dict) else found
        self.names: list[str] = list(self._frame)
        if not self._has_types:
            self._marks = proven_marks(self._frame.head(ROWS_SNIFFED).to_numpy().flat)

    def find(self, flag: str, given: str) -> str:
        """Return the column that a user means: by its name, or else regardless of case."""
        if given in self.names:
            return given
        if len(alike := [name for name in self.names if _loose(name) == _loose(given)]) != 1:
            raise ValueError(unknown(flag, given, self.names, "column"))
        return alike[0]

    def find_all(self, flag: str, given: Sequence[str]) -> list[str]:
        """Resolve a repeated flag whose values may be lists with commas."""
        parts = (p for text in given for p in ([text] if text in self.names else text.split(",")))
        return list(dict.fromkeys(self.find(flag, part) for part in parts))

    def read(
        self,
        names: Sequence[str],
        as_levels: Collection[str] = (),
        model_texts: Mapping[str, Collection[Any]] | None = None,
    ) -> pd.DataFrame:
        """`model_texts` has the columns that a saved model knows as text, with their levels."""
        columns = {}
        for name in names:
            if self._has_types:
                values = _plain(self._frame[name])
            else:
                cells = Cells(self._frame[name], self._flags, self._marks)
                values = cells.values(name in as_levels, (model_texts or {}).get(name))
            if self._flags.missing:
                values = values.mask(values.isin(any_spelling(self._flags.missing)))
            if values.dtype.kind in "fi":
                values = pd.Series(narrowed(values.to_numpy()), name=name)
                if name not in as_levels and model_texts is None:
                    _check_for_code(values, any_spelling(self._flags.not_missing))
            columns[name] = values.reset_index(drop=True)
        return pd.DataFrame(columns)


def narrowed(values: Array) -> Array:
    """Return floats as integers if they all are."""
    is_whole = values.dtype.kind == "f" and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if is_whole and not (values % 1).any() else values


def _check_for_code(values: pd.Series, real: list[Any]) -> None:
    """Stop at a repeated value such as 999, or a lone negative one, that lies far from the rest."""
    for end in {values.min(), values.max()} - {*real}:
        rest = values[values != end].dropna()
        low, high, count = rest.min(), rest.max(), (values == end).sum()
        is_lone = end < 0 <= low and end % 1 == 0 and (end <= -9 or rest.nunique() >= _MANY)
        is_like_one = is_lone or _NINES.fullmatch(f"{end:g}")
        if is_like_one and count > 1 and max(low - end, end - high) > (high - low) / 2 > 0:
            raise ValueError(
                f"Column {values.name!r} has {end:g} in {count:,} rows, and else {low:g} to "
                f"{high:g}. If it means missing, give --na {end:g}; if not, --not-na {end:g}."
            )


def _plain(values: pd.Series) -> pd.Series:
    """Give decimals, date objects and nullable types the dtypes that a text file's columns get."""
    is_numpy = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
    if is_numpy or isinstance(values.dtype, pd.CategoricalDtype | pd.DatetimeTZDtype):
        return values
    if values.dtype == object and not values.map(pd.api.types.is_hashable).all():
        raise ValueError(f"Column {values.name!r} holds lists or records. Give --exclude for it.")
    column = read_column(
        str(values.name), values.to_numpy() if values.dtype == object else values.array
    )
    if column.coding.levels is not None:
        levels = [np.nan if level == "" else level for level in column.coding.levels]
        return pd.Series(np.array([*levels, np.nan], object)[column.numbers]).infer_objects()
    return (
        pd.Series(column.floats()) if column.coding.time_dtype is None else pd.to_datetime(values)
    )


def _loose(name: str) -> str:
    # LightGBM saves a space in a name as an underscore.
    return "_".join(tidied(name).casefold().split())
