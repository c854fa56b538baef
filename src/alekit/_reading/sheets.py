"""Read a text file or a workbook as cells of text."""

import csv
import io
from pathlib import Path
from typing import Any

import pandas as pd

from alekit._reading.table_finder import ROWS_SNIFFED, Sheet, find_table
from alekit._support.checks import listing, unknown
from alekit._support.libraries import require
from alekit._support.limits import MAX_TEXT_BYTES
from alekit._support.messages import note

# Short texts do not tell legacy code pages apart, so only the commonest is a candidate, and last.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def _decoded(data: bytes, encoding: str | None) -> str:
    import charset_normalizer

    if encoding is not None:
        return data.decode(encoding)
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9)
    if not matches:
        raise ValueError(
            "alekit reads CSV, TSV, Parquet and workbooks. If this is text, name its encoding, "
            "as in --encoding cp932."
        )
    match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding))
    if match.encoding == "cp1252":
        note("Read the file as Windows-1252. If names look wrong, give --encoding.")
    return str(match)


def read_text(path: Path, separator: str | None, encoding: str | None, header: int | None) -> Sheet:
    import clevercsv

    with pd.io.common.get_handle(path, "rb", compression="infer", is_text=False) as opened:
        data = opened.handle.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise ValueError(f"it holds more than {MAX_TEXT_BYTES:,} bytes of text. Use Parquet.")
    text = _decoded(data, encoding).removeprefix("\ufeff").replace("\0", "")

    if separator is None:
        sample = "\n".join(text[:100_000].splitlines()[:ROWS_SNIFFED])
        dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
        separator = getattr(dialect, "delimiter", "")
        if not separator and text.strip():
            raise ValueError(
                "it is not clear what separates its columns. Give --sep, as in --sep ';'."
            )
    return find_table(text, separator or ",", header, has_margin=False)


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
    text = io.StringIO()
    csv.writer(text).writerows([*map(_cell_text, row)] for row in rows)
    return find_table(text.getvalue(), ",", header, has_margin=True)


def _cell_text(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    # An exponent marks a true number, which no decimal comma elsewhere can make ambiguous.
    return str(int(value)) if value.is_integer() else f"{value!r}{'e0' * ('e' not in repr(value))}"
