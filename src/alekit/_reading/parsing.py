"""Turn a sheet's text into numbers, dates or levels, and never guess between two readings."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._reading.cell_texts import CellTexts
from alekit._reading.parse_dates import parse_dates
from alekit._reading.parse_numbers import narrowed, parse_numbers, proven_marks
from alekit._reading.table_finder import Sheet, normalised
from alekit._support.checks import listing
from alekit._support.messages import note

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
        sheet, position = self.sheet, self.sheet.positions[name]
        quick = self._quickly_read[position]
        if not as_text and self._are_plain_numbers(quick):
            return narrowed(quick.to_numpy())
        is_text = pd.api.types.infer_dtype(quick) == "string"
        cells = quick.fillna("") if is_text else sheet.dialect.texts(sheet.records, position)
        codes, distinct = pd.factorize(cells)
        texts = [normalised(text) for text in distinct]
        kept = np.flatnonzero(self._has_value(texts))
        lines = self._lines[np.unique(codes, return_index=True)[1]]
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
        values = parse_numbers(
            column, spelling.decimal, self._file_marks, self.sheet.dialect.separator
        )
        if values is None:
            values = parse_dates(column, spelling.date_order)
        return _levels(column) if values is None else values

    def _are_plain_numbers(self, values: pd.Series) -> bool:
        """Tell whether pandas' reading stands. With an unproven mark, 1.234 may mean thousands."""
        is_mark_known = self.spelling.decimal is not None or len(self._file_marks) == 1
        is_sure = values.dtype.kind == "i" or (values.dtype.kind == "f" and is_mark_known)
        return is_sure and not self.spelling.missing

    @cached_property
    def _quickly_read(self) -> pd.DataFrame:
        return self.sheet.dialect.columns(
            self.sheet.records,
            list(self.sheet.positions.values()),
            na_values=[""],
            decimal=self.spelling.decimal or max(self._file_marks, default="."),
        )

    @cached_property
    def _file_marks(self) -> set[str]:
        first = self.sheet.records[: max(_CELLS_AS_EVIDENCE // len(self.sheet.positions), 50)]
        return proven_marks({cell for record in first for cell in self.sheet.dialect.cells(record)})

    @cached_property
    def _lines(self) -> Array:
        return np.array([record.line for record in self.sheet.records])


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
