"""A feature's grid: its points, the links between them, and where in their cells the rows lie."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alekit._core.arrays import Array, along, ratio, spans
from alekit._core.links import LEFT_OUT, Links
from alekit._core.sample import Sample

# With few edges and many rows, one vectorised comparison per edge beats a binary search per row.
_FEW_EDGES, _MANY_ROWS, _COMPARISONS_AT_ONCE = 128, 2_000, 2**20
_CUTS = np.array([0, 0.25, 0.5, 0.75, 1])


class Spots(NamedTuple):
    bins: Array
    fractions: Array  # of the way through the bin
    shares: Array  # of the bin's rows


@dataclass(frozen=True)
class Places:
    """Each bin's rows in a few parts, which count at their means.

    One cut is at the mean of all rows, where a centred straight line changes sign. So the mean of
    such a line's absolute value is exact, however the rows are spread.
    """

    edges: Array
    mean: float  # as a coordinate
    counts: Array  # (bins, parts)
    sums: Array

    @classmethod
    def of(cls, sample: Sample, edges: Array, mean: float | None = None) -> "Places":
        start = sample.values.searchsorted(edges[0])
        inside = sample.part(slice(start, sample.values.searchsorted(edges[-1], "right")))
        values = coordinates(inside.values, edges)
        moments = values if inside.weights is None else values * inside.weights
        if mean is None and sample.exact_mean is not None:
            mean = sample.exact_mean - edges[0] * (edges.dtype.kind != "f")
        elif mean is None:
            mean = moments.sum() / (inside.total or 1)
        cuts = _cuts(coordinates(edges, edges), mean)
        stops = np.zeros(cuts.size + 1, np.intp)
        stops[1:] = values.searchsorted(cuts.ravel(), "right")
        before, sums = inside.weight_before(stops), np.zeros(cuts.size)
        counts = before[1:] - before[:-1]
        is_filled = stops[1:] > stops[:-1]
        sums[is_filled] = np.add.reduceat(moments, stops[:-1][is_filled])
        return cls(edges, mean, counts.reshape(cuts.shape), sums.reshape(cuts.shape))

    def merge(self, other: "Places") -> "Places":
        return replace(self, counts=self.counts + other.counts, sums=self.sums + other.sums)

    def halved(self) -> "Places":
        """Return each bin as the two parts on either side of the mean."""
        is_low = self.sums <= self.mean * self.counts
        counts, sums = (
            np.column_stack([(a * is_low).sum(1), (a * ~is_low).sum(1)])
            for a in (self.counts, self.sums)
        )
        return replace(self, counts=counts, sums=sums)

    def middles(self) -> Array:
        return self._fractions(self.counts.sum(1), self.sums.sum(1), slice(None))

    def spots(self) -> Spots:
        totals, is_used = self.counts.sum(1), self.counts > 0
        is_used[:, 0] |= totals == 0
        cell, counts = is_used.nonzero()[0], self.counts[is_used]
        shares = ratio(counts, totals[cell]) + (counts == 0)
        return Spots(cell, self._fractions(counts, self.sums[is_used], cell), shares)

    def _fractions(self, counts: Array, sums: Array, bins: Array | slice) -> Array:
        points = coordinates(self.edges, self.edges)
        lower, upper = points[:-1][bins], points[1:][bins]
        found: Array = np.minimum(np.maximum((ratio(sums, counts) - lower) / (upper - lower), 0), 1)
        found[counts == 0] = 0.5
        return found


def _cuts(points: Array, mean: float) -> Array:
    """Return where each part of each bin ends."""
    lower, upper = points[:-1, None], points[1:, None]
    cuts = lower + (upper - lower) * _CUTS
    cuts[:, :1] = np.maximum(mean, lower)
    # The nudge keeps a value that lies on a cut from changing sides by rounding.
    return np.sort(np.minimum(cuts + 1e-13 * (np.abs(lower) + np.abs(upper)), upper))


@dataclass(frozen=True, eq=False)
class Grid:
    """See `links` for the words. Without `places`, a bin's rows all count at its midpoint."""

    coordinates: Array
    numeric: bool
    links: Links
    has_missing: bool = False
    places: Places | None = None
    follows_r: bool = False

    @property
    def n_points(self) -> int:
        return len(self.coordinates)

    @property
    def n_nodes(self) -> int:
        return self.n_points + self.has_missing

    @property
    def n_cells(self) -> int:
        return self.n_nodes - self.numeric

    @property
    def is_chain(self) -> bool:
        return self.links.weights is None

    @cached_property
    def middles(self) -> Array:
        """How far through each bin its average row is; empty for levels."""
        if self.places is None:
            return np.full((self.n_points - 1) * self.numeric, 0.5)
        return self.places.middles()

    @cached_property
    def _spots(self) -> Spots | None:
        return None if self.places is None else self.places.spots()

    @cached_property
    def _few_spots(self) -> Spots | None:
        return None if self.places is None else self.places.halved().spots()

    def accumulate(self, steps: Array, axis: int) -> Array:
        return self.links.accumulate(steps, axis, self.n_points)

    def at_cells(self, values: Array, axis: int) -> Array:
        """Turn values at nodes into the mean value of each cell's rows."""
        return at_middles(values, self.middles, axis) if self.numeric else values

    def at_places(self, values: Array, occupancy: Array, axis: int) -> tuple[Array, Array]:
        """Turn values at nodes into values where the rows lie, and say how many lie there."""
        # A surface has the square of an axis's spots, so it takes just enough for a straight line.
        spots = self._spots if occupancy.ndim == 2 else self._few_spots
        if spots is None:
            return self.at_cells(values, axis), occupancy
        cell, fractions, shares = spots
        after = [1] * (occupancy.ndim - axis - 1)
        inside = values.take(cell, axis)
        inside += (values.take(cell + 1, axis) - inside) * fractions.reshape(-1, *after, 1)
        counts = occupancy.take(cell, axis) * shares.reshape(-1, *after)
        if not self.has_missing:
            return inside, counts
        last = slice(-1, None)
        return (
            np.concatenate([inside, along(values, axis, last)], axis),
            np.concatenate([counts, along(occupancy, axis, last)], axis),
        )

    def at_rows(self, curve: Array, positions: Array, numbers: Array) -> Array:
        """Return each row's value on a curve (nodes, outputs); 0 if it is left out."""
        # Cells without a slope come last: that of missing values, and then LEFT_OUT.
        cell, n_sloped = positions.astype(np.intp), (self.n_points - 1) * self.numeric
        starts, slopes = np.zeros((2, self.n_cells + 1, curve.shape[1]))
        starts[n_sloped:-1] = curve[n_sloped + self.numeric :]
        if not self.numeric:
            return starts.take(cell, 0)
        lower, points = np.zeros(self.n_cells + 1), self.coordinates
        starts[:n_sloped], lower[:n_sloped] = curve[:n_sloped], points[:-1]
        rises = curve[1 : n_sloped + 1] - curve[:n_sloped]
        slopes[:n_sloped] = rises / (points[1:] - points[:-1])[:, None]
        result = slopes.take(cell, 0)
        result *= (numbers - lower.take(cell))[:, None]
        result += starts.take(cell, 0)
        return result

    def reached_nodes(self, occupancy: Array) -> Array:
        """Return the nodes that these rows per cell reach."""
        filled: Array = occupancy > 0
        if not self.numeric:
            return filled
        bins, nodes = np.flatnonzero(filled[: self.n_points - 1]), np.zeros(self.n_nodes, bool)
        if len(bins):
            nodes[bins[0] : bins[-1] + 2] = True
        nodes[self.n_points :] = filled[self.n_points - 1 :]
        return nodes

    def skipped_steps(self, occupancy: Array) -> tuple[Array, Array]:
        """Return the steps of a chain that its rows skip, and each one's next filled cell."""
        filled = np.flatnonzero(occupancy[: self.n_cells - self.has_missing])
        counts = self.links.rows_per_link(occupancy, 0)[: self.links.n_between_points]
        steps = np.flatnonzero((counts == 0) & self.is_chain)
        following = np.searchsorted(filled, steps, "right")
        inside = (following > 0) & (following < len(filled))
        return steps[inside], filled[following[inside]]


def at_middles(values: Array, middles: Array, axis: int) -> Array:
    """Interpolate along `axis` within each bin. A missing value's entry, at the end, is kept."""
    n_bins = len(middles)
    lower, upper = along(values, axis, slice(n_bins)), along(values, axis, slice(1, n_bins + 1))
    inside: Array = lower + (upper - lower) * middles.reshape(-1, *[1] * (values.ndim - axis - 1))
    if values.shape[axis] == n_bins + 1:
        return inside
    return np.concatenate([inside, along(values, axis, slice(n_bins + 1, None))], axis)


def coordinates(values: Array, edges: Array) -> Array:
    """Return values as floats. Integers count from the first edge, so large ones stay distinct."""
    if values.dtype.kind != "f":
        values = values.astype(np.int64) - edges[:1].astype(np.int64)
    return values.astype(float, copy=False)


def bin_positions(values: Array, edges: Array) -> Array:
    """Return each value's bin (lower, upper]; the first edge joins the first bin."""
    if len(edges) <= _FEW_EDGES and len(values) > _MANY_ROWS:
        positions = np.empty(len(values), np.int16)
        for part in spans(len(values), _COMPARISONS_AT_ONCE // len(edges)):
            passed = (values[part] > edges[1:-1, None]).view(np.int8)
            positions[part] = np.add.reduce(passed, 0, np.int8)
    else:
        positions = np.searchsorted(edges[1:-1], values).astype(np.int16)
    positions[(values < edges[0]) | (values > edges[-1])] = LEFT_OUT
    return positions
