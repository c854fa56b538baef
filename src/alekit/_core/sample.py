"""Order statistics of weighted values. A whole-number weight acts as that many repeated rows."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from alekit._core.arrays import Array

# Keeps a cumulative weight that equals a rank on paper from missing it by rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Sample:
    """Sorted values, with positive weights or None for all 1."""

    values: Array
    weights: Array | None = None
    exact_mean: float | None = None  # if the values only summarise the real ones

    @classmethod
    def of(cls, values: Array, weights: Array | None = None) -> Self:
        if weights is None:
            return cls(np.sort(values))
        values, weights = values[weights > 0], weights[weights > 0]
        order = np.argsort(values)
        return cls(values[order], weights[order])

    @cached_property
    def _cumulative(self) -> Array:
        assert self.weights is not None
        return np.concatenate([[0.0], np.cumsum(self.weights)])

    @property
    def total(self) -> float:
        return float(len(self.values) if self.weights is None else self._cumulative[-1])

    def distinct(self) -> Array:
        return self.values[self._is_first]

    def tallied(self) -> tuple[Array, Array]:
        """Return the distinct values, and the weight of each."""
        starts = np.flatnonzero(self._is_first)
        if self.weights is None:
            return self.values[starts], np.diff(starts, append=len(self.values)).astype(float)
        return self.values[starts], np.add.reduceat(self.weights, starts)

    def part(self, rows: slice) -> "Sample":
        return Sample(self.values[rows], None if self.weights is None else self.weights[rows])

    def n_distinct(self) -> int:
        return int(np.count_nonzero(self._is_first))

    @cached_property
    def _is_first(self) -> Array:
        first = np.ones(len(self.values), bool)
        np.not_equal(self.values[1:], self.values[:-1], out=first[1:])
        return first

    def quantiles(self, count: int) -> Array:
        """Return the minimum, then the values at ranks ceil(n k / count), k = 1..count."""
        if self.weights is None:
            return self.values[_ranks(len(self.values), count)]
        k = np.arange(count + 1)
        index = np.searchsorted(self._cumulative[1:], self.total * k / count * (1 - _ROUNDING))
        index[-1] = len(self.values) - 1
        return self.values[index]

    def interpolated(self, shares: Array) -> Array:
        """Return linearly interpolated quantiles (R's type 7)."""
        # Weights below 1 cannot be row counts, so the lightest row then counts as one.
        unit = 1.0 if self.weights is None else min(1.0, float(self.weights.min()))
        position = (self.total / unit - 1) * shares
        below = np.floor(position)
        low, high = (self._at((below + shift) * unit) for shift in (0.5, 1.5))
        result: Array = low + (high - low) * (position - below)
        return result

    def mean(self) -> float:
        if self.exact_mean is not None:
            return self.exact_mean
        return float(np.average(self.values.astype(float), weights=self.weights))

    def median(self) -> float:
        sides = self._at(self.total / 2 * np.array([1 - _ROUNDING, 1 + _ROUNDING]))
        return float(sides.mean())

    def _at(self, weight: Array) -> Array:
        if self.weights is None:
            index = weight.astype(np.intp)
        else:
            index = np.searchsorted(self._cumulative[1:], weight)
        return self.values[np.minimum(index, len(self.values) - 1)].astype(float)

    def weight_below(self, limits: Array | float, *, inclusive: bool) -> Array:
        index = np.asarray(np.searchsorted(self.values, limits, "right" if inclusive else "left"))
        return self.weight_before(index)

    def weight_before(self, index: Array) -> Array:
        return index if self.weights is None else self._cumulative[index]

    def thinned(self, most: int) -> "Sample":
        """Return a summary whose ranks are exact up to `most` distinct values, else to n / most."""
        kept, mean = self.distinct(), self.exact_mean
        if len(kept) > most:
            mean = self.mean()
            quantiles = np.searchsorted(kept, self.quantiles(most))
            # The tails stay in finer detail, as a few far values can carry much of a mean.
            tail = np.geomspace(1, len(kept), most // 4).astype(np.intp) - 1
            # Each quantile's predecessor stays too, or a heavy tie would swallow the rows below it.
            chosen = [quantiles, np.maximum(quantiles - 1, 0), tail, len(kept) - 1 - tail]
            kept = kept[np.unique(np.concatenate(chosen))]
        return Sample(kept, np.diff(self.weight_below(kept, inclusive=True), prepend=0.0), mean)

    def merge(self, other: "Sample") -> "Sample":
        weights = [
            np.ones(len(s.values)) if s.weights is None else s.weights for s in (self, other)
        ]
        merged = Sample.of(np.concatenate([self.values, other.values]), np.concatenate(weights))
        if self.exact_mean is None and other.exact_mean is None:
            return merged
        total = sum(sample.mean() * sample.total for sample in (self, other) if sample.total)
        return replace(merged, exact_mean=total / merged.total)


@lru_cache(maxsize=64)
def _ranks(n_values: int, count: int) -> Array:
    return np.maximum(-(-n_values * np.arange(count + 1) // count) - 1, 0)
