"""Find the table among a file's records: past titles, without totals, with a name per column."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from alekit._reading.records import Dialect, Record
from alekit._support.checks import listing
from alekit._support.messages import note

ROWS_SNIFFED = 200
_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?")
_SUMMARY_WORD = re.compile(r"(grand |sub)?(totals?|sum|average|mean):?", re.IGNORECASE)
_FEWEST_ROWS_SUMMED = 10


@dataclass(frozen=True)
class Sheet:
    dialect: Dialect
    positions: dict[str, int]  # of the named columns
    records: list[Record]


def normalised(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def find_table(text: str, separator: str, header_line: int | None, *, has_margin: bool) -> Sheet:
    """`has_margin` allows notes to the right of the table; else such a row has slipped."""
    dialect = Dialect(separator)
    records = [record for record in dialect.records(text) if record.line >= (header_line or 0)]
    if len(records) < 2:
        raise ValueError("it has no rows of data.")
    head = [dialect.cells(record) for record in records[:ROWS_SNIFFED]]
    if {len(row) - 1 for row in head[1:]} == {len(head[0])} != {1} and head[1][-1]:
        # R's write.table leaves its row labels without a place in the header.
        head[0].insert(0, "")
    start = 0 if header_line else _header_position(head)
    line, header, body = records[start].line, head[start], records[start + 1 :]
    if start:
        note(f"Skipped the text above the header, which is on line {line}.")
    while body and (what := _footer_kind(dialect, body, header)):
        note(f"Skipped line {body.pop().line}, {what} below the table.")
    if not body:
        raise ValueError("it has no rows of data.")
    if not header_line and all(_PLAIN_NUMBER.fullmatch(name.strip() or "0") for name in header):
        raise ValueError(
            f"line {line} holds numbers, not column names. Add a header, or give --header-row."
        )

    names = _names(line, header)
    while not has_margin and not names[-1]:
        names.pop()
    _check_widths(dialect, body, len(names), line)
    filled = {j for row in head[start + 1 :] for j, cell in enumerate(row) if cell.strip()}
    if unnamed := [j + 1 for j, name in enumerate(names) if not name and j in filled]:
        note(f"Left out column {listing(unnamed)}, which has no name.")
    return Sheet(dialect, {name: j for j, name in enumerate(names) if name}, body)


def _n_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _header_position(rows: list[list[str]]) -> int:
    """Return the first row as full as the table's fuller rows. Row labels may lack a name."""
    counts = [_n_filled(row) for row in rows]
    full = np.quantile(counts, 0.8, method="lower")
    return next(i for i, n in enumerate(counts) if n + (n > 1 and not rows[i][0]) >= full)


def _names(line: int, header: list[str]) -> list[str]:
    names = [" ".join(normalised(name).split()) for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"line {line} has the column {listing(repeated)} twice. Rename one, or give "
            "--header-row if the names are on another line."
        )
    return names


def _check_widths(dialect: Dialect, body: list[Record], width: int, header_line: int) -> None:
    for record in body:
        if record.width < width or (
            record.width > width and _n_filled(dialect.cells(record)[width:])
        ):
            raise ValueError(
                f"line {record.line} has {record.width} fields, but the header on line "
                f"{header_line} has {width}. Mend that line, or give --sep or --header-row."
            )


def _footer_kind(dialect: Dialect, body: list[Record], header: list[str]) -> str | None:
    last = [cell.strip() for cell in dialect.cells(body[-1])]
    numbered = [j for j, cell in enumerate(last) if _PLAIN_NUMBER.fullmatch(cell)]
    if _n_filled(last) == 1 and _n_filled(header) > 2 and not numbered:
        return "a remark"
    for word in filter(_SUMMARY_WORD.fullmatch, last):
        # A word that other rows have too is a level.
        if sum(word in record.text for record in body) == 1:
            return "a total"
    is_whole = len(body) > _FEWEST_ROWS_SUMMED and body[0].width == len(last)
    if is_whole and numbered and all(_is_sum(dialect, body, j) for j in numbered):
        return "a total"
    return None


def _is_sum(dialect: Dialect, body: list[Record], position: int) -> bool:
    """Tell whether the column's last number is the sum of the others."""

    def numbers(records: list[Record]) -> list[float]:
        texts = filter(_PLAIN_NUMBER.fullmatch, map(str.strip, dialect.texts(records, position)))
        return [float(text.replace(",", ".")) for text in texts]

    # A sum outweighs its parts, which a few rows can show without reading them all.
    *some, last = numbers(body[:-1][:ROWS_SNIFFED] + body[-1:])
    if sum(map(bool, some)) < 3 or abs(last) <= max(map(abs, some)):
        return False
    return math.isclose(sum(numbers(body[:-1])), last, rel_tol=1e-6)
