"""Find the table among a file's rows: past titles, without totals, with one name per column."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from alekit._cli.messages import note
from alekit._core.arrays import Array
from alekit._support.checks import listing

Rows = list[tuple[int, list[str]]]  # each with its line number

ROWS_SNIFFED = 200
_PLAIN_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?")
_SUMMARY_WORD = re.compile(r"(grand |sub)?(totals?|sum|average|mean):?", re.IGNORECASE)
_FEWEST_ROWS_SUMMED = 10


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    cells: Array  # (rows, columns) of str
    lines: Array
    separator: str | None  # None for a workbook


def normalised(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def find_table(rows: Rows, header_line: int | None, separator: str | None) -> Sheet:
    # A row of dashes is a rule, or says that the columns have no units.
    rows = [(at, row) for at, row in rows if "".join(row).strip(" \t\xa0-=")]
    rows = [(at, row) for at, row in rows if at >= (header_line or 0)]
    if len(rows) < 2:
        raise ValueError("it has no rows of data.")
    if {len(row) - 1 for _, row in rows[1:]} == {len(rows[0][1])} != {1} and rows[1][1][-1]:
        # R's write.table leaves its row labels without a place in the header.
        rows[0][1].insert(0, "")
    start = 0 if header_line else _header_position(rows)
    line, header = rows[start]
    if start:
        note(f"Skipped the text above the header, which is on line {line}.")
    body = _without_footer(rows[start + 1 :], header)
    if not body:
        raise ValueError("it has no rows of data.")
    if not header_line and all(_PLAIN_NUMBER.fullmatch(name.strip() or "0") for name in header):
        raise ValueError(
            f"line {line} holds numbers, not column names. Add a header, or give --header-row."
        )

    names = _names(line, header)
    # In a text file, a cell past the header means that its row has slipped.
    while separator is not None and not names[-1]:
        names.pop()
    cells = _cells(body, len(names), line)
    if unnamed := [j + 1 for j, name in enumerate(names) if not name and any(cells[:, j])]:
        note(f"Left out column {listing(unnamed)}, which has no name.")
    named = [j for j, name in enumerate(names) if name]
    lines = np.array([at for at, _ in body])
    return Sheet([names[j] for j in named], cells[:, named], lines, separator)


def _n_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _header_position(rows: Rows) -> int:
    """Return the first row as full as the table's fuller rows. Row labels may lack a name."""
    counts = [_n_filled(row) for _, row in rows[:ROWS_SNIFFED]]
    full = np.quantile(counts, 0.8, method="lower")
    spared = (count > 1 and not row[0] for count, (_, row) in zip(counts, rows, strict=False))
    return next(i for i, spare in enumerate(spared) if counts[i] + spare >= full)


def _names(line: int, header: list[str]) -> list[str]:
    names = [" ".join(normalised(name).split()) for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"line {line} has the column {listing(repeated)} twice. Rename one, or give "
            "--header-row if the names are on another line."
        )
    return names


def _cells(body: Rows, width: int, header_line: int) -> Array:
    for line, row in body:
        if len(row) != width and (len(row) < width or _n_filled(row[width:])):
            raise ValueError(
                f"line {line} has {len(row)} fields, but the header on line {header_line} has "
                f"{width}. Mend that line, or give --sep or --header-row."
            )
    return np.array([row if len(row) == width else row[:width] for _, row in body], object)


def _without_footer(body: Rows, header: list[str]) -> Rows:
    while body and (what := _footer_kind(body, header)):
        note(f"Skipped line {body.pop()[0]}, {what} below the table.")
    return body


def _footer_kind(body: Rows, header: list[str]) -> str | None:
    last = body[-1][1]
    filled = [cell.strip() for cell in last if cell.strip()]
    if len(filled) == 1 and _n_filled(header) > 2 and not _PLAIN_NUMBER.fullmatch(filled[0]):
        return "a remark"
    for word in (cell for cell in last if _SUMMARY_WORD.fullmatch(cell.strip())):
        # A word that other rows have too is a level.
        if sum(word in row for _, row in body) == 1:
            return "a total"
    numbered = [j for j, cell in enumerate(last) if _PLAIN_NUMBER.fullmatch(cell.strip())]
    if len(body) > _FEWEST_ROWS_SUMMED and numbered and all(_is_sum(body, j) for j in numbered):
        return "a total"
    return None


def _is_sum(body: Rows, position: int) -> bool:
    texts = (row[position].strip() for _, row in body if position < len(row))
    *parts, last = (float(t.replace(",", ".")) for t in texts if _PLAIN_NUMBER.fullmatch(t))
    return sum(map(bool, parts)) > 2 and last != 0 and math.isclose(sum(parts), last, rel_tol=1e-6)
