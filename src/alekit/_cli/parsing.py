"""Turn a sheet's text into numbers, dates or levels, and never guess between two readings."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from alekit._cli.messages import note
from alekit._cli.sheets import Sheet, tidy
from alekit._core.arrays import Array
from alekit._support.checks import listing

_MISSING = frozenset(["", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"])
# Among text these could be real levels.
_MISSING_AMONG_NUMBERS = frozenset(
    [
        "-", "--", "\u2013", "\u2014", ".", "none", "missing", "unknown", "n.a.", "nil", "nat",
        "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    ]
)  # fmt: skip
_MANY_VALUES = 10
_ROWS_AS_EVIDENCE = 2_000


def _number_pattern(mark: str) -> re.Pattern[str]:
    point, group = re.escape(mark), re.escape("," if mark == "." else ".")
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+"
    return re.compile(
        rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?", re.I
    )


_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
_WITH_UNIT = re.compile(r"([-+]?)([$€£¥]?) ?([-+]?[\d.,][\d.,' ]*?) ?([^\d.,\s][^\d]{0,11})?")
_CLOCK = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d\d?\1\d\d?{_CLOCK}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(?:\d\d){{1,2}}{_CLOCK}")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_MONTH = re.compile(
    rf"(?:\d\d?[-. ]+{_MONTH}|{_MONTH}\.? \d\d?)[-,. ]+(?:\d\d){{1,2}}{_CLOCK}", re.I
)


@dataclass(frozen=True)
class Spelling:
    """The flags that settle how a file writes its values."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Texts:
    """A column's distinct texts, with the line on which each first stands."""

    name: str
    texts: list[str]
    counts: Array
    lines: Array

    def where(self, index: int) -> str:
        return f"column {self.name!r} has {self.texts[index]!r} on line {self.lines[index]}"


def _as_typed(text: str) -> str:
    """Undo full-width digits, no-break spaces, the typeset minus and a spreadsheet's apostrophe."""
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").removeprefix("'")


def _marks(text: str) -> str:
    """Return the decimal marks under which the text is a number."""
    return "".join(mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text))


@dataclass(frozen=True)
class Parser:
    sheet: Sheet
    spelling: Spelling

    def column(self, name: str, as_levels: bool) -> Any:
        cells = self.sheet.cells[:, self.sheet.names.index(name)]
        if (numbers := self._plain_numbers(cells)) is not None:
            return _narrowed(numbers)
        codes, distinct = pd.factorize(cells)
        texts = [tidy(text) for text in distinct]
        markers = _MISSING | {text.casefold() for text in self.spelling.missing}
        # Beside other two-letter codes, NA is North America or Namibia.
        n_codes = sum(bool(re.fullmatch("[A-Z]{2}", text)) for text in texts)
        kept = [
            i
            for i, text in enumerate(texts)
            if text.casefold() not in markers
            or (text == "NA" and n_codes > 2 and "NA" not in self.spelling.missing)
        ]
        first_rows = np.unique(codes, return_index=True)[1]
        column = _Texts(
            name,
            [texts[i] for i in kept],
            np.bincount(codes)[kept],
            self.sheet.lines[first_rows][kept],
        )
        values = self._numbers(column, as_levels)
        values = self._dates(column, as_levels) if values is None else values
        values = _levels(column) if values is None else values
        return _narrowed(pd.Series(values, index=kept).reindex(codes).to_numpy())

    def _plain_numbers(self, cells: Array) -> Array | None:
        """The quick way, for a column in which every cell is plainly a number or empty."""
        if self.spelling.missing or self.spelling.decimal == "," or self.sheet.separator == ";":
            return None
        try:
            numbers: Array = np.where(cells == "", "nan", cells).astype(float)
        except ValueError:
            return None
        # Python reads 1_000 as a number, and 1.234 may mean thousands where commas are decimal.
        joined = "".join(cells)
        return None if "_" in joined or ("." in joined and "," in self._file_marks) else numbers

    @cached_property
    def _file_marks(self) -> set[str]:
        """The decimal marks that some cell of the file can only be read with."""
        cells = set(
            self.sheet.cells[: max(_ROWS_AS_EVIDENCE * 20 // len(self.sheet.names), 50)].ravel()
        )
        return {_marks(_as_typed(cell.strip())) for cell in cells if "," in cell or "." in cell} & {
            ".",
            ",",
        }

    def _numbers(self, column: _Texts, as_levels: bool) -> Array | None:
        texts = _without_unit(column.name, [_as_typed(text) for text in column.texts])
        marks = [_marks(text) for text in texts]
        is_number = np.array([bool(mark) for mark in marks], bool)
        if column.texts and not is_number.any():
            return None
        if not _is_clean(column, is_number, "numbers", as_levels):
            return None
        mark = self._decimal_mark(column, texts, marks)
        table = str.maketrans({mark: ".", **dict.fromkeys({",", ".", " ", "'", "\u2019"} - {mark})})
        return np.array(
            [float(t.translate(table)) if m else np.nan for t, m in zip(texts, marks, strict=True)]
        )

    def _decimal_mark(self, column: _Texts, texts: list[str], marks: list[str]) -> str:
        seen = [mark for mark in ".," if mark in marks]
        if mark := self.spelling.decimal or next(iter(seen), None):
            if other := [found for found in seen if found != mark]:
                fix = "Check --decimal." if self.spelling.decimal else "Write them all one way."
                raise ValueError(
                    f"{column.where(marks.index(other[0]))}, but the decimal mark is "
                    f"{mark!r}. {fix}"
                )
            return mark
        doubtful = [i for i, text in enumerate(texts) if marks[i] and ("," in text or "." in text)]
        if len(self._file_marks) == 1:
            return next(iter(self._file_marks))
        if not doubtful or (
            self.sheet.separator != ";" and not any("," in texts[i] for i in doubtful)
        ):
            return "."
        raise ValueError(
            f"{column.where(doubtful[0])}, which could have decimals or thousands. Give "
            "--decimal . or --decimal , to say which mark is decimal."
        )

    def _dates(self, column: _Texts, as_levels: bool) -> Array | None:
        texts = [_as_typed(text) for text in column.texts]
        year_last = [_YEAR_LAST.fullmatch(text) for text in texts]
        is_date = np.array(
            [
                bool(m or _YEAR_FIRST.fullmatch(t) or _NAMED_MONTH.fullmatch(t))
                for t, m in zip(texts, year_last, strict=True)
            ]
        )
        if not is_date.any() or not _is_clean(column, is_date, "dates", as_levels):
            return None
        parts = [(i, int(m[1]), int(m[3])) for i, m in enumerate(year_last) if m]
        orders = {"dmy" for _, a, _ in parts if a > 12} | {"mdy" for _, _, b in parts if b > 12}
        orders |= {self.spelling.date_order} if self.spelling.date_order else set()
        if parts and len(orders) != 1:
            raise ValueError(
                f"{column.where(parts[0][0])}, and it is not clear whether the day or the "
                "month is first. Give --date-order dmy or mdy, and write all dates one way."
            )
        dates = np.full(len(texts), "NaT", "datetime64[us]")
        has_year_last = np.array([match is not None for match in year_last])
        for rows, day_first in (
            (is_date & ~has_year_last, False),
            (has_year_last, "dmy" in orders),
        ):
            found = pd.to_datetime(
                np.array(texts, object)[rows],
                format="mixed",
                dayfirst=day_first,
                utc=True,
                errors="coerce",
            )
            dates[rows] = found.tz_localize(None)
        for index in np.flatnonzero(is_date & np.isnat(dates))[:1]:
            raise ValueError(f"{column.where(index)}, which is not a real date. Mend it.")
        return dates


def _is_clean(column: _Texts, fits: Array, kind: str, as_levels: bool) -> bool:
    """Tell whether all the cells fit or are missing. Raise if just a few do not."""
    is_blank = [text.casefold() in _MISSING_AMONG_NUMBERS for text in column.texts]
    strays = np.flatnonzero(~fits & ~np.array(is_blank, bool))
    if not len(strays) or as_levels:
        return not len(strays)
    share = column.counts[fits].sum() / column.counts.sum()
    if share >= 0.9 or (fits.sum() >= _MANY_VALUES and len(strays) <= fits.sum() / 10 + 1):
        raise ValueError(
            f"{column.where(strays[0])}, among {kind}. If that means missing, give "
            f"--na {column.texts[strays[0]]!r}; else mend it, or give "
            f"--categorical {column.name!r} or --exclude {column.name!r}."
        )
    return False


def _without_unit(name: str, texts: list[str]) -> list[str]:
    """Drop a currency sign or unit, if it is the only one in a column of many values."""
    matches = [_WITH_UNIT.fullmatch(text) for text in texts]
    units = [f"{match[2]}{match[4] or ''}" if match else "" for match in matches]
    if len(set(units) - {""}) != 1 or sum(map(bool, units)) < max(_MANY_VALUES, 0.9 * len(texts)):
        return texts
    note(f"Read column {name!r} as numbers, without {max(units)!r}.")
    return [
        match[1] + match[3] if match else text for match, text in zip(matches, texts, strict=True)
    ]


def _levels(column: _Texts) -> Array:
    """Give words that differ only in case, width or a final period their commonest spelling."""
    if {text.casefold() for text in column.texts} <= {"true", "false"}:
        return np.array([text.casefold() == "true" for text in column.texts])
    spellings: dict[str, str] = {}

    def key(text: str) -> str:
        word = unicodedata.normalize("NFKC", text).removesuffix(".")
        # In short codes, such as the genotypes Aa and AA, case is the meaning.
        return word.casefold() if len(word) > 2 and not _looks_coded(word) else text

    for index in np.argsort(-column.counts, kind="stable"):
        spellings.setdefault(key(column.texts[index]), column.texts[index])
    levels = [spellings[key(text)] for text in column.texts]
    if changed := {a: b for a, b in zip(column.texts, levels, strict=True) if a != b}:
        typed, meant = listing(changed, 5), listing(changed.values(), 5)
        note(f"In column {column.name!r}, read {typed} as {meant}.")
    return np.array(levels, object)


def _looks_coded(word: str) -> bool:
    """Tell whether each letter comes twice in a row, as in the genotype AaBb or A/a."""
    return bool(re.fullmatch(r"(?:([a-z])/?\1)+", word, re.I))


def _narrowed(values: Array) -> Array:
    is_whole = (
        values.dtype.kind == "f" and (np.abs(values) < 2**53).all() and not (values % 1).any()
    )
    return values.astype(np.int64) if is_whole else values
