"""Read format 1, which mirrored the classes of its day, as a document of format 2."""

import math
from typing import Any

import numpy as np

from alekit._data.column import objects
from alekit._storage.values import LABEL_READERS

_KINDS = {"Effects": "effects", "NullDistribution": "null"}
_RENAMED = {
    "Effects": {"r_squared": "explained"},
    "Effect": {
        "estimate": "values",
        "occupancy": "counts",
        "left_out": "n_missing",
        "measures": "statistics",
    },
    "NullDistribution": {"draws": "sizes"},
}
# Every result of that format followed R's definitions.
_ADDED = {"Fingerprint": {"convention": "r"}}


def migrated(result: Any, arrays: bytes) -> tuple[str, Any]:
    """Return the kind of result and its document."""
    records: list[Any] = []

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(decode, value))
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        match tag:
            case "dict":
                return {key: decode(item) for key, item in content.items()}
            case "objects":
                return objects(decode(content))
            case "array":
                dtype, shape, offset = content
                return np.frombuffer(arrays, dtype, math.prod(shape), offset).reshape(shape)
            case "again":
                return records[content]
            case "record":
                name, fields = content
                new_names = _RENAMED.get(name, {})
                found = {new_names.get(key, key): decode(item) for key, item in fields.items()}
                records.append(found | _ADDED.get(name, {}))
                return records[-1]
        return LABEL_READERS[tag](decode(content))

    return _KINDS[result["record"][0]], decode(result)
