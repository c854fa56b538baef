"""Plain values as JSON, with labels of other types and arrays under tags."""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.column import objects
from alekit._support.checks import plain

# Labels that JSON lacks, as (tag, class, to JSON, from JSON). A subclass precedes its base.
_LABELS: list[tuple[str, type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    ("float", float, repr, float),
    (
        "timestamp",
        dt.datetime,
        lambda v: (v.isoformat(), getattr(v.tzinfo, "key", None)),
        lambda v: pd.Timestamp(v[0]).tz_convert(v[1]) if v[1] else pd.Timestamp(v[0]),
    ),
    ("date", dt.date, dt.date.isoformat, dt.date.fromisoformat),
    ("time", dt.time, dt.time.isoformat, dt.time.fromisoformat),
    ("duration", dt.timedelta, lambda v: pd.Timedelta(v).isoformat(), pd.Timedelta),
    ("decimal", Decimal, str, Decimal),
    ("bytes", bytes, bytes.hex, bytes.fromhex),
    ("interval", pd.Interval, lambda v: (v.left, v.right, v.closed), lambda v: pd.Interval(*v)),
    ("period", pd.Period, lambda v: (str(v), v.freqstr), lambda v: pd.Period(*v)),
]
LABEL_READERS = {tag: from_json for tag, *_, from_json in _LABELS}
# Only a tag starts with this. A user's key that does gets a second one.
_MARK = "$"


def encode(value: Any, store: Callable[[str, Array], str], path: str = "") -> Any:
    """Return the value for JSON. `store` gets each array with its path, and returns its name."""
    value = plain(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, tuple | list):
        return [encode(item, store, f"{path}/{index}") for index, item in enumerate(value)]
    if isinstance(value, dict):
        # A user's key may not be fit for a file name.
        names = (k if k.isascii() and k.isidentifier() else i for i, k in enumerate(value))
        return {
            _MARK * key.startswith(_MARK) + key: encode(item, store, f"{path}/{name}")
            for (key, item), name in zip(value.items(), names, strict=True)
        }
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biufmM":
            return {f"{_MARK}array": store(path, value)}
        return {f"{_MARK}objects": encode(value.tolist(), store)}
    for tag, cls, to_json, _ in _LABELS:
        if isinstance(value, cls):
            return {_MARK + tag: encode(to_json(value), store)}
    return str(value)


def decode(value: Any, fetch: Callable[[str], Array]) -> Any:
    if isinstance(value, list):
        return tuple(decode(item, fetch) for item in value)
    if not isinstance(value, dict):
        return value
    first = next(iter(value), "")
    if not first.startswith(_MARK) or first.startswith(2 * _MARK):
        return {key.removeprefix(_MARK): decode(item, fetch) for key, item in value.items()}
    readers: dict[str, Callable[[Any], Any]] = {"array": fetch, "objects": objects, **LABEL_READERS}
    return readers[first.removeprefix(_MARK)](decode(value[first], fetch))
