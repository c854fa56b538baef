"""Decode Universal Binary JSON as XGBoost writes it, with typed arrays as NumPy views.

XGBoost takes ten times as long to write its text format, which is then slow to parse as well.
"""

import struct
from typing import Any

import numpy as np

_CODES = {
    "i": "b",
    "U": "B",
    "I": "h",
    "u": "H",
    "l": "i",
    "m": "I",
    "L": "q",
    "M": "Q",
    "d": "f",
    "D": "d",
}
_NUMBERS = {ord(marker): struct.Struct(f">{code}") for marker, code in _CODES.items()}
_DTYPES = {ord(marker): np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_OBJECT, _END, _ARRAY, _TYPED, _TEXT = b"{}[$S"
# XGBoost writes every length as the marker L and 64 bits.
_length = struct.Struct(">xq").unpack_from


def decode(data: bytes) -> Any:
    return _value(data, 0)[0]


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """Return the value that starts at `at`, and where it ends."""
    marker, at = data[at], at + 1
    if marker == _ARRAY and data[at] == _TYPED:
        array = np.frombuffer(data, _DTYPES[data[at + 1]], _length(data, at + 3)[0], at + 12)
        return array, at + 12 + array.nbytes
    if marker == _TEXT:
        end = at + 9 + _length(data, at)[0]
        return data[at + 9 : end].decode(), end
    if marker == _OBJECT:
        members = {}
        while data[at] != _END:
            end = at + 9 + _length(data, at)[0]
            key = data[at + 9 : end].decode()
            members[key], at = _value(data, end)
        return members, at + 1
    if marker == _ARRAY:
        items, [count], at = [], _length(data, at + 1), at + 10
        for _ in range(count):
            item, at = _value(data, at)
            items.append(item)
        return items, at
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at
    return _NUMBERS[marker].unpack_from(data, at)[0], at + _NUMBERS[marker].size
