"""Grid points as text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from alekit._core.arrays import Array


def missing_label(others: Iterable[Any]) -> str:
    """Return a name for the missing value that no real level has."""
    label, taken = "(missing)", set(map(str, others))
    while label in taken:
        label = f"({label})"
    return label


def as_texts(points: Array, timezone: Any = None) -> list[str]:
    """Return the shortest readable texts that still tell the points apart."""
    if points.dtype.kind == "M":
        times = pd.DatetimeIndex(points)
        if timezone is not None:
            times = times.tz_localize("UTC").tz_convert(timezone)
        return list(times.astype(str))
    if points.dtype.kind == "m":
        return list(pd.TimedeltaIndex(points).astype(str))
    if points.dtype.kind != "f":
        return [str(point) for point in points]
    for digits in range(6, 18):
        texts = [np.format_float_positional(p, digits, fractional=False, trim="-") for p in points]
        if len(set(texts)) == len(texts):
            break
    return texts
