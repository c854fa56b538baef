"""The flags that settle what a file leaves open. Each guess has one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Flags:
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None  # 0 if there is no header
    last_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    spellings: str | None = None  # "keep" or "merge"
    value_labels: bool = True
