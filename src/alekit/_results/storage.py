"""The file format of results: a zip of one JSON manifest and one block of array bytes.

Reading builds only the classes that the caller lists, so a file can never run code.
"""

import dataclasses
import datetime as dt
import json
import math
import zipfile
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alekit._data.column import objects
from alekit._support.checks import plain
from alekit._support.files import StrPath, atomic_write
from alekit._support.limits import MAX_UNPACKED_BYTES

FORMAT, VERSION = "alekit", 1
_MANIFEST, _ARRAYS = "manifest.json", "arrays.bin"
# alekit does not compress, so a file that unpacks to far more than its size is not one of ours.
_ALWAYS_UNPACKED, _MOST_INFLATION = 2**25, 10

# Labels that JSON lacks, as (tag, class, to JSON, from JSON). A subclass precedes its base.
_LABELS: list[tuple[str, type, Callable[[Any], Any], Callable[[Any], Any]]] = [
    ("float", float, repr, float),
    (
        "timestamp",
        dt.datetime,
        lambda v: (v.isoformat(), getattr(v.tzinfo, "key", None)),
        lambda v: pd.Timestamp(v[0]).tz_convert(v[1]) if v[1] else pd.Timestamp(v[0]),
    ),
    ("date", dt.date, dt.date.isoformat, dt.date.fromisoformat),
    ("time", dt.time, dt.time.isoformat, dt.time.fromisoformat),
    ("duration", dt.timedelta, lambda v: pd.Timedelta(v).isoformat(), pd.Timedelta),
    ("decimal", Decimal, str, Decimal),
    ("bytes", bytes, bytes.hex, bytes.fromhex),
    ("interval", pd.Interval, lambda v: (v.left, v.right, v.closed), lambda v: pd.Interval(*v)),
    ("period", pd.Period, lambda v: (str(v), v.freqstr), lambda v: pd.Period(*v)),
]


class _Writer:
    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.size = 0
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any) -> Any:
        value = plain(value)
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if type(value).__module__.startswith("alekit."):
            return self._record(value)
        for tag, cls, to_json, _ in _LABELS:
            if isinstance(value, cls):
                return {tag: self.encode(to_json(value))}
        return str(value)

    def _array(self, array: Any) -> Any:
        if array.dtype.kind not in "biufmM":
            return {"objects": self.encode(array.tolist())}
        dtype, offset = array.dtype.newbyteorder("<"), self.size
        self.arrays.append(array.astype(dtype, copy=False))
        self.size += _padded(array.nbytes)
        return {"array": [dtype.str, list(array.shape), offset]}

    def _record(self, record: Any) -> Any:
        if id(record) in self._numbers:
            return {"again": self._numbers[id(record)]}
        fields = {f.name: self.encode(getattr(record, f.name)) for f in dataclasses.fields(record)}
        self._numbers[id(record)] = len(self._numbers)
        return {"record": [type(record).__name__, fields]}


def _padded(n_bytes: int) -> int:
    return -(-n_bytes // 8) * 8


class _Reader:
    def __init__(self, arrays: bytes, classes: Sequence[type]) -> None:
        self._arrays = arrays
        self._classes = {cls.__name__: cls for cls in classes}
        self._records: list[Any] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(self.decode(item) for item in value)
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        match tag:
            case "dict":
                return {key: self.decode(item) for key, item in content.items()}
            case "objects":
                return objects(self.decode(content))
            case "array":
                dtype, shape, offset = content
                return np.frombuffer(self._arrays, dtype, math.prod(shape), offset).reshape(shape)
            case "again":
                return self._records[content]
            case "record":
                name, fields = content
                self._records.append(self._classes[name](**self.decode({"dict": fields})))
                return self._records[-1]
        return {name: from_json for name, *_, from_json in _LABELS}[tag](self.decode(content))


def write_result(path: StrPath, result: Any) -> None:
    writer = _Writer()
    manifest = {"format": FORMAT, "version": VERSION, "result": writer.encode(result)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as block:
            for array in writer.arrays:
                block.write(array.tobytes().ljust(_padded(array.nbytes), b"\0"))


def read_result(path: StrPath, classes: Sequence[type], results: tuple[type, ...]) -> Any:
    """Return the saved result, which must be one of `results` and may hold `classes`."""
    source = Path(path).expanduser()
    with source.open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{source} is not an alekit result. Load a file that `save` wrote.")
        try:
            with zipfile.ZipFile(file) as archive:
                problem = _refusal(archive, source.stat().st_size)
                manifest = {} if problem else json.loads(archive.read(_MANIFEST))
                if not (problem := problem or _mismatch(manifest)):
                    reader = _Reader(archive.read(_ARRAYS), [*classes, *results])
                    if isinstance(result := reader.decode(manifest["result"]), results):
                        return result
                    problem = "holds no result. Save it again."
        except MemoryError:
            raise
        except Exception as error:  # damage can surface as any error of zipfile, json or NumPy
            raise ValueError(
                f"{source} is truncated or damaged ({error!r}). Copy or save it again."
            ) from error
    raise ValueError(f"{source} {problem}")


def _refusal(archive: zipfile.ZipFile, file_size: int) -> str | None:
    unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, max(_ALWAYS_UNPACKED, _MOST_INFLATION * file_size))
    if unpacked > limit:
        return f"would unpack to {unpacked:,} bytes; the limit for it is {limit:,}."
    return None if _MANIFEST in archive.namelist() else _mismatch({})


def _mismatch(manifest: dict[str, Any]) -> str | None:
    if manifest.get("format") != FORMAT:
        return "is not an alekit result. Load a file that `save` wrote."
    if manifest["version"] > VERSION:
        return (
            f"has format version {manifest['version']}, from a newer alekit; this one reads up to "
            f"version {VERSION}. Upgrade alekit."
        )
    return None
