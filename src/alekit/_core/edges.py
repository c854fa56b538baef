"""Where a numeric feature's bins end."""

import numpy as np

from alekit._core.arrays import Array
from alekit._core.grid import coordinates
from alekit._core.sample import Sample

# A value is far if it lies this many times the span of the middle 80% beyond that span. For
# normal data that is 6.4 standard deviations.
_FAR_SPANS = 2
# Far values share a bin while their distances from that span are within this factor.
_SHELL_RATIO = 4
# Of so many bins, one on each side may go to far values, and three to a spike.
_BINS_PER_EXTRA, _BINS_PER_SPIKE = 8, 12
# A spike has this share of the rows, and this many times the rows of a typical value.
_SPIKE_SHARE, _SPIKE_RATIO = 0.005, 10
_ROWS_PER_CELL, _FEWEST_BINS = 8, 4


def quantile_edges(sample: Sample, n_bins: int) -> Array:
    """Return R's edges: quantiles, of which ties leave fewer."""
    return Sample(sample.quantiles(n_bins)).distinct()


def spread_edges(sample: Sample, n_bins: int, *, tails: bool = True, spikes: bool = True) -> Array:
    """Return quantile edges that lose no bin to ties, and set far values and spikes apart."""
    even = _evened(sample, n_bins)
    if even is not sample and len(even.values) <= n_bins + 1:
        return even.values
    extra = _spike_edges(sample, n_bins) if spikes else sample.values[:0]
    n_left = n_bins - len(extra)
    if tails and n_bins >= _FEWEST_BINS:
        below, above = _far_edges(even, most=max(n_bins // _BINS_PER_EXTRA, 1))
        n_left -= len(below) + len(above) - 2
        extra = np.concatenate([extra, below, above])
        start = sample.values.searchsorted(below[0])
        ordinary = slice(start, sample.values.searchsorted(above[0], "right"))
        sample = sample if n_left == n_bins else sample.part(ordinary)
    inner = even if n_left == n_bins else _evened(sample, n_left)
    edges = inner.quantiles(n_left)
    if inner is not sample and edges[1] == edges[0]:
        # A tie at the minimum fills the first bin, which then ends at the next value.
        edges[1] = inner.values[min(1, len(inner.values) - 1)]
    return Sample.of(np.concatenate([edges, extra])).distinct()


def bins_for_pairs(sample: Sample, most: int) -> int:
    """Return so few bins that the cells of two such features hold rows.

    An empty cell borrows a neighbour's step, so one row's jump would be added up many times.
    """
    # Heavy ties fill a bin each, and leave the other bins to fewer rows.
    # Weights that average under 1 cannot be counts.
    unit = min(sample.total / len(sample.values), 1)
    ascending = np.sort(sample.tallied()[1]) / unit * (1 + 1e-9)
    counts = range(most, _FEWEST_BINS, -1)
    fitting = (n for n in counts if _bin_weight(ascending, n) >= _ROWS_PER_CELL * n)
    return next(fitting, min(most, _FEWEST_BINS))


def _bin_weight(ascending: Array, n_bins: int) -> float:
    """Return a bin's weight if the heaviest values get one each, and the rest share equally."""
    rest = np.cumsum(ascending)[::-1][:n_bins]
    return float((rest / (n_bins - np.arange(len(rest)))).min())


def _evened(sample: Sample, n_bins: int) -> Sample:
    """Return the sample, or if ties would collapse bins, one where no value outweighs a bin."""
    if len(quantile_edges(sample, n_bins)) > n_bins:
        return sample
    values, weights = sample.tallied()
    if len(values) <= n_bins + 1:
        return Sample(values)
    return Sample(values, np.minimum(weights, _bin_weight(np.sort(weights), n_bins)))


def _spike_edges(sample: Sample, n_bins: int) -> Array:
    """Return edges around the values that stand out by their ties, as 0 does in a balance.

    A model may treat such a value unlike its neighbours, which a bin across it would not see.
    """
    if sample.weights is None and sample.n_distinct() == len(sample.values):
        return sample.values[:0]
    values, weights = sample.tallied()
    least = max(_SPIKE_SHARE * sample.total, _SPIKE_RATIO * np.median(weights)) * (1 - 1e-9)
    heaviest = np.argsort(-weights.astype(np.float32), kind="stable")[: n_bins // _BINS_PER_SPIKE]
    spikes, below = heaviest[weights[heaviest] >= least], np.cumsum(weights)
    if weights[0] * n_bins > sample.total:
        # Such a minimum fills the first bin anyway.
        spikes = spikes[spikes > 0]
    # The way back down from a spike needs a few rows to measure it.
    after = below.searchsorted(below[spikes] + sample.total / n_bins / _BINS_PER_EXTRA * (1 - 1e-9))
    chosen = np.concatenate([spikes - 1, spikes, np.where(spikes == 0, 1, after)])
    result: Array = values[np.unique(chosen[(chosen > 0) & (chosen < len(values) - 1)])]
    return result


def _far_edges(sample: Sample, most: int) -> tuple[Array, Array]:
    """Return, for each side, the last ordinary value and then the outermost of each far bin."""
    deciles = sample.quantiles(10)
    numbers, (low, high) = (
        coordinates(sample.values, deciles),
        coordinates(deciles[[1, 9]], deciles),
    )
    below = _shells(-numbers[::-1], -low, high - low, most)
    return sample.values[::-1][below], sample.values[_shells(numbers, high, high - low, most)]


def _shells(ascending: Array, end: float, span: float, most: int) -> list[int]:
    last, reach = len(ascending) - 1, _FAR_SPANS * span
    found: list[int] = []
    while span and len(found) < most and end + reach < ascending[last]:
        inside = int(ascending.searchsorted(end + reach, "right")) - 1
        found += [] if inside in found else [inside]
        reach *= _SHELL_RATIO
    return [*found, last]


def occupied_edges(edges: Array, sample: Sample) -> Array:
    """Drop empty bins at either end, and merge an empty bin inside with the next."""
    below = sample.weight_below(edges, inclusive=True)
    below[0] = sample.weight_below(edges[0], inclusive=False)
    filled = np.flatnonzero(np.diff(below) > 0)
    return edges.take(np.concatenate([filled[:1], filled + 1]))
