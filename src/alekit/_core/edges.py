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
_ROWS_PER_CELL, _FEWEST_BINS = 8, 4


def quantile_edges(sample: Sample, n_bins: int) -> Array:
    """Return R's edges: quantiles, of which ties leave fewer."""
    return Sample(sample.quantiles(n_bins)).distinct()


def spread_edges(sample: Sample, n_bins: int, with_tails: bool = True) -> Array:
    """Return quantile edges that lose no bin to ties, with bins of their own for far values."""
    even = _evened(sample, n_bins)
    if even is not sample and len(even.values) <= n_bins + 1:
        return even.values
    deciles, most = even.quantiles(10), max(n_bins // 8, n_bins >= _FEWEST_BINS) * with_tails
    low, high = coordinates(deciles[[1, 9]], deciles)
    numbers = coordinates(even.values, deciles)
    below = _far_edges(numbers, low, low - high, most)
    above = _far_edges(numbers, high, high - low, most)
    if len(below) + len(above):
        first, last = below[:1].sum(), above[0] if len(above) else len(numbers) - 1
        n_bins -= len(below[1:]) + len(above[1:])
        start = sample.values.searchsorted(even.values[first])
        sample = sample.part(slice(start, sample.values.searchsorted(even.values[last], "right")))
    inner = _evened(sample, n_bins)
    edges = inner.quantiles(n_bins)
    if inner is not sample and edges[1] == edges[0]:
        # A tie at the minimum fills the first bin, which then ends at the next value.
        edges[1] = inner.values[:2][-1]
    return np.unique(np.concatenate([even.values[below], edges, even.values[above]]))


def bins_for_pairs(sample: Sample, most: int) -> int:
    """Return so few bins that the cells of two such features hold rows.

    An empty cell borrows a neighbour's step, so one row's jump would be added up many times.
    """
    # Heavy ties fill a bin each, and leave the other bins to fewer rows.
    ascending = np.sort(sample.tallied()[1]) / sample.unit * (1 + 1e-9)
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


def _far_edges(numbers: Array, end: float, span: float, most: int) -> Array:
    """Return the index of the last ordinary number, then of the outermost one in each far bin.

    `span` is negative to look below `end`. Without far numbers, the result is empty.
    """
    outermost, fence = len(numbers) - 1 if span > 0 else 0, end + _FAR_SPANS * span
    if not most or not span or (numbers[outermost] - fence) * np.sign(span) <= 0:
        return np.empty(0, np.intp)
    n_shells = np.log(abs(numbers[outermost] - end)) - np.log(abs(fence - end))
    fences = end + (fence - end) * _SHELL_RATIO ** np.arange(n_shells / np.log(_SHELL_RATIO))
    inside = numbers.searchsorted(fences, "right") - 1 if span > 0 else numbers.searchsorted(fences)
    return np.array([*[*dict.fromkeys(inside.tolist())][:most], outermost])


def occupied_edges(edges: Array, sample: Sample) -> Array:
    """Drop empty bins at either end, and merge an empty bin inside with the next."""
    below = sample.weight_below(edges, inclusive=True)
    below[0] = sample.weight_below(edges[0], inclusive=False)
    filled = np.flatnonzero(np.diff(below) > 0)
    return edges.take(np.concatenate([filled[:1], filled + 1]))
