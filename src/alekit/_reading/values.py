"""Turn a column's cells into numbers, times or levels, and never choose between two readings."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from alekit._reading.flags import Flags
from alekit._reading.table import MISSING, tidied
from alekit._support.messages import note

# These mean missing among numbers and dates. Among text they could be real levels.
_BLANK = r"(?i)[-.\u2013\u2014]{1,2}|none|missing|unknown|n\.a\.|nil|nat|#[a-z/0]+[!?]"
_GROUPING = ",. '\u2019"
_NUMBER = r"(?i)[-+]?(((\d+|[1-9]\d{0,2}([%s]\d{3})+)([%s]\d*)?|[%s]\d+)(e[-+]?\d+)?|inf(inity)?)"
_NUMBERS = {mark: _NUMBER % (_GROUPING.replace(mark, ""), mark, mark) for mark in ".,"}
_WITH_UNIT = r"^([-+]?)([$€£¥]?) ?([-+]?[\d.,][\d.,' ]*?) ?([^\d.,\s]\D{0,11})?$"
_ACCOUNTANTS_MINUS = r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$"
_CLOCK, _YEAR = r"(?:[ T,]+\d\d?:\d\d.*)?", r"(?:\d\d|\d{4})"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_LAST = rf"^(\d\d?)([-/.])(\d\d?)\2{_YEAR}{_CLOCK}$"
_NAMED = rf"(\d\d?[-. ]+{_MONTH}|{_MONTH}\.? \d\d?)[-,. ]+{_YEAR}"
_DATE = rf"(?i)(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_NAMED}){_CLOCK}|\d{{4}}-(0\d|1[0-2])"
_TIME_OF_DAY = r"([01]?\d|2[0-3])[.:][0-5]\d[.:][0-5]\d|([01]\d|2[0-3]):[0-5]\d"
# In short codes, and in genotypes such as AaBb or A/a, case is the meaning.
_CODE = re.compile(r".{0,2}|(?:([a-z])/?\1)+", re.IGNORECASE)
_MANY, _ODDS_OF_A_SLIP = 10, 8
_AS_TEXT = "--categorical {name!r}"


def proven_marks(cells: Any) -> set[str]:
    """Return the decimal marks that some text can only be read with."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str) and {*cell} & {*".,"}}
    each = ([m for m, own in _NUMBERS.items() if re.fullmatch(own, text)] for text in texts)
    return {marks[0] for marks in each if len(marks) == 1}


@dataclass(frozen=True)
class Cells:
    cells: pd.Series  # texts, or a workbook's numbers, by line
    flags: Flags
    file_marks: set[str]

    def values(self, as_levels: bool, known: Collection[str] | None) -> pd.Series:
        """`as_levels` lets numbers and text mix. A model's `known` texts keep its spelling."""
        if known is None and (numbers := self._plain_numbers()) is not None:
            return numbers
        # From here on, each distinct text stands once, by its first line.
        texts = (firsts := self.cells.drop_duplicates()).map(tidied).astype(object)
        texts = texts[~texts.str.casefold().isin(self._markers(texts, known or ()))]
        if known is None:
            typed = texts.str.normalize("NFKC").str.replace("\u2212", "-").str.removeprefix("'")
            found = self._numbers(typed, as_levels) if len(texts) else texts.astype(float)
            found = self._times(typed) if found is None and not as_levels else found
            found = self._levels(texts) if found is None else found
        else:
            spelt = {tidied(text): text for text in known}
            found = texts.map(lambda text: spelt.get(text, text)).astype(object)
        return found.reindex(firsts.index).iloc[pd.factorize(self.cells)[0]]

    def _plain_numbers(self) -> pd.Series | None:
        """Read most columns of numbers at once, which is many times quicker."""
        with suppress(TypeError, ValueError):
            text, marks = "\n".join(self.cells.tolist()), {*(self.flags.decimal or self.file_marks)}
            if all(c not in text or {c} == marks for c in ".,_"):
                cells = [
                    c if c and c != "NA" else "nan" for c in text.replace(",", ".").split("\n")
                ]
                return pd.Series(np.array(cells, float), self.cells.index)
        return None

    def _markers(self, texts: pd.Series, known: Collection[str]) -> set[str]:
        # Beside other two-letter codes, NA is North America or Namibia.
        real = {"na"} if texts.str.fullmatch("[A-Z]{2}").sum() > 2 else set()
        real |= {text.casefold() for text in (*known, *self.flags.not_missing)}
        return MISSING - real | {text.casefold() for text in self.flags.missing}

    def _stop(self, lines: Any, advice: str, **more: str) -> NoReturn:
        name, cell = self.cells.name, tidied(self.cells[lines[0]])
        advice = advice.format(name=name, cell=cell, **more)
        raise ValueError(f"Column {name!r} has {cell!r} on line {lines[0]}, {advice}.")

    def _are_all(self, kind: str, texts: pd.Series, fits: pd.Series, may_mix: bool) -> bool:
        """Tell whether every text fits or is blank. Stop if just a few do not."""
        is_blank = texts.str.fullmatch(_BLANK) & ~texts.isin(self.flags.not_missing)
        strays = texts.index[~fits & ~is_blank]
        if fits.any() and not (may_mix or texts[strays].isin(self.flags.not_missing).all()):
            n_fit, n_stray = (
                self.cells.isin(self.cells[at]).sum() for at in (fits[fits].index, strays)
            )
            if n_fit >= 9 * n_stray or fits.sum() >= max(_MANY, 10 * (len(strays) - 1)):
                advice = "If that means missing, give --na {cell!r}; else mend it, or give"
                self._stop(strays, f"among {kind}. {advice} {_AS_TEXT} or --exclude {{name!r}}")
            if 2 * n_fit >= n_stray:
                note(f"Read {self.cells.name!r} as text: it has {texts[strays[0]]!r} among {kind}.")
        return bool(fits.any()) and not len(strays)

    def _numbers(self, texts: pd.Series, as_levels: bool) -> pd.Series | None:
        if len(texts) >= _MANY and texts.str.fullmatch(r"[\d.,]+").any():
            texts = texts.str.replace(_ACCOUNTANTS_MINUS, r"-\1\2", regex=True)
        sign, before, digits, after = np.transpose(
            texts.str.extract(_WITH_UNIT).to_numpy(na_value="")
        )
        units = (before + after)[(digits != "") & (digits != "0")]
        if (
            not as_levels
            and len(units) >= max(_MANY, 0.9 * len(texts))
            and all(units == units[0])
            and units[0]
        ):
            note(f"Read {self.cells.name!r} without {units[0]!r}. To keep it, give --categorical.")
            texts = texts.where(digits == "", sign + digits)
        is_text = self.cells[texts.index].map(lambda cell: isinstance(cell, str))
        fits = {mark: texts.str.fullmatch(own) | ~is_text for mark, own in _NUMBERS.items()}
        if not self._are_all("numbers", texts, is_number := fits["."] | fits[","], as_levels):
            return None
        own = [mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()]
        shown = [*(self.flags.decimal or own[:1] or self.file_marks)]
        mark = shown[0] if len(shown) == 1 else self._usual_mark(texts[is_number & is_text])
        if len(others := texts.index[is_number & ~fits[mark]]):
            advice = "Write them all one way, check --decimal, or give --exclude {name!r}"
            self._stop(others, f"but its decimal mark is {mark!r}. {advice}")
        plain = texts.str.translate(str.maketrans(dict.fromkeys(_GROUPING) | {mark: "."}))
        return plain.where(is_text, self.cells[texts.index]).where(is_number).astype(float)

    def _usual_mark(self, texts: pd.Series) -> str:
        """Return a point where nothing shows the mark, unless 1.234 could well be thousands."""
        may_group = texts.str.contains(r",|^\d{3}$").any() or self.flags.separator == ";"
        if may_group and len(doubtful := texts.index[texts.str.contains("[.,]")]):
            advice = "Give --decimal . or --decimal , to say which mark is decimal"
            self._stop(doubtful, f"which could have decimals or thousands. {advice}")
        return "."

    def _times(self, texts: pd.Series) -> pd.Series | None:
        parts = texts.str.extract(_YEAR_LAST)[[0, 2]].dropna().astype(int)
        are_dates = len(parts) and parts.min(axis=1).between(1, 12).all()
        if not are_dates and texts.str.fullmatch(_TIME_OF_DAY).all():
            return pd.to_timedelta(
                texts.str.replace(".", ":").where(texts.str.len() > 5, texts + ":00")
            )
        is_date = texts.str.fullmatch(_DATE) | texts.index.isin(parts.index)
        if not self._are_all("dates", texts, is_date, may_mix=False):
            return None
        orders = {order for order, j in (("dmy", 0), ("mdy", 2)) if (parts[j] > 12).any()}
        if len(parts) and len(orders := orders | {self.flags.date_order or ""} - {""}) != 1:
            advice = f"Give --date-order dmy or mdy, and write all dates one way; or {_AS_TEXT}"
            self._stop(parts.index, f"and the day or the month could be first. {advice}")
        groups = texts[is_date].groupby(lambda line: "dmy" in orders and line in parts.index)
        each = (pd.to_datetime(own, "coerce", day, utc=True, format="mixed") for day, own in groups)
        if (dates := pd.concat(each).dt.tz_localize(None)).isna().any():
            advice = f"Mend it, or give --na {{cell!r}} or {_AS_TEXT}"
            self._stop(dates.index[dates.isna()], f"which is not a real date. {advice}")
        late = texts[dates.index[dates > pd.Timestamp.now() + pd.Timedelta(days=366)]]
        if len(lines := late.index[~late.str.contains(r"\d{4}")]):
            self._stop(lines, f"of an unclear century. Write years in full, or give {_AS_TEXT}")
        return dates

    def _levels(self, texts: pd.Series) -> pd.Series:
        """Give a rare slip of case, width or a final period the common spelling."""
        if texts.str.casefold().isin(["true", "false"]).all():
            return texts.str.casefold() == "true"
        # The texts of a column in which most differ are no levels.
        if (choice := self.flags.spellings) == "keep" or 2 * len(texts) > len(self.cells):
            return texts
        sizes = self.cells.value_counts()[self.cells[texts.index]].set_axis(texts.index)
        counts, spellings = sizes.groupby(texts).sum().nlargest(len(texts)), dict[str, str]()
        for text, count in counts.items():
            word = unicodedata.normalize("NFKC", text).removesuffix(".")
            key = text if _CODE.fullmatch(word) and not choice else word.casefold()
            if (usual := spellings.setdefault(key, text)) == text:
                continue
            if not choice and counts[usual] < (_ODDS_OF_A_SLIP if count == 1 else 100 * count):
                advice = "Give --spellings merge if they mean the same, else --spellings keep"
                self._stop(texts.index[texts == text], "and also {usual!r}. " + advice, usual=usual)
            note(f"In {self.cells.name!r}, read {text!r} as {usual!r}. Else give --spellings keep.")
            texts = texts.mask(texts == text, usual)
        return texts
