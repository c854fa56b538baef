"""Dates with the year first or last, or with a named month."""

import re

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._reading.cell_texts import CellTexts

_CLOCK = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR = r"(?P<year>\d\d|\d{4})"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d\d?\1\d\d?{_CLOCK}|\d{{4}}-(?:0\d|1[0-2])")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2{_YEAR}{_CLOCK}")
_NAMED_MONTH = re.compile(
    rf"(?:\d\d?[-. ]+{_MONTH}|{_MONTH}\.? \d\d?)[-,. ]+{_YEAR}{_CLOCK}", re.IGNORECASE
)


def parse_dates(column: CellTexts, order: str | None) -> Array | None:
    """Return the dates; those with a time zone in UTC."""
    matches = [
        _YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text) or _NAMED_MONTH.fullmatch(text)
        for text in column.typed
    ]
    is_date = np.array(list(map(bool, matches)), bool)
    if not column.are_all("dates", is_date):
        return None
    year_last = {i: match for i, match in enumerate(matches) if match and match.re is _YEAR_LAST}
    dates, texts = np.full(len(matches), "NaT", "datetime64[us]"), np.array(column.typed, object)
    dates[is_date] = _read(texts[is_date], day_first=False)
    if year_last and _is_day_first(column, year_last, order):
        dates[[*year_last]] = _read(texts[[*year_last]], day_first=True)

    next_year = np.datetime64("today") + np.timedelta64(366, "D")
    for index, match in enumerate(matches):
        if match and np.isnat(dates[index]):
            raise ValueError(f"{column.where(index)}, which is not a real date. Mend it.")
        if match and len(match.groupdict().get("year", "")) == 2 and dates[index] > next_year:
            raise ValueError(f"{column.where(index)}, of an unclear century. Write years in full.")
    return dates


def _read(texts: Array, day_first: bool) -> Array:
    found = pd.to_datetime(texts, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return np.asarray(found.tz_localize(None))


def _is_day_first(column: CellTexts, matches: dict[int, re.Match[str]], given: str | None) -> bool:
    orders = {given} if given else set()
    orders |= {"dmy" for match in matches.values() if int(match[1]) > 12}
    orders |= {"mdy" for match in matches.values() if int(match[3]) > 12}
    if len(orders) != 1:
        raise ValueError(
            f"{column.where(min(matches))}, and it is not clear whether the day or the month is "
            "first. Give --date-order dmy or mdy, and write all dates one way."
        )
    return "dmy" in orders
