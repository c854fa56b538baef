"""A result's file: a zip of one JSON manifest and NumPy arrays. Reading one runs no code."""

import io
import json
import math
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from alekit._core.arrays import Array
from alekit._results.effects import Effects
from alekit._results.null import Draws, NullDistribution
from alekit._results.records import Result
from alekit._storage import values, version_1
from alekit._storage.schema import from_document, to_document
from alekit._support.files import StrPath, atomic_write
from alekit._support.limits import MAX_UNPACKED_BYTES

FORMAT, VERSION = "alekit", 2
_MANIFEST = "manifest.json"
_FOREIGN = "is not an alekit result. Load a file that `save` wrote."
# alekit does not compress, so a file that unpacks to far more than its size is not one of ours.
_ALWAYS_UNPACKED, _MOST_INFLATION = 2**25, 10


def load(path: StrPath) -> Effects | NullDistribution:
    """Read a result that `save` wrote. No model is needed, and no code in the file is run.

    Returns
    -------
    Effects or NullDistribution

    Raises
    ------
    ValueError
        If the file is damaged, is not a result, or comes from a newer alekit.

    Examples
    --------
    >>> explainer.effects(["Wind", "Temp"]).save("ozone.alekit")
    >>> list(alekit.load("ozone.alekit"))
    ['Wind', 'Temp']
    """
    record = read_record(path)
    return Effects(record) if isinstance(record, Result) else NullDistribution(record)


def write_record(path: StrPath, record: Result | Draws) -> None:
    kind = "effects" if isinstance(record, Result) else "null"
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:

        def store(name: str, array: Array) -> str:
            member = zipfile.ZipInfo(f"arrays{name}.npy")
            with archive.open(member, "w", force_zip64=array.nbytes > 2**30) as content:
                np.save(content, array, allow_pickle=False)
            return member.filename

        document = values.encode(to_document(kind, record), store)
        manifest = {"format": FORMAT, "version": VERSION, "kind": kind, "result": document}
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))


class _Refused(ValueError):
    pass


def read_record(path: StrPath) -> Result | Draws:
    source = Path(path).expanduser()
    with source.open("rb") as file:
        try:
            if file.read(2) != b"PK":
                raise _Refused(_FOREIGN)
            with zipfile.ZipFile(file) as archive:
                return _record(archive, _manifest(archive, source.stat().st_size))
        except _Refused as why:
            raise ValueError(f"{source} {why}") from None
        except MemoryError:
            raise
        except Exception as error:  # damage can surface as any error of zipfile, json or NumPy
            raise ValueError(
                f"{source} is truncated or damaged ({error!r}). Copy or save it again."
            ) from error


def _manifest(archive: zipfile.ZipFile, file_size: int) -> Any:
    unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, max(_ALWAYS_UNPACKED, _MOST_INFLATION * file_size))
    if unpacked > limit:
        raise _Refused(f"would unpack to {unpacked:,} bytes; the limit for it is {limit:,}.")
    manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else {}
    if manifest.get("format") != FORMAT:
        raise _Refused(_FOREIGN)
    if manifest["version"] > VERSION:
        raise _Refused(
            f"has format version {manifest['version']}, from a newer alekit; this one reads up to "
            f"version {VERSION}. Upgrade alekit."
        )
    return manifest


def _record(archive: zipfile.ZipFile, manifest: Any) -> Result | Draws:
    if manifest["version"] == 1:
        kind, document = version_1.migrated(manifest["result"], archive.read("arrays.bin"))
    else:
        kind, document = (
            manifest["kind"],
            values.decode(manifest["result"], partial(_array, archive)),
        )
    if not isinstance(record := from_document(kind, document), Result | Draws):
        raise _Refused("holds no result. Save it again.")
    return record


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    # NumPy's own reader would first allocate whatever size a damaged header claims.
    data = archive.read(name)
    header = io.BytesIO(data)
    npy.read_magic(header)
    shape, is_fortran, dtype = npy.read_array_header_1_0(header)
    flat = np.frombuffer(data, dtype, math.prod(shape), header.tell())
    return flat.reshape(shape, order="F" if is_fortran else "C")
