"""Holm's (1979) adjustment for the number of tests."""

import numpy as np

from alekit._core.arrays import Array


def holm(p_values: Array) -> Array:
    flat = p_values.ravel()
    order = np.argsort(flat, kind="stable")
    adjusted = np.empty_like(flat)
    adjusted[order] = np.maximum.accumulate(flat[order] * np.arange(len(flat), 0, -1))
    return np.minimum(adjusted, 1).reshape(p_values.shape)
