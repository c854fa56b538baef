"""How far an effect would move the outcome from its median, in percentile points (Okoli 2023)."""

from dataclasses import dataclass, replace

import numpy as np

from alekit._core.arrays import Array
from alekit._core.sample import Sample

_SLACK, _ROUNDING = 1e-11, 1e-13


@dataclass(frozen=True)
class PercentileScale:
    """Rises evenly from one observed distance to the next, so that ties make no jumps.

    Rows at the median itself say nothing about distances, and are passed over.
    """

    median: float
    mean: float
    lowest: float
    # Per side, the distances from the median, and the points that each of them gives.
    above: tuple[Array, Array]
    below: tuple[Array, Array]

    @classmethod
    def of(cls, outcome: Sample) -> "PercentileScale":
        if not len(outcome.values):
            return cls(0.0, 0.0, 0.0, *[(np.zeros(1), np.zeros(1))] * 2)
        outcome = _with_ties_restored(outcome)
        median, (values, weights) = outcome.median(), outcome.tallied()
        sides = cls._sides(values - median, weights)
        return cls(median, outcome.mean(), values[0], *sides)

    @staticmethod
    def _sides(centred: Array, weights: Array) -> list[tuple[Array, Array]]:
        above, below = centred > 0, (centred < 0)[::-1]
        sides = [(centred[above], weights[above]), (-centred[::-1][below], weights[::-1][below])]
        if min(side.sum() for _, side in sides) < weights.sum() / 4:
            # An outcome that is mostly 0 has no lower half, so both sides share all distances.
            sides = [Sample.of(*map(np.concatenate, zip(*sides, strict=True))).tallied()] * 2
        return [(np.append(0, distances), _points(shares)) for distances, shares in sides]

    def __call__(self, effects: Array) -> Array:
        result: Array = np.interp(effects, *self.above) - np.interp(-effects, *self.below)
        return result


class SteppedScale(PercentileScale):
    """R's scale: 50 times the share of a side's distances that the effect reaches."""

    @staticmethod
    def _sides(centred: Array, weights: Array) -> list[tuple[Array, Array]]:
        return [_steps(centred, weights), _steps(-centred[::-1], weights[::-1])]

    def __call__(self, effects: Array) -> Array:
        rises, falls = (
            points.take(limits.searchsorted(sign * effects), mode="clip")
            for sign, (limits, points) in ((1, self.above), (-1, self.below))
        )
        result: Array = rises - falls
        return result


def _with_ties_restored(outcome: Sample) -> Sample:
    """Predictions that are equal on paper differ in their last bits, and with the engine."""
    values = outcome.values
    typical = np.abs(values[[len(values) // 10, -1 - len(values) // 10]]).max()
    gaps = np.diff(values, prepend=-np.inf)
    is_first = gaps > _ROUNDING * np.maximum(np.abs(values), typical)
    if not gaps[~is_first].any():
        return outcome
    return replace(outcome, values=values[is_first][np.cumsum(is_first) - 1])


def _points(weights: Array) -> Array:
    shares = np.cumsum(weights)
    return np.append(0.0, 50 * shares / shares[-1:])


def _steps(centred: Array, weights: Array) -> tuple[Array, Array]:
    start, first_positive = (np.searchsorted(centred, 0, side) for side in ("left", "right"))
    # An effect that equals an observed distance on paper must not depend on its last bit.
    limits = centred[start:] * (1 - _SLACK)
    # Up to and including the nearest distance that is not 0, an effect counts as none.
    nearest = centred[first_positive : first_positive + 1].sum()
    return np.maximum(limits, nearest * (1 + _SLACK)), _points(weights[start:])
