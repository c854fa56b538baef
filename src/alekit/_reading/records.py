"""Delimited text as records, which are split into cells only when needed."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from alekit._core.arrays import Array


class Record(NamedTuple):
    line: int
    text: str
    width: int


@dataclass(frozen=True)
class Dialect:
    separator: str

    def records(self, text: str) -> list[Record]:
        """Return the records that hold something. A row of dashes is only a rule."""
        lines = list(io.StringIO(text, newline=None))
        reader, blank = self._reader(lines), f' \t\xa0\n"-={self.separator}'
        found, start = [], 0
        for cells in reader:
            record = "".join(lines[start : reader.line_num])
            if record.strip(blank):
                found.append(Record(start + 1, record, len(cells)))
            start = reader.line_num
        return found

    def cells(self, record: Record) -> list[str]:
        cells: list[str] = next(self._reader([record.text]))
        return cells

    def _reader(self, lines: Sequence[str]) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    def columns(self, records: Sequence[Record], positions: Sequence[int], **options: Any) -> Any:
        """Parse these columns of all the records with pandas, which is many times quicker."""
        frame = pd.read_csv(
            io.BytesIO("".join([record.text for record in records]).encode()),
            sep=self.separator,
            header=None,
            usecols=positions,
            skipinitialspace=True,
            keep_default_na=False,
            low_memory=False,
            **options,
        )
        if len(frame) != len(records):
            raise ValueError("its quotation marks do not pair up. Mend them.")
        return frame

    def texts(self, records: Sequence[Record], position: int) -> Array:
        cells: Array = self.columns(records, [position], dtype=object)[position].to_numpy()
        return cells
