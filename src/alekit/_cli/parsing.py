"""Turn a sheet's text into numbers, dates or levels, and never guess between two readings."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from alekit._cli.cell_texts import CellTexts
from alekit._cli.messages import note
from alekit._cli.parse_dates import parse_dates
from alekit._cli.parse_numbers import narrowed, parse_numbers, proven_marks
from alekit._cli.table_finder import Sheet, normalised
from alekit._core.arrays import Array
from alekit._support.checks import listing

_MISSING = frozenset(["", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"])
_CELLS_AS_EVIDENCE = 20_000
# In short codes, and in genotypes such as AaBb or A/a, case is the meaning.
_CODE = re.compile(r".{0,2}|(?:([a-z])/?\1)+", re.IGNORECASE)


@dataclass(frozen=True)
class Spelling:
    """The flags that settle how a file writes its values."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parser:
    sheet: Sheet
    spelling: Spelling

    def column(self, name: str, *, as_levels: bool, as_text: bool) -> Array:
        """Return a column. `as_levels` lets numbers and text mix; `as_text` reads no numbers."""
        cells = self.sheet.cells[:, self.sheet.names.index(name)]
        if not as_text and (numbers := self._plain_numbers(cells)) is not None:
            return narrowed(numbers)
        codes, distinct = pd.factorize(cells)
        texts = [normalised(text) for text in distinct]
        kept = np.flatnonzero(self._has_value(texts))
        lines = self.sheet.lines[np.unique(codes, return_index=True)[1]]
        counts = np.bincount(codes)
        column = CellTexts(name, [texts[i] for i in kept], counts[kept], lines[kept], as_levels)
        values = np.array(column.texts, object) if as_text else self._values(column)
        return narrowed(pd.Series(values, index=kept).reindex(codes).to_numpy())

    def _has_value(self, texts: list[str]) -> list[bool]:
        markers = _MISSING
        # Beside other two-letter codes, NA is North America or Namibia.
        if sum(bool(re.fullmatch("[A-Z]{2}", text)) for text in texts) > 2:
            markers -= {"na"}
        markers |= {text.casefold() for text in self.spelling.missing}
        return [text.casefold() not in markers for text in texts]

    def _values(self, column: CellTexts) -> Array:
        if not column.texts:
            return np.empty(0)
        spelling = self.spelling
        values = parse_numbers(column, spelling.decimal, self._file_marks, self.sheet.separator)
        if values is None:
            values = parse_dates(column, spelling.date_order)
        return _levels(column) if values is None else values

    def _plain_numbers(self, cells: Array) -> Array | None:
        """The quick way, for a column in which every cell is plainly a number or empty."""
        if self.spelling.missing or self.spelling.decimal == ",":
            return None
        try:
            numbers: Array = np.where(cells == "", "nan", cells).astype(float)
        except ValueError:
            return None
        # Python reads 1_000 as a number, and 1.234 may mean thousands.
        joined = "".join(cells)
        return None if "_" in joined or ("." in joined and self._file_marks != {"."}) else numbers

    @cached_property
    def _file_marks(self) -> set[str]:
        return proven_marks(set(self.sheet.cells.flat[:_CELLS_AS_EVIDENCE]))


def _levels(column: CellTexts) -> Array:
    """Give words that differ only in case, width or a final period their commonest spelling."""
    if {text.casefold() for text in column.texts} <= {"true", "false"}:
        return np.array([text.casefold() == "true" for text in column.texts])
    spellings: dict[str, str] = {}
    for index in np.argsort(-column.counts, kind="stable"):
        spellings.setdefault(_word(column.texts[index]), column.texts[index])
    levels = [spellings[_word(text)] for text in column.texts]
    if changed := {a: b for a, b in zip(column.texts, levels, strict=True) if a != b}:
        typed, meant = listing(changed, 5), listing(changed.values(), 5)
        note(f"In column {column.name!r}, read {typed} as {meant}.")
    return np.array(levels, object)


def _word(text: str) -> str:
    word = unicodedata.normalize("NFKC", text).removesuffix(".")
    return text if _CODE.fullmatch(word) else word.casefold()
