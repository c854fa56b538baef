"""The flags that settle what a file leaves open. Each guess has one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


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


def any_spelling(texts: Sequence[str]) -> list[Any]:
    """Return the values of a flag, and the numbers that they stand for."""
    found: list[Any] = [*texts]
    for text in texts:
        with suppress(ValueError):
            found.append(float(text.replace(",", ".")))
    return found
