"""Order unordered levels so that neighbours have similar rows (Apley and Zhu 2020)."""

import numpy as np

from alekit._core.arrays import Array, ratio
from alekit._core.sample import Sample


def distances_in(
    levels: Array, n_levels: int, other: Array, numeric: bool, weights: Array | None
) -> Array:
    """Return how differently `other` (numbers, or level codes) is spread at each two levels."""
    if numeric:
        cuts = Sample.of(other, weights).interpolated(np.linspace(0, 1, 100))
        other = np.searchsorted(cuts, other)
    width = int(other.max()) + 1
    table = np.bincount(levels.astype(np.intp) * width + other, weights, n_levels * width)
    table = table.reshape(n_levels, width)
    shares = ratio(table, table.sum(1, keepdims=True))
    if numeric:
        ecdf = shares.cumsum(1)
        distances = np.array([np.abs(ecdf - row).max(1) for row in ecdf])
    else:
        distances = np.array([np.abs(shares - row).sum(1) / 2 for row in shares])
    return distances


def similarity_order(distances: Array) -> Array:
    """Sort by the first classical-MDS coordinate, with the first level in the lower half."""
    squared = distances**2
    inner = squared.mean(0) + squared.mean(1)[:, None] - squared - squared.mean()
    strengths, vectors = np.linalg.eigh(inner)
    if strengths[-1] < 1e-12:
        return np.arange(len(distances))
    # Rounding lets levels that tie keep their declared order.
    coordinate = vectors[:, -1].round(9)
    sign = -np.sign(coordinate[np.flatnonzero(coordinate)[0]])
    return np.argsort(sign * coordinate, kind="stable")
