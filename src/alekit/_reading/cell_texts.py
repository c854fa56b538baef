"""A column's distinct texts, and whether they are all of one kind."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alekit._core.arrays import Array
from alekit._support.messages import note

MANY_VALUES = 10
# These mean missing among numbers and dates. Among text they could be real levels.
_BLANKS = frozenset([
    "-", "--", "\u2013", "\u2014", ".", "none", "missing", "unknown", "n.a.", "nil", "nat",
    "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
])  # fmt: skip


def as_typed(text: str) -> str:
    """Undo full-width digits, no-break spaces, the typeset minus and a spreadsheet's apostrophe."""
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").removeprefix("'")


@dataclass(frozen=True)
class CellTexts:
    name: str
    texts: list[str]
    counts: Array
    lines: Array  # on which each text first stands
    as_levels: bool  # the user said so

    @cached_property
    def typed(self) -> list[str]:
        return [as_typed(text) for text in self.texts]

    def where(self, index: int) -> str:
        return f"column {self.name!r} has {self.texts[index]!r} on line {self.lines[index]}"

    def are_all(self, kind: str, fits: Array) -> bool:
        """Tell whether every text fits or is blank. Raise if just a few do not."""
        is_blank = np.array([text.casefold() in _BLANKS for text in self.texts], bool)
        strays = np.flatnonzero(~fits & ~is_blank)
        if not fits.any() or not len(strays) or self.as_levels:
            return bool(fits.any()) and not len(strays)
        share, found = self.counts[fits].sum() / self.counts.sum(), self.where(strays[0])
        if share >= 0.9 or (fits.sum() >= MANY_VALUES and len(strays) <= fits.sum() / 10 + 1):
            raise ValueError(
                f"{found}, among {kind}. If that means missing, give --na "
                f"{self.texts[strays[0]]!r}; else mend it, or give --categorical {self.name!r} "
                f"or --exclude {self.name!r}."
            )
        if share >= 0.3:
            note(f"Read as text, although {share:.0%} of its cells are {kind}: {found}.")
        return False
