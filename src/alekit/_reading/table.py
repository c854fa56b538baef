"""Find the table among a file's rows. A row is left out only if the data show that it is none."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from alekit._reading.flags import Flags
from alekit._reading.formats import Lines
from alekit._support.checks import listing
from alekit._support.messages import note

ROWS_SNIFFED = 200
MISSING = {"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "\\n"}
_NUMBER = re.compile(r" *[-+]?(\d+([.,]\d+)?|\.\d+)([eE][-+]?\d+)? *")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_BLANK = " \t\xa0-="  # a row of dashes is only a rule
_PARTS_OF_A_SUM = 10  # so many numbers do not add up to the next by chance


def tidied(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else unicodedata.normalize("NFC", cell).strip()


def find_table(rows: Lines, flags: Flags) -> pd.DataFrame:
    """Return the cells, with their lines as the index."""
    wanted = range(flags.header_row or 0, 1 + (flags.last_row or 2**62))
    has_header = flags.header_row != 0
    lines = [n for n, row in rows.items() if n in wanted and any(str(c).strip(_BLANK) for c in row)]
    if len(lines) <= has_header:
        raise ValueError("The file has no rows of data.")
    head = [rows[n] for n in lines[:ROWS_SNIFFED]]
    names = [f"V{j + 1}" for j in range(len(head[0]))]
    if has_header:
        if {len(row) - 1 for row in head[1:]} == {len(names)} != {1} and head[1][-1]:
            head[0] = ("", *head[0])  # R's write.table leaves its row labels out of the header
        start = 0 if flags.header_row else _header_position(head, lines)
        names, lines = [" ".join(tidied(name).split()) for name in head[start]], lines[start + 1 :]
    if not lines:
        raise ValueError("The file has no rows of data below its header. Check --header-row.")
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"The header has {listing(twice)} twice. Rename one, or give --header-row."
        )
    width = max(j for j, name in enumerate(names) if name) + 1
    numeric = _numeric([rows[n] for n in lines[:3]])
    if not flags.last_row and (count := _n_remarks(rows, lines, numeric, width)):
        note(
            f"Skipped the remarks from line {lines[-count]} on. If they are data, give --last-row."
        )
        del lines[-count:]
    _check_rows(rows, lines, names, width, numeric)
    cells = np.array([rows[n][:width] for n in lines], object)
    table = pd.DataFrame(cells, np.array(lines), names[:width], object, copy=False)
    has_margin = len(names) > width and any(any(rows[n][width:]) for n in lines)
    if has_margin or ("" in table and (table[[""]] != "").any(axis=None)):
        note("Left out the columns that have no name.")
    table = table.drop(columns="", errors="ignore")
    return table.iloc[:-1] if not flags.last_row and _ends_in_total(table) else table


def _numeric(rows: Sequence[Sequence[Any]]) -> set[int]:
    """Return the columns that hold a number in each of the rows."""
    each = [{j for j, cell in enumerate(row) if _NUMBER.fullmatch(str(cell))} for row in rows]
    return set.intersection(*each) if each else set()


def _filled(row: Sequence[Any]) -> list[int]:
    return [j for j, cell in enumerate(row) if tidied(cell)]


def _header_position(rows: list[tuple[Any, ...]], lines: list[int]) -> int:
    """Return the first row that is as full as the table's. Row labels may lack their names."""
    filled = [*map(_filled, rows)]
    margin, full = min(filled)[0], np.quantile([*map(len, filled)], 0.8, method="lower")
    sizes = (len(own) + (own[0] - margin) * (len(own) > 1 or full == 2) for own in filled)
    start = next(index for index, size in enumerate(sizes) if size >= full)

    def is_data(index: int) -> bool:
        own, *below = rows[index:]
        if numeric := _numeric(below[:3]):
            return numeric <= _numeric([own])
        return all(any(row[j : j + 1] == (cell,) for row in below) for j, cell in enumerate(own))

    start -= bool(start and is_data(start) and 2 * len(filled[start - 1]) > full)
    if is_data(start):
        raise ValueError(
            f"Line {lines[start]} looks like data, not like column names. Give --no-header, or "
            f"--header-row {lines[start]} if they are the names."
        )
    if any(_numeric(rows[index : index + 3]) for index in range(start - 2)):
        _second_table(dict(zip(lines, rows, strict=False)), lines[start])
    if start:
        note(f"Took line {lines[start]} as the header. If it is not, give --header-row.")
    return start


def _second_table(rows: Lines, line: int) -> NoReturn:
    while len(_filled(rows.get(line - 1, ()))) == 1:
        line -= 1  # it has a title
    raise ValueError(
        f"A second table starts on line {line}. Give --last-row {line - 1} for the first, or "
        "--header-row with the line of the second one's column names."
    )


def _check_rows(
    rows: Lines, lines: list[int], names: list[str], width: int, numeric: set[int]
) -> None:
    for index, line in enumerate(lines):
        row = rows[line]
        is_ragged = len(row) < width or (len(row) > len(names) and any(row[width:]))
        is_break = is_ragged or line > lines[index - 1] + 1 or row[width - 1] == names[width - 1]
        if is_break and 1 < index < len(lines) - 1:
            words = {j for j in _filled(row) if tidied(row[j]).casefold() not in MISSING}
            is_set_apart = is_ragged and not rows.get(line - 1, True)
            if is_set_apart or (words & numeric and not _numeric([row])):
                _second_table(rows, line)
        if is_ragged:
            raise ValueError(
                f"Line {line} has {len(row)} fields, but the table has {width} columns. Mend that "
                "line, or give --sep, --header-row or --last-row."
            )


def _n_remarks(rows: Lines, lines: list[int], numeric: set[int], width: int) -> int:
    """Count the last rows of one text: without fields, set apart, or words among numbers."""
    found = 0
    for count, (line, before) in enumerate(itertools.pairwise(reversed(lines)), 1):
        first, *more = _filled(row := rows[line])
        if more or width == 1 or _numeric([row]):
            break
        is_words = len(row[first].split()) > 1
        if len(row) < width or (is_words and (first in numeric or line > before + 1)):
            found = count
    return found


def _ends_in_total(table: pd.DataFrame) -> bool:
    last, end = table.iloc[-1], table.index[-1]
    # A word that other rows have too is a level.
    named = [
        line
        for line in dict.fromkeys([*table.index[-3:], table.index[0]])
        for name, cell in table.loc[line].items()
        if _TOTAL.fullmatch(tidied(cell)) and (table[name] == cell).sum() == 1
    ]
    sums = [
        _is_sum(table.iloc[:, j], 2 if end in named else _PARTS_OF_A_SUM) for j in _numeric([last])
    ]
    if any(sums) and (end in named or all(sums)):
        note(f"Skipped line {end}, the total of the others. To keep it, give --last-row {end}.")
        return True
    if named or any(sums):
        line = [*named, end][0]
        fix = "remove it" if line == table.index[0] else f"give --last-row {line - 1}"
        raise ValueError(
            f"Line {line} looks like a total, but is not plainly the sum of the rows above. If it "
            f"is one, {fix}, and remove any subtotals; else give --last-row {end}."
        )
    return False


def _is_sum(cells: pd.Series, fewest: int) -> bool:
    def numbers(some: pd.Series) -> Any:
        return pd.to_numeric(some.astype(str).str.replace(",", "."), "coerce").fillna(0).to_numpy()

    # A sum is not among its parts, which a few of them can show without reading them all.
    some, [total] = numbers(cells.iloc[:-1][:ROWS_SNIFFED]), numbers(cells.iloc[-1:])
    if np.count_nonzero(some) < fewest or some.min() <= total <= some.max():
        return False
    return bool(np.isclose(numbers(cells.iloc[:-1]).sum(), total, 1e-6, 0))
