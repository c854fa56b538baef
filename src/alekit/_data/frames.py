"""Build result tables in the library that the user's data came in."""

import importlib.util
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd

from alekit._core.arrays import Array


def make_frame(columns: Mapping[str, Array], library: str, zones: Mapping[str, str] = {}) -> Any:
    """Return the columns as a frame. `zones` gives the time zone of columns of UTC times."""
    # A saved result may be opened where the library that it came from is not installed.
    if library not in ("polars", "pyarrow") or importlib.util.find_spec(library) is None:
        frame = nw.from_native(pd.DataFrame(columns))
    else:
        series = {name: _series(name, values, library) for name, values in columns.items()}
        frame = nw.from_dict(series)
    return frame.with_columns(
        nw.col(name).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        for name, zone in zones.items()
    ).to_native()


def _series(name: str, values: Array, library: Any) -> Any:
    if values.dtype != object:
        series = nw.new_series(name, values, backend=library)
        return series.fill_nan(None) if values.dtype.kind == "f" else series
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind in ("integer", "floating", "boolean", "date", "datetime"):
        return nw.new_series(name, values.tolist(), backend=library)
    texts = [None if value is None else str(value) for value in values]
    return nw.new_series(name, texts, nw.String(), backend=library)
