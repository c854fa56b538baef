"""Numbers with either decimal mark, thousands marks, and a currency sign or unit."""

import re
from collections.abc import Iterable

import numpy as np

from alekit._core.arrays import Array
from alekit._reading.cell_texts import MANY_VALUES, CellTexts, as_typed
from alekit._support.messages import note

_GROUP_MARKS = ",. '\u2019"
_WITH_UNIT = re.compile(r"([-+]?)([$€£¥]?) ?([-+]?[\d.,][\d.,' ]*?) ?([^\d.,\s][^\d]{0,11})?")


def _pattern(mark: str) -> re.Pattern[str]:
    point, groups = re.escape(mark), re.escape(_GROUP_MARKS.replace(mark, ""))
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+"
    digits = rf"(?:{whole})(?:{point}\d*)?|{point}\d+"
    return re.compile(rf"[-+]?(?:(?:{digits})(?:e[-+]?\d+)?|inf(?:inity)?)", re.IGNORECASE)


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def _marks(text: str) -> str:
    """Return the decimal marks under which the text is a number."""
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text))


def proven_marks(texts: Iterable[str]) -> set[str]:
    """Return the decimal marks that some text can only be read with."""
    found = {_marks(as_typed(text.strip())) for text in texts if "," in text or "." in text}
    return found & _PATTERNS.keys()


def parse_numbers(
    column: CellTexts, given_mark: str | None, file_marks: set[str], separator: str
) -> Array | None:
    texts = _without_unit(column)
    marks = [_marks(text) for text in texts]
    if not column.are_all("numbers", np.array(list(map(bool, marks)), bool)):
        return None
    mark = given_mark or next((found for found in marks if len(found) == 1), None)
    if mark is None:
        mark = min(file_marks) if len(file_marks) == 1 else _usual_mark(column, texts, separator)
    for index, found in enumerate(marks):
        if found and mark not in found:
            fix = "Check --decimal." if given_mark else "Write them all one way."
            raise ValueError(f"{column.where(index)}, but the decimal mark is {mark!r}. {fix}")
    plain = str.maketrans(dict.fromkeys(_GROUP_MARKS) | {mark: "."})
    pairs = zip(texts, marks, strict=True)
    return np.array([float(text.translate(plain)) if found else np.nan for text, found in pairs])


def _usual_mark(column: CellTexts, texts: list[str], separator: str) -> str:
    """Return a point where nothing shows the mark, unless 1.234 could well be thousands."""
    doubtful = [i for i, text in enumerate(texts) if _marks(text) and set(text) & {",", "."}]
    has_commas = any("," in texts[index] for index in doubtful)
    has_hundreds = any(text.isdecimal() and len(text) == 3 for text in texts)
    if doubtful and (has_commas or has_hundreds or separator == ";"):
        raise ValueError(
            f"{column.where(doubtful[0])}, which could have decimals or thousands. Give "
            "--decimal . or --decimal , to say which mark is decimal."
        )
    return "."


def _without_unit(column: CellTexts) -> list[str]:
    """Drop a currency sign or unit, if it is the only one in a column of many values."""
    texts = column.typed
    matches = [_WITH_UNIT.fullmatch(text) for text in texts]
    units = [f"{match[2]}{match[4] or ''}" if match else "" for match in matches]
    if len(set(units) - {""}) != 1 or sum(map(bool, units)) < max(MANY_VALUES, 0.9 * len(texts)):
        return texts
    note(f"Read column {column.name!r} as numbers, without {max(units)!r}.")
    return [m[1] + m[3] if m else text for m, text in zip(matches, texts, strict=True)]


def narrowed(values: Array) -> Array:
    """Return floats as integers if they all are."""
    is_whole = values.dtype.kind == "f" and (np.abs(values) < 2**53).all()
    return values.astype(np.int64) if is_whole and not (values % 1).any() else values
