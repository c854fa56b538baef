"""Turn CatBoost's splits on categories into tables of their outcomes.

Most are splits on a *counter*: a statistic of the training rows that share some categories and
lie on the same sides of some borders. CatBoost finds those rows' counts by a hash of all that.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._engines.plan import Unsupported
from alekit._engines.trees.symmetric import INPUT, LEVEL, PLAIN

_MULTIPLIER = np.uint64(0x4906BA494954CB65)
_MOST_CELLS = 20_000_000


def tabulated_levels(
    saved: Any, categories: Mapping[int, Sequence[Any]]
) -> tuple[Array, Array, Array]:
    """Return the levels, their inputs and their tables, from a JSON model."""
    info = saved["features_info"]
    tables = _Tables(saved, categories)
    # Splits are numbered through the borders of numbers, one-hot values and borders of counters.
    first = sum(len(f["borders"] or ()) for f in info.get("float_features", ()))
    first += sum(len(f.get("values", ())) for f in info["categorical_features"])
    counters = [counter for counter in info.get("ctrs", ()) for _ in counter["borders"]]
    levels: list[tuple[int, int, int]] = []
    inputs: list[tuple[int, float, int]] = []
    for split in (split for tree in saved["oblivious_trees"] for split in tree["splits"] or ()):
        elements, table = [split], PLAIN
        if split["split_type"] == "OnlineCtr":
            counter = counters[split["split_index"] - first]
            elements, table = (
                counter["elements"],
                tables.add(tables.values(counter) > np.float32(split["border"])),
            )
        elif split["split_type"] == "OneHotFeature":
            table = tables.add(tables.digits(split))
        levels.append((len(inputs), len(inputs) + len(elements), table))
        inputs += tables.inputs(elements)
    return np.array(levels, LEVEL), np.array(inputs, INPUT), np.concatenate(tables.parts)


class _Tables:
    def __init__(self, saved: Any, categories: Mapping[int, Sequence[Any]]) -> None:
        info, self._counts = saved["features_info"], saved.get("ctr_data")
        self._numbers = [f["flat_feature_index"] for f in info.get("float_features", ())]
        self._categories = [f["flat_feature_index"] for f in info["categorical_features"]]
        known = {entry["value"]: entry["hash"] for entry in info["cat_features_hash"]}
        self._hashes = [
            np.array([known[_text(value)] for value in categories[j]], np.uint32).view(np.int32)
            for j in self._categories
        ]
        self._found: dict[str, Array] = {}
        self.parts, self._n_cells = [np.empty(0, np.uint8)], 0

    def add(self, outcomes: Array) -> int:
        """Keep a table, and return where it starts."""
        self.parts.append(outcomes.astype(np.uint8))
        self._n_cells += len(outcomes)
        return self._n_cells - len(outcomes)

    def digits(self, element: Any) -> Array:
        """Return what each digit of an input adds to a hash."""
        if "float_feature_index" in element:
            return np.arange(2)
        hashes: Array = self._hashes[element["cat_feature_index"]].astype(np.int64)
        return (hashes - element["value"]) % 2**32 == 0 if "value" in element else hashes

    def inputs(self, elements: Sequence[Any]) -> list[tuple[int, float, int]]:
        found, stride = [], 1
        for element in reversed(elements):
            if "float_feature_index" in element:
                found.append(
                    (self._numbers[element["float_feature_index"]], element["border"], stride)
                )
                stride *= 2
            else:
                found.append((self._categories[element["cat_feature_index"]], np.nan, stride))
                stride *= len(self._hashes[element["cat_feature_index"]])
        return found

    def values(self, counter: Any) -> Array:
        """Return the counter's value for each combination of its inputs."""
        kind, name, chosen = (
            counter["ctr_type"],
            counter["identifier"],
            counter["target_border_idx"],
        )
        digits = [self.digits(element) for element in counter["elements"]]
        if self._n_cells + math.prod(map(len, digits)) > _MOST_CELLS:
            raise Unsupported("CatBoost combines categories with too many levels to tabulate")
        if name not in self._found:
            self._found[name] = _looked_up(self._counts[name], digits)
        counts = self._found[name]
        if kind in ("Counter", "FeatureFreq"):
            part, total = counts[:, 0], self._counts[name]["counter_denominator"]
        elif kind in ("Borders", "Buckets"):
            part = counts[:, chosen] if kind == "Buckets" else counts[:, chosen + 1 :].sum(1)
            total = counts.sum(1)
        else:
            part, total = counts.T
        top, bottom, shift, scale = (
            np.float32(counter[key])
            for key in ("prior_numerator", "prior_denomerator", "shift", "scale")
        )
        result: Array = ((part + top) / (total + bottom) + shift) * scale
        return result


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, bool) else value)


def _looked_up(table: Any, digits: Sequence[Array]) -> Array:
    """Return the counts for each combination of digits; 0 where training had no such row."""
    hashes = np.zeros(1, np.uint64)
    for own in digits:
        hashes = (_MULTIPLIER * (hashes[:, None] + _MULTIPLIER * own.astype(np.uint64))).ravel()
    entries, stride = table["hash_map"], table["hash_stride"]
    keys = np.array(list(map(int, entries[::stride])), np.uint64)
    counts = np.array([entries[start::stride] for start in range(1, stride)], np.float32).T
    order = np.argsort(keys)
    at = order.take(keys.searchsorted(hashes, sorter=order), mode="clip")
    return np.where((keys[at] == hashes)[:, None], counts[at], np.float32(0))
