"""p-values and null bands from null draws.

Draws have the axes (draws, groups, outputs, SIZES). `rounding` is the size below which
an effect on the model's scale counts as 0.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import SIZES
from alekit._core.holm import holm
from alekit._results.null import Draws
from alekit._results.records import BAND_LEVELS, TermTest

ALED, ALER_MIN, ALER_MAX, NALED = 0, 1, 2, 3
_SIGNS = np.array([1, -1, 1, 1, -1, 1])
_ON_MODEL_SCALE = np.array([1, 1, 1, 0, 0, 0])
_TIE = 1e-9
_SMALLEST_APPROXIMATE = 0.001


def magnitudes(statistics: Array, rounding: float) -> Array:
    sizes = statistics * _SIGNS
    return np.where(sizes > rounding * _ON_MODEL_SCALE, sizes, 0.0)


def reaches(draws: Array, observed: Array, rounding: float) -> Array:
    """Tell which draws are at least as extreme as the observed statistics; ties are."""
    limit = magnitudes(observed, rounding) * (1 - _TIE) - rounding * _ON_MODEL_SCALE
    result: Array = magnitudes(draws, rounding) >= limit
    return result


def often_tied(draws: Array, rounding: float) -> Array:
    """Tell, per statistic, whether over a third of the draws (and at least two) are equal."""
    sizes, run = np.sort(magnitudes(draws, rounding), axis=0), max(len(draws) // 3, 1)
    result: Array = (sizes[run:] * (1 - _TIE) <= sizes[: len(sizes) - run]).any(0)
    return result


@dataclass(frozen=True)
class Reference:
    """One term's draws, against which its observed sizes are ranked."""

    draws: Array
    approximate: bool
    rounding: float

    @cached_property
    def _uses_ranks(self) -> Array:
        by_rank = not self.approximate or len(self.draws) < 3
        return often_tied(self.draws, self.rounding) | by_rank

    @cached_property
    def _prediction(self) -> tuple[Array, Array]:
        """The centre and scale of the t distribution that a new draw's cube root follows."""
        roots = np.cbrt(magnitudes(self.draws, self.rounding))
        sd = roots.std(0, ddof=1) if len(roots) > 1 else np.zeros_like(roots[0])
        return roots.mean(0), np.where(sd > 0, sd, 1) * math.sqrt(1 + 1 / len(roots))

    def p_values(self, observed: Array) -> Array:
        from scipy.special import stdtr

        n_draws, sizes = len(self.draws), magnitudes(observed, self.rounding)
        by_rank = (1 + reaches(self.draws, observed, self.rounding).sum(0)) / (1 + n_draws)
        centre, scale = self._prediction
        by_t = np.maximum(
            stdtr(n_draws - 1, (centre - np.cbrt(sizes)) / scale), _SMALLEST_APPROXIMATE
        )
        return np.where(sizes == 0, 1.0, np.where(self._uses_ranks, by_rank, by_t))

    def critical(self, tail: float) -> Array:
        """Return the magnitude that a useless feature exceeds with probability `tail`."""
        from scipy.special import stdtrit

        by_rank = np.quantile(magnitudes(self.draws, self.rounding), 1 - tail, axis=0)
        centre, scale = self._prediction
        by_t = (centre + scale * stdtrit(len(self.draws) - 1, 1 - tail)) ** 3
        limits = np.where(self._uses_ranks, by_rank, by_t)
        return np.asarray(np.maximum(limits, self.rounding * _ON_MODEL_SCALE))

    def bands(self) -> Array:
        """Return (groups, outputs, BAND_LEVELS, 2). Each side gets the tail 1 - sqrt(1 - alpha)."""
        limits = [self.critical(1 - math.sqrt(1 - alpha)) * _SIGNS for alpha in BAND_LEVELS]
        return np.stack(limits, -2)[..., [ALER_MIN, ALER_MAX]]


def null_tests(draws: Draws, observed: Mapping[str, Array], rounding: float) -> list[TermTest]:
    """Return each named term's p-values and bands, given its observed sizes."""
    references = {
        key: Reference(draws.sizes[key], draws.is_approximate(key), rounding)
        for key in {draws.serves[name] for name in observed}
    }
    own = [references[draws.serves[name]] for name in observed]
    p_values = np.array(list(map(Reference.p_values, own, observed.values())))
    tests = []
    for reference, p, adjusted in zip(own, p_values, holm(p_values[..., ALED]), strict=True):
        columns = {f"{name}_p": p[..., i] for i, name in enumerate(SIZES)}
        critical = reference.critical(BAND_LEVELS[0])
        thresholds = {"aled": critical[..., ALED], "naled": critical[..., NALED]}
        tests.append(TermTest(columns | {"aled_p_holm": adjusted}, reference.bands(), thresholds))
    return tests
