"""Read a text file or a workbook as cells of text, and find the table among them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alekit._cli.messages import note
from alekit._core.arrays import Array
from alekit._support.checks import listing, unknown
from alekit._support.libraries import require
from alekit._support.limits import MAX_TEXT_BYTES

Rows = list[tuple[int, list[str]]]  # each with its line number

_ROWS_SNIFFED = 200
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_SUMMARY_ROW = re.compile(r"(grand |sub)?(totals?|sum|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    cells: Array  # (rows, columns) of str
    lines: Array
    separator: str | None


def read_text(path: Path, separator: str | None, encoding: str | None, header: int | None) -> Sheet:
    import charset_normalizer
    import clevercsv

    with pd.io.common.get_handle(path, "rb", compression="infer", is_text=False) as opened:
        data = opened.handle.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise ValueError(f"it holds more than {MAX_TEXT_BYTES:,} bytes of text. Use Parquet.")
    # Short texts do not tell legacy code pages apart, so only the commonest is a candidate.
    candidates = [encoding] if encoding else ["utf_8", "utf_16", "utf_16_le", "cp1252"]
    match = charset_normalizer.from_bytes(data, cp_isolation=candidates, threshold=1e9).best()
    if match is None:
        raise ValueError(
            f"it is not text in {listing(candidates)}. Name its encoding, as in --encoding cp932."
        )
    if not encoding and match.encoding == "cp1252":
        note("Read the file as Windows-1252. If names look wrong, give --encoding.")
    text = str(match).removeprefix("\ufeff").replace("\0", "")

    if separator is None:
        sample = "\n".join(text[:100_000].splitlines()[:_ROWS_SNIFFED])
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
        separator = getattr(dialect, "delimiter", "")
        if not separator and text.strip():
            raise ValueError(
                "it is not clear what separates its columns. Give --sep, as in --sep ';'."
            )
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator or ",", skipinitialspace=True
    )
    return _table([(reader.line_num, row) for row in reader], header, separator)


def read_workbook(path: Path, sheet: str | None, header: int | None) -> Sheet:
    calamine = require("python_calamine", "excel", "Reading a workbook")
    book = calamine.CalamineWorkbook.from_path(path)
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(unknown("--sheet", sheet, book.sheet_names, "sheet"))
    names = book.sheet_names if sheet is None else [sheet]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    tables = [found for found in sheets if found.height > 1 and found.width > 1]
    if len(tables) > 1:
        raise ValueError(f"it has several sheets: {listing(s.name for s in tables)}. Give --sheet.")
    rows = tables[0].to_python(skip_empty_area=False) if tables else []
    return _table(
        [(line, [*map(_cell_text, row)]) for line, row in enumerate(rows, 1)], header, None
    )


def _cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    # An exponent marks a true number, which no decimal comma elsewhere can make ambiguous.
    return str(int(value)) if value.is_integer() else f"{value!r}{'e0' * ('e' not in repr(value))}"


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _n_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _table(rows: Rows, header: int | None, separator: str | None) -> Sheet:
    # A row of dashes is a rule, or says that the columns have no units.
    rows = [
        (at, row) for at, row in rows if "".join(row).strip(" \t\xa0-=") and at >= (header or 0)
    ]
    if len(rows) < 2:
        raise ValueError("it has no rows of data.")
    start = 0 if header else _header_position(rows)
    if start:
        note(f"Skipped the text above the header, which is on line {rows[start][0]}.")
    (line, names), body = rows[start], _without_footer(rows[start + 1 :], rows[start][1])
    names = [" ".join(tidy(name).split()) for name in names]
    while not names[-1]:
        names.pop()
    if not body:
        raise ValueError("it has no rows of data.")
    if (
        not header
        and 2 * sum(bool(_NUMBER.fullmatch(name)) for name in names) > len(names)
        and not any(map(str.isalpha, "".join(names)))
    ):
        raise ValueError(
            f"line {line} holds numbers, not column names. Add a header, or give --header-row."
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"line {line} has the column {listing(repeated)} twice. Rename one, or give "
            "--header-row if the names are on another line."
        )
    width = len(names)
    for at, row in body:
        if len(row) != width and (len(row) < width or _n_filled(row[width:])):
            raise ValueError(
                f"line {at} has {len(row)} fields, but the header on line {line} has {width}. "
                "Mend that line, or give --sep or --header-row."
            )
    cells = np.array([row if len(row) == width else row[:width] for _, row in body], object)
    named = [j for j, name in enumerate(names) if name]
    if unnamed := [j + 1 for j, name in enumerate(names) if not name and any(cells[:, j])]:
        note(f"Left out column {listing(unnamed)}, which has no name.")
    return Sheet(
        [names[j] for j in named], cells[:, named], np.array([at for at, _ in body]), separator
    )


def _header_position(rows: Rows) -> int:
    """Return the first row as full as the table's fuller rows. Row labels may lack a name."""
    counts = [_n_filled(row) for _, row in rows[:_ROWS_SNIFFED]]
    full = np.quantile(counts, 0.8, method="lower")
    return next(
        i for i, count in enumerate(counts) if count + (count > 1 and not rows[i][1][0]) >= full
    )


def _without_footer(body: Rows, header: list[str]) -> Rows:
    while body:
        line, row = body[-1]
        first = next(cell.strip() for cell in row if cell.strip())
        is_remark = _n_filled(row) == 1 and _n_filled(header) > 2 and not _NUMBER.fullmatch(first)
        labels = [cell for cell in row if _SUMMARY_ROW.fullmatch(cell.strip())]
        # A word that other rows have too is a level.
        is_total = labels and sum(labels[0] in other for _, other in body) == 1
        if not (is_remark or is_total):
            break
        note(f"Skipped line {line} below the table: {(labels or [first])[0][:60]!r}.")
        body.pop()
    return body
