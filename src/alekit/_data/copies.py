"""Find rows that are copies of each other, where chance cannot explain them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from alekit._core.arrays import Array
from alekit._data.binning import Binning
from alekit._data.rows import Rows

_FINE_GRAINED, _BEYOND_CHANCE, _FEWEST_PAIRS = 0.02, 10, 5


def with_copies_as_clusters(binning: Binning, rows: Rows) -> Rows:
    """Rows of a few discrete features repeat by chance, but then their outcomes differ too."""
    if rows.y is None or rows.clusters is not None or rows.counts is not None:
        return rows
    all_pairs, key = len(rows) * (len(rows) - 1) / 2, np.zeros(len(rows), np.int64)
    if_independent = all_pairs
    for variable in binning.inputs.values():
        if variable.is_readable(rows.table):
            codes = _codes(variable.read(rows.table).floats())
            key, if_independent = _joined(key, codes), if_independent * _pairs(codes) / all_pairs
            if _pairs(key) < _FEWEST_PAIRS:
                return rows
    outcome = _codes(rows.y)
    whole = _joined(key, outcome)
    alike, copies = _pairs(key), _pairs(whole)
    if alike == all_pairs:
        return rows
    # How often rows with different features have the same outcome.
    chance = (_pairs(outcome) - copies) / (all_pairs - alike)
    if chance < _FINE_GRAINED:
        are_copies = copies >= _FEWEST_PAIRS + _BEYOND_CHANCE * chance * alike
    else:
        would_differ = alike * (1 - chance)
        are_copies = would_differ >= _FEWEST_PAIRS + _BEYOND_CHANCE * (alike - copies)
        are_copies &= alike >= _BEYOND_CHANCE * if_independent
    return replace(rows, clusters=whole.astype(np.uint64)) if are_copies else rows


def _codes(values: Array) -> Array:
    if values.dtype.names or values.ndim > 1:
        return np.asarray(
            pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values), index=False))[0]
        )
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])


def _joined(first: Array, second: Array) -> Array:
    return _codes(first * (second.max() + 1) + second)


def _pairs(codes: Array) -> float:
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1) / 2)
