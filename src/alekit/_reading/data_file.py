"""A user's data file as named columns, which are parsed only if they are used."""

import csv
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alekit._data.column import read_column
from alekit._reading.parse_numbers import narrowed
from alekit._reading.parsing import Parser, Spelling
from alekit._reading.sheets import read_text, read_workbook
from alekit._reading.table_finder import normalised
from alekit._support.checks import unknown
from alekit._support.libraries import comes_from, require

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = (
    OSError,
    EOFError,
    csv.Error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


@dataclass(frozen=True)
class Layout:
    """The flags that settle where a file keeps its table."""

    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, (ValueError, *_DAMAGE)) or comes_from(error, "python_calamine"):
            raise ValueError(f"Cannot read {path}: {error}") from error
        raise


class DataFile:
    def __init__(self, path: Path, layout: Layout, spelling: Spelling) -> None:
        if not path.exists() or path.is_dir():
            raise ValueError(f"There is no file {path}. Check the name and the folder.")
        self.path, suffix = path, path.suffix.lower()
        self._frame: Any = None
        with _reading(path):
            if suffix in (".parquet", ".pq"):
                require("pyarrow", "parquet", "Reading Parquet")
                self._frame = _read_parquet(path)
                self.names: list[str] = list(self._frame)
                return
            if suffix in _WORKBOOKS:
                sheet = read_workbook(path, layout.sheet, layout.header_row)
            else:
                sheet = read_text(path, layout.separator, layout.encoding, layout.header_row)
        self._parser, self.names = Parser(sheet, spelling), list(sheet.positions)

    def find(self, flag: str, given: str) -> str:
        """Return the column that a user means: by its name, or else regardless of case."""
        if given in self.names:
            return given
        alike = [name for name in self.names if _loose(name) == _loose(given)]
        if len(alike) != 1:
            raise ValueError(unknown(flag, given, self.names, "column"))
        return alike[0]

    def find_all(self, flag: str, given: Sequence[str]) -> list[str]:
        """Resolve a repeated flag whose values may be lists with commas."""
        parts = (
            p for value in given for p in ([value] if value in self.names else value.split(","))
        )
        return list(dict.fromkeys(self.find(flag, part) for part in parts))

    def read(
        self, names: Sequence[str], as_levels: Collection[str] = (), as_text: Collection[str] = ()
    ) -> pd.DataFrame:
        if self._frame is not None:
            return pd.DataFrame({name: _plain(self._frame[name]) for name in names})
        parse = self._parser.column
        with _reading(self.path):
            columns = {n: parse(n, as_levels=n in as_levels, as_text=n in as_text) for n in names}
        return pd.DataFrame(columns)


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    return frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)


def _plain(values: pd.Series) -> Any:
    """Give decimals, date objects and nullable types the dtypes that a text file's columns get."""
    if isinstance(values.dtype, pd.CategoricalDtype | pd.DatetimeTZDtype) or (
        isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
    ):
        return values
    column = read_column(
        str(values.name), values.array if values.dtype != object else values.to_numpy()
    )
    if column.coding.levels is not None:
        levels = [np.nan if level == "" else level for level in column.coding.levels]
        return pd.Series(np.array([*levels, np.nan], object)[column.numbers]).infer_objects()
    if column.coding.time_dtype is not None:
        return pd.to_datetime(values)
    return narrowed(column.floats())


def _loose(name: str) -> str:
    # LightGBM saves a space in a name as an underscore.
    return "_".join(normalised(name).casefold().split())
