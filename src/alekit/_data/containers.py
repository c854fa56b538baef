"""The tables of NumPy, pandas, and (through narwhals) polars and pyarrow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.table import Table, Variant
from alekit._support.checks import listing

_CELLS_COPIED, _CELLS_TURNED = 2**22, 2**19


def as_table(X: Any) -> Table:
    if isinstance(X, pd.DataFrame):
        return PandasTable(X)
    if isinstance(X, np.ndarray | list):
        array = np.asarray(X)
        if array.ndim != 2:
            raise ValueError(
                f"X must have rows and columns; got an array of shape {array.shape}. For one "
                "feature use X.reshape(-1, 1), and for a record array pandas.DataFrame(X)."
            )
        return ArrayTable(array)
    if hasattr(X, "tocsr"):
        from alekit._data.sparse import SparseTable

        return SparseTable(X)
    if nw.dependencies.is_into_dataframe(X):
        return NarwhalsTable(X)
    fixes = {"collect": "X.collect()", "to_frame": "X.to_frame()"}
    fix = next((f" Pass {call}." for method, call in fixes.items() if hasattr(X, method)), "")
    raise TypeError(
        "X must be a pandas, polars, pyarrow or Dask table, or a NumPy or sparse array; "
        f"got {type(X).__name__}.{fix}"
    )


def checked_table(X: Any) -> Table:
    """Return a user's X as a table, or say what is wrong with it."""
    labels = X.columns if isinstance(X, pd.DataFrame) else getattr(X, "column_names", [])
    if repeated := [name for name, count in Counter(map(str, labels)).items() if count > 1]:
        raise ValueError(f"X has duplicate columns: {listing(repeated)}. Rename or drop them.")
    table = as_table(X)
    if not len(table) or not table.labels:
        raise ValueError(
            f"X is empty: it has {len(table)} rows and {len(table.labels)} columns. "
            "Pass the rows that the model should be explained on."
        )
    return table


def _fill(copies: Array, matrix: Array, variants: Sequence[Variant]) -> None:
    """Write one changed copy of `matrix` per variant into `copies`."""
    for copy, variant in zip(copies, variants, strict=True):
        copy[...] = matrix
        for position, (cells, index) in variant.items():
            moved = np.asarray(cells).take(index, mode="clip")
            stays = index < 0
            copy[:, position] = (
                np.where(stays, matrix[:, position], moved) if stays.any() else moved
            )


class _ColumnReader:
    """Gives a matrix's columns. If it is stored by rows, neighbours cost one pass together."""

    def __init__(self, matrix: Array) -> None:
        self._matrix, self._latest = matrix, (-1, matrix[:0])
        self._width = max(_CELLS_TURNED // max(len(matrix), 1), 1)

    def __call__(self, position: int) -> Array:
        if (column := self._matrix[:, position]).flags.c_contiguous:
            return column
        (start, turned), place = self._latest, position % self._width
        if start != position - place:
            start = position - place
            turned = np.ascontiguousarray(self._matrix[:, start : start + self._width]).T.copy()
            self._latest = start, turned
        found: Array = turned[place]
        return found


class ArrayTable(Table):
    library = "pandas"

    def __init__(self, native: Array) -> None:
        super().__init__(native, [f"x{j}" for j in range(native.shape[1])])
        self._column = _ColumnReader(native)

    def values(self, position: int) -> Any:
        return self._column(position)

    cells = values

    def make_cells(self, position: int, values: Any) -> Any:
        return np.asarray(values).astype(self.native.dtype)

    def floats(self) -> Array:
        matrix: Array = self.native
        return matrix if matrix.dtype.kind == "f" else super().floats()

    def take(self, rows: slice | Array) -> Self:
        return type(self)(self.native[rows])

    def stack(self, variants: Sequence[Variant]) -> Any:
        copies = np.empty((len(variants), *self.native.shape), self.native.dtype)
        _fill(copies, self.native, variants)
        return copies.reshape(-1, len(self.labels))

    def with_floats(self, position: int, values: Array, label: Any = None) -> Self:
        kept = self.native.dtype.kind in "fO"
        dtype = self.native.dtype if kept else float if self.native.dtype.kind in "biu" else object
        parts = self.native[:, :position], values[:, None], self.native[:, position + 1 :]
        return type(self)(np.hstack([part.astype(dtype) for part in parts]))

    def select(self, positions: Sequence[int]) -> Self:
        return type(self)(self.native[:, list(positions)])


class PandasTable(Table):
    """Bypasses narwhals, which loses the declared order of unordered categories."""

    library = "pandas"

    def __init__(self, native: pd.DataFrame) -> None:
        super().__init__(native, native.columns)

    @cached_property
    def _arrays(self) -> list[Any]:
        if self._matrix is not None:
            return list(self._matrix.T)
        return [
            series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
            for _, series in self.native.items()
        ]

    @cached_property
    def _matrix(self) -> Array | None:
        """All columns as one array, if they are numbers of one dtype and need no large copy."""
        dtype, *others = set(self.native.dtypes.tolist())
        is_plain = not others and isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        if is_plain and self.native.size > _CELLS_COPIED:
            first = self.native.iloc[:1]
            is_plain = np.may_share_memory(first.to_numpy(), first.iloc[:, 0].to_numpy())
        return self.native.to_numpy() if is_plain else None

    @cached_property
    def _column(self) -> _ColumnReader | None:
        return None if self._matrix is None else _ColumnReader(self._matrix)

    def values(self, position: int) -> Any:
        if self._column is not None:
            return self._column(position)
        array = self._arrays[position]
        return np.ascontiguousarray(array) if isinstance(array, np.ndarray) else array

    def cells(self, position: int) -> Any:
        return self._arrays[position]

    def make_cells(self, position: int, values: Any) -> Any:
        dtype = self._arrays[position].dtype
        if isinstance(dtype, np.dtype):
            return np.asarray(values).astype(dtype)
        return pd.array(values, dtype=dtype)

    def floats(self) -> Array:
        return super().floats() if self._matrix is None else self._matrix

    def take(self, rows: slice | Array) -> Self:
        return type(self)(self.native.iloc[rows])

    def stack(self, variants: Sequence[Variant]) -> Any:
        if self._matrix is not None:
            columns = np.empty((len(self.labels), len(variants), len(self)), self._matrix.dtype)
            _fill(columns.transpose(1, 2, 0), self._matrix, variants)
            flat = columns.reshape(len(self.labels), -1)
            return pd.DataFrame(flat.T, columns=self.native.columns, copy=False)
        frame = pd.DataFrame(
            {j: self._stacked(j, variants) for j in range(len(self.labels))}, copy=False
        )
        frame.columns = self.native.columns
        return frame

    def _stacked(self, position: int, variants: Sequence[Variant]) -> Any:
        own = self._arrays[position]
        join = np.concatenate if isinstance(own, np.ndarray) else type(own)._concat_same_type
        if any(position in variant for variant in variants):
            pieces, index = self._pooled(position, variants)
            column = join(pieces).take(index)
        else:
            column = join([own] * len(variants))
        # Left alone, pandas would turn a column of objects into text or dates.
        return pd.Series(column, dtype=object, copy=False) if own.dtype == object else column

    def with_floats(self, position: int, values: Array, label: Any = None) -> Self:
        frame = self.native.copy(deep=False)
        if position < len(self.labels):
            frame.isetitem(position, values)
        else:
            # scikit-learn refuses a frame that mixes text labels with others.
            named = all(isinstance(name, str) for name in self.labels)
            frame[label if named else max(self.labels) + 1] = values
        return type(self)(frame)

    def select(self, positions: Sequence[int]) -> Self:
        return type(self)(self.native.iloc[:, list(positions)])


class NarwhalsTable(Table):
    def __init__(self, native: Any) -> None:
        self._frame = nw.from_native(native, eager_only=True)
        self._is_arrow = self._frame.implementation.is_pyarrow()
        if self._is_arrow:
            self._frame = nw.from_native(native.unify_dictionaries(), eager_only=True)
        super().__init__(self._frame.to_native(), self._frame.columns)
        self.library = str(self._frame.implementation)

    def values(self, position: int) -> Any:
        series = self.cells(position)
        dtype = series.dtype
        if self._is_arrow and dtype in (nw.Categorical, nw.Enum):
            return series.to_native().to_pandas().array
        if isinstance(dtype, nw.Enum):
            return pd.Categorical(series.to_numpy(), dtype.categories, ordered=True)
        if isinstance(dtype, nw.Datetime) and dtype.time_zone:
            utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
            return pd.array(utc).tz_localize("UTC").tz_convert(dtype.time_zone)
        if dtype.is_integer() and series.null_count():
            return pd.arrays.IntegerArray(
                series.fill_null(0).to_numpy(), series.is_null().to_numpy()
            )
        return series.to_numpy()

    def cells(self, position: int) -> Any:
        return self._frame.get_column(self.labels[position])

    def make_cells(self, position: int, values: Any) -> Any:
        own = self.cells(position)
        if isinstance(values, np.ndarray) and values.dtype == object:
            values = values.tolist()
        elif not isinstance(values, np.ndarray):
            utc = values.tz_convert(None).to_numpy()
            moments = nw.new_series(own.name, utc, backend=own.implementation)
            return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(own.dtype.time_zone)
        if self._is_arrow:
            return nw.from_native(_arrow_like(own.to_native(), values), series_only=True)
        made = nw.new_series(own.name, values, backend=own.implementation).to_native()
        return nw.from_native(made.cast(own.to_native().dtype), series_only=True)

    def take(self, rows: slice | Array) -> Self:
        return type(self)(self._frame[rows].to_native())

    def stack(self, variants: Sequence[Variant]) -> Any:
        columns = []
        for position in sorted({position for variant in variants for position in variant}):
            pieces, index = self._pooled(position, variants)
            name = self.labels[position]
            columns.append(nw.concat([p.alias(name).to_frame() for p in pieces])[name][index])
        return nw.concat([self._frame] * len(variants)).with_columns(*columns).to_native()

    def with_floats(self, position: int, values: Array, label: Any = None) -> Self:
        name = self.labels[position] if position < len(self.labels) else label
        column = nw.new_series(name, values, backend=self._frame.implementation)
        return type(self)(self._frame.with_columns(column).to_native())

    def select(self, positions: Sequence[int]) -> Self:
        return type(self)(self._frame.select(nw.nth(*positions)).to_native())


def _arrow_like(column: Any, values: Any) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not pa.types.is_dictionary(column.type):
        return pa.chunked_array([pa.array(values).cast(column.type)])
    levels = column.chunk(0).dictionary
    codes = pc.index_in(pa.array(values, levels.type), levels).cast(column.type.index_type)
    ordered = column.type.ordered
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)])


def take_rows(X: Any, rows: slice | Array) -> Any:
    """Return some rows of a native table or of a sparse matrix."""
    return as_table(X).take(rows).native


def with_codes(X: Any, categories: Mapping[int, Sequence[Any]]) -> Array:
    """Return X as numbers, with levels as their positions in `categories`, or NaN."""
    if hasattr(X, "toarray"):
        dense: Array = X.toarray()
        return dense
    table = as_table(X)
    for position, levels in categories.items():
        codes = pd.Index(levels).get_indexer(table.values(position))
        table = table.with_floats(position, np.where(codes < 0, np.nan, codes))
    return table.floats()
