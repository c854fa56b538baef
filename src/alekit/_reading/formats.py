"""Open a file with the library for its format: as rows of cells, or as a frame that has types."""

import csv
import io
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from alekit._reading.flags import Flags, any_spelling
from alekit._support.checks import listing, unknown
from alekit._support.libraries import require
from alekit._support.limits import MAX_TEXT_BYTES
from alekit._support.messages import note

Lines = dict[int, tuple[Any, ...]]  # each row's cells, by the line that it starts on

_LABELLED = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".xpt": "xport"}
_LABELLED[".sas7bdat"] = "sas7bdat"


def open_file(path: Path, flags: Flags) -> tuple[Lines | pd.DataFrame, Flags]:
    """Also return the flags, with the separator that was found."""
    if (suffix := path.suffix.lower()) in (".parquet", ".pq", ".feather", ".arrow"):
        require("pyarrow", "parquet", "Reading Parquet or Feather")
        frame = (pd.read_parquet if suffix in (".parquet", ".pq") else pd.read_feather)(path)
        return frame.reset_index(drop=not any(frame.index.names)).rename(columns=str), flags
    if suffix in _LABELLED:
        return _labelled(path, _LABELLED[suffix], flags), flags
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _workbook(path, flags.sheet), flags
    lines = _lines(path, flags.encoding)
    first, last = max((flags.header_row or 0) - 1, 0), flags.last_row
    separator = flags.separator or _separator(lines[first:last][:200])
    rows = _aligned(lines, first, last) if separator == " " else _cells(lines, separator)
    return rows, replace(flags, separator=separator)


def _labelled(path: Path, kind: str, flags: Flags) -> pd.DataFrame:
    library = require("pyreadstat", "stats", "Reading a Stata, SPSS or SAS file")
    frame, about = getattr(library, f"read_{kind}")(path)
    catalogs = path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")
    for catalog in filter(Path.exists, catalogs if kind == "sas7bdat" else ()):
        about.value_labels |= library.read_sas7bcat(catalog)[1].value_labels
    for name, key in about.variable_to_label.items() if flags.value_labels else ():
        frame[name] = frame[name].mask(frame[name].isin(any_spelling(flags.missing)))
        labels, codes = about.value_labels.get(key, {}), sorted(frame[name].dropna().unique())
        if len({labels[code] for code in codes if code in labels}) == len(codes):
            frame[name] = pd.Categorical(frame[name], codes).rename_categories(labels)
        elif labels:
            note(f"Kept the codes of {name!r}, since not each has a label of its own.")
    return frame


def _workbook(path: Path, sheet: str | None) -> Lines:
    book = require("python_calamine", "excel", "Reading a workbook").load_workbook(path)
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(unknown("--sheet", sheet, book.sheet_names, "sheet"))
    names = book.sheet_names if sheet is None else [sheet]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    if len(tables := [own for own in sheets if own.height > 1 and own.width > 1]) > 1:
        raise ValueError(f"it has several sheets: {listing(s.name for s in tables)}. Give --sheet.")
    rows = tables[0].to_python(skip_empty_area=False) if tables else []
    return {
        n: (*(c if type(c) is float else str(c) for c in row),) for n, row in enumerate(rows, 1)
    }


def _lines(path: Path, encoding: str | None) -> list[str]:
    from bs4 import UnicodeDammit

    with pd.io.common.get_handle(path, "rb", compression="infer", is_text=False) as opened:
        data = opened.handle.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise ValueError(f"it holds more than {MAX_TEXT_BYTES:,} bytes of text. Use Parquet.")
    encodings = [encoding] if encoding else ["utf-8", "cp1252"]
    decoded = UnicodeDammit(data, user_encodings=encodings)
    is_expected = (decoded.original_encoding or "").startswith((*encodings, "utf-"))
    if data and (decoded.contains_replacement_characters or not is_expected):
        raise ValueError("its format or encoding is unknown. If it is text, give --encoding.")
    if decoded.original_encoding == "cp1252" != encoding:
        note("Read the file as Windows-1252. If names look wrong, give --encoding.")
    return list(io.StringIO((decoded.unicode_markup or "").replace("\0", ""), newline=None))


def _aligned(lines: list[str], first: int, last: int | None) -> Lines:
    rows = _cells([line.expandtabs().strip() + "\n" for line in lines], " ")
    if len({len(row) for row in list(rows.values())[first + 1 : last] if row}) > 1:
        # Empty cells, or spaces within cells, leave only the alignment to go by.
        text = io.StringIO("".join(lines[first:last]))
        options = {"dtype": str, "na_filter": False, "skip_blank_lines": False}
        aligned = pd.read_fwf(text, header=None, infer_nrows=len(lines), **options).fillna("")
        if aligned.shape[1] >= len(rows.get(first + 1, ())) > 1:
            return dict(enumerate(aligned.itertuples(index=False, name=None), first + 1))
    return rows


def _separator(lines: list[str]) -> str:
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("".join(lines)[:100_000], delimiters=[",", ";", "\t", "|"])
    separator = getattr(dialect, "delimiter", "")
    is_padded = all("  " in line.strip() for line in lines[1:] if line.strip())
    return separator if separator and not (separator == "\t" and is_padded) else " "


def _cells(lines: list[str], separator: str) -> Lines:
    read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    reader, rows, line = read(lines), {}, 1
    for cells in reader:
        try:
            # A stray quotation mark would swallow the lines up to the next.
            if reader.line_num > line:
                next(read(lines[line - 1 : reader.line_num], strict=True))
        except csv.Error:
            raise ValueError(f"a quotation mark on line {line} is not closed. Mend it.") from None
        rows[line], line = tuple(cells), reader.line_num + 1
    return rows
