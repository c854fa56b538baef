"""Intervals from bootstrap replicates, which lie along the first axis."""

import numpy as np

from alekit._core.arrays import Array, ratio, spans

_VALUES_AT_ONCE = 2**23


def percentile_interval(replicates: Array, level: float) -> Array:
    tail = (1 - level) / 2
    flat = replicates.reshape(len(replicates), -1)
    ends = np.empty((2, flat.shape[1]))
    for part in spans(flat.shape[1], _VALUES_AT_ONCE // len(flat)):
        # The ranks (B + 1) * tail keep the level for few replicates; the default ranks fall short.
        ends[:, part] = np.quantile(flat[:, part], [tail, 1 - tail], axis=0, method="weibull")
    return ends.reshape(2, *replicates.shape[1:])


def simultaneous_band(curves: Array, level: float) -> Array:
    """Return a band that holds this share of whole curves (replicates, nodes): the sup-t band."""
    mean, spread = curves.mean(0), curves.std(0, ddof=1)
    furthest = np.nan_to_num(ratio(np.abs(curves - mean), spread)).max(1, initial=0)
    reach = np.quantile(furthest, level, method="weibull") * spread
    low, high = percentile_interval(curves, level)
    return np.array([np.minimum(mean - reach, low), np.maximum(mean + reach, high)])
