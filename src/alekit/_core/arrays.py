"""Small array helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def ratio(top: Array, bottom: Array) -> Array:
    """Return top / bottom for counts `bottom`, and 0 where the count is 0 (as `top` then is)."""
    result: Array = top / (bottom + (bottom == 0))
    return result


def weighted_mean(values: Array, counts: Array, axis: int | tuple[int, ...]) -> Array:
    """Average over `axis`, which is kept. `values` has a last axis of outputs; `counts` has not."""
    weights = counts[..., None]
    return ratio((values * weights).sum(axis, keepdims=True), weights.sum(axis, keepdims=True))


def along(array: Array, axis: int, part: slice) -> Array:
    return array[(slice(None),) * axis + (part,)]


def running_sum(steps: Array, axis: int) -> Array:
    """Return 0 and then the cumulative sum, so one value more than there are steps."""
    shape = list(steps.shape)
    shape[axis] += 1
    result = np.zeros(shape)
    np.cumsum(steps, axis, out=along(result, axis, slice(1, None)))
    return result


def spans(length: int, most: int) -> list[slice]:
    """Cut range(length) into the fewest, equally long slices of at most `most`."""
    count = -(-length // max(most, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def some_rows(n_rows: int, most: int) -> Array:
    """Return all rows, or always the same few, spread by the golden ratio.

    Every k-th row would miss periodic patterns, and a generator's picks may change between
    NumPy's releases, which saved fingerprints must outlast.
    """
    if n_rows <= most:
        return np.arange(n_rows)
    return np.unique((np.arange(most) * (5**0.5 - 1) / 2 % 1 * n_rows).astype(np.intp))


def strongest_first(sizes: Array) -> Array:
    # Rounding keeps equal effects, such as a binary model's two classes, in their given order.
    return np.argsort(-sizes.astype(np.float32), kind="stable")
