"""Link unordered levels whose rows are alike in the other features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array, ratio
from alekit._core.links import MOST_PINS, Links

# Levels are compared with the commonest only, so that the work grows as their number does.
_MOST_COMPARED = 200
_NEAREST = 2


@dataclass(frozen=True)
class Profiles:
    """How the rows of each cell of a feature are spread over coarse cells of the others."""

    counts: Array  # (cells,)
    tables: Any  # sparse: (cells, coarse cells of all the others)
    first_rows: Array  # (cells,): breaks the ties that nothing else does

    def merge(self, other: "Profiles") -> "Profiles":
        first_rows = np.minimum(self.first_rows, other.first_rows)
        return Profiles(self.counts + other.counts, self.tables + other.tables, first_rows)


def link_levels(
    profiles: Profiles, others: Sequence[tuple[slice, bool]], n_levels: int, has_missing: bool
) -> Links:
    """Link by a minimum spanning tree and to the two nearest. Names play no part.

    `others` gives each other feature's columns of the tables, and whether they are in order.
    """
    ordered, unordered = _shares(profiles, others)
    # From the commonest down. Arrays below follow this order, and so do their ties.
    levels = np.flatnonzero(profiles.counts[:n_levels])
    shares = profiles.counts / profiles.counts.sum()
    signature = sum(ecdf.mean(1) / index for index, ecdf in enumerate(ordered, 2))
    signature = _rounded(signature + unordered @ (shares @ unordered))
    keys = profiles.first_rows, signature, -_rounded(shares)
    levels = levels[np.lexsort([key[levels] for key in keys])]

    cells = np.append(levels, np.full(int(has_missing), n_levels))
    distances = _distances(ordered, unordered, cells, levels[:_MOST_COMPARED])
    n_compared = distances.shape[1]
    distances[np.diag_indices(n_compared)] = np.inf
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :_NEAREST]
    parents = nearest[: len(levels), 0].copy()
    parents[:n_compared] = _spanning_tree(distances[:n_compared])

    ends, takes_part = _links(np.column_stack([parents, nearest[: len(levels)]]))
    near_missing = levels[nearest[-1]] if has_missing else None
    ends = levels[ends]
    return Links.of_levels(n_levels, ends, takes_part, near_missing, profiles.counts[ends[1]])


def _rounded(values: Array) -> Array:
    """Make numbers that are equal on paper equal, in whatever order they were added up."""
    return np.round(values * np.pi, 11)


def _shares(profiles: Profiles, others: Sequence[tuple[slice, bool]]) -> tuple[list[Array], Array]:
    shares = ratio(profiles.tables.toarray(), profiles.counts[:, None])
    ordered = [shares[:, part].cumsum(1) for part, in_order in others if in_order]
    unordered = [shares[:, part] for part, in_order in others if not in_order]
    return ordered, np.hstack([np.zeros((len(shares), 1)), *unordered])


def _distances(ordered: list[Array], unordered: Array, cells: Array, compared: Array) -> Array:
    """Add up Kolmogorov-Smirnov and total variation distances (Apley and Zhu 2020)."""
    from scipy.spatial.distance import cdist

    total = cdist(unordered[cells], unordered[compared], "cityblock") / 2
    for ecdf in ordered:
        total += cdist(ecdf[cells], ecdf[compared], "chebyshev")
    return _rounded(total)


def _spanning_tree(distances: Array) -> Array:
    """Return each level's parent in a minimum spanning tree. The first is its own (Prim 1957)."""
    parents, shortest = np.zeros(len(distances), np.intp), distances[0].copy()
    is_open = np.arange(len(distances)) > 0
    while is_open.any():
        joined = np.where(is_open, shortest, np.inf).argmin()
        is_open[joined] = False
        is_closer = is_open & (distances[joined] < shortest)
        parents[is_closer], shortest[is_closer] = joined, distances[joined, is_closer]
    return parents


def _links(chosen: Array) -> tuple[Array, Array]:
    """Return the links from the levels that each level chose, and whose rows measure them.

    A level's rows measure the links that it chose, then those from the commonest levels that chose
    it, up to MOST_PINS. Otherwise a common level would be predicted once per rare neighbour.
    """
    n_levels = len(chosen)
    level, partner = np.repeat(np.arange(n_levels), chosen.shape[1]), chosen.ravel()
    level, partner = level[level != partner], partner[level != partner]
    codes = np.unique(np.minimum(level, partner) * n_levels + np.maximum(level, partner))
    ends = np.array(np.divmod(codes, n_levels))
    own, other = ends.ravel(), ends[::-1].ravel()
    order = np.lexsort([other, ~(chosen[own] == other[:, None]).any(1), own])
    takes_part = np.empty(len(own), bool)
    takes_part[order] = np.arange(len(own)) - np.searchsorted(own[order], own[order]) < MOST_PINS
    return ends, takes_part.reshape(ends.shape)
