"""One column of any dtype, as sortable numbers and a way back to the user's values."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._core.sample import Sample


@dataclass(frozen=True)
class Coding:
    """What a column's numbers stand for."""

    levels: tuple[Any, ...] | None = None  # the numbers are positions in this list
    declared: bool = False  # the dtype lists the levels, so their order means something
    ordered: bool = False
    time_dtype: np.dtype[Any] | None = None  # the numbers are ticks of this dtype, in UTC
    timezone: Any = None
    decimal: bool = False

    def labels(self, numbers: Array) -> Array:
        """Return the values that results show."""
        if self.levels is not None:
            return objects([self.levels[code] for code in numbers])
        return numbers if self.time_dtype is None else numbers.astype(self.time_dtype)

    def cells(self, numbers: Array) -> Any:
        """Return the values that the model is given."""
        labels = self.labels(numbers)
        if self.decimal:
            return objects([Decimal(str(number)) for number in labels])
        if self.timezone is not None:
            return pd.array(labels).tz_localize("UTC").tz_convert(self.timezone)
        return labels


_PLAIN = Coding()


@dataclass(frozen=True)
class Column:
    numbers: Array
    absent: Array | None  # missing or infinite; None if no row is
    coding: Coding

    def sample(self, weights: Array | None) -> Sample:
        if self.absent is None:
            return Sample.of(self.numbers, weights)
        kept = ~self.absent
        return Sample.of(self.numbers[kept], None if weights is None else weights[kept])

    def floats(self) -> Array:
        numbers = self.numbers.astype(float)
        return numbers if self.absent is None else np.where(self.absent, np.nan, numbers)


def objects(items: Any) -> Array:
    return np.fromiter(items, object, len(items))


def sorted_levels(levels: Any) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=lambda level: (type(level).__name__, str(level)))


def read_column(name: str, values: Any) -> Column:
    """Read a NumPy array or a pandas extension array."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        coding = Coding(tuple(dtype.categories), declared=True, ordered=bool(dtype.ordered))
        return _column(values.codes, values.codes < 0, coding)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        is_whole = dtype.kind != "f" or np.isfinite(values).all()
        return Column(values, None if is_whole else ~np.isfinite(values), _PLAIN)
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return _column(values.view(np.int64), np.isnat(values), Coding(time_dtype=dtype))
    if dtype.kind in "mM":
        return _read_times(pd.Index(values))
    if dtype.kind in "fiu":
        numbers = np.asarray(pd.Series(values).fillna(0))
        return _column(numbers, np.asarray(pd.isna(values)) | ~np.isfinite(numbers), Coding())
    if dtype.kind == "O" and (column := _read_objects(values)) is not None:
        return column
    return _read_levels(name, values)


def _column(numbers: Array, absent: Array | None, coding: Coding) -> Column:
    return Column(numbers, absent if absent is not None and absent.any() else None, coding)


def _read_times(index: Any) -> Column:
    if isinstance(index.dtype, pd.ArrowDtype):
        index = pd.Index(index.array.__arrow_array__().to_pandas())
        if index.dtype == object:
            return read_column("", np.asarray(index))
    timezone = getattr(index, "tz", None)
    times = np.asarray(index if timezone is None else index.tz_convert(None))
    coding = Coding(time_dtype=times.dtype, timezone=timezone)
    return _column(times.view(np.int64), np.isnat(times), coding)


def _read_objects(values: Any) -> Column | None:
    """Read Python objects that are all numbers or all times."""
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind in ("datetime", "timedelta"):
        return _read_times(pd.Index(list(values)))
    if kind not in ("integer", "floating", "mixed-integer-float", "decimal", "date"):
        return None
    missing = np.asarray(pd.isna(values))
    filled = np.where(missing, 0, np.asarray(values, object))
    if kind == "date":
        days = filled.astype("datetime64[D]")
        return _column(days.view(np.int64), missing, Coding(time_dtype=days.dtype))
    numbers = filled.astype(np.int64 if kind == "integer" else float)
    coding = Coding(decimal=kind == "decimal")
    return _column(numbers, missing | ~np.isfinite(numbers), coding)


def _read_levels(name: str, values: Any) -> Column:
    try:
        codes, found = pd.factorize(values)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds values that are neither numbers nor levels ({error}). "
            "Leave it out of `features`."
        ) from error
    seen = found.tolist()
    levels = sorted_levels(seen)
    rank = {level: position for position, level in enumerate(levels)}
    recode = np.array([*(rank[level] for level in seen), -1])
    return _column(recode[codes], codes < 0, Coding(tuple(levels)))
