"""The score of some columns against a fit's residuals, and its p-value (Shah and Peters 2020)."""

from collections.abc import Sequence

import numpy as np

from alekit._controls.span import standardised
from alekit._core.arrays import Array
from alekit._score_test.outcome import Fit, Outcome

_LEFT_OF_COLUMN = 1e-7
# The sandwich variance of counts is too timid on few rows, and needless without overdispersion.
_MANY_ROWS, _NEARLY_POISSON = 200, 1.3
# The family's own variance is trusted this far. The sandwich's share keeps one rare event at an
# extreme value from passing for an effect.
_OF_FAMILY = 0.75
# A few rows with a skewed outcome often all have small residuals of one sign. So the sandwich may
# fall only this far below the variance that all rows suggest.
_LOWEST_SANDWICH = 0.5
_SMALLEST_P = 1e-300


class Scores:
    """With H what the controls leave of the columns, and e the residuals, the score is H'e."""

    def __init__(
        self, columns: list[Array], outcome: Outcome, fit: Fit, clusters: Array | None
    ) -> None:
        span, n_rows = fit.span, len(fit.residuals)
        left = span.residuals(standardised(columns, n_rows))
        weighted = outcome.weights * fit.residuals
        self._information = (left * span.weights) @ left.T / span.weights.sum()
        self._score, parts = left @ weighted, left * weighted
        if clusters is None:
            leverages = np.broadcast_to(span.leverages, parts.shape)
        else:
            parts = np.array([np.bincount(clusters, column) for column in parts])
            leverages = np.array([span.cluster_leverages(column, clusters) for column in left])
        parts /= np.sqrt(np.maximum(1 - leverages, 1e-6))
        self._sandwich = parts @ parts.T
        self._freedom = parts.shape[1] - leverages.sum(1)
        self._is_clustered = clusters is not None

        self._dispersion = (weighted**2 / span.weights).sum() / max(n_rows - span.rank, 1)
        is_plain = clusters is None and not np.ptp(outcome.weights)
        is_known = outcome.family != "counts" and np.isin(outcome.values, (0, 1)).all()
        self._has_known_dispersion = is_plain and is_known and outcome.family != "normal"
        is_small = is_plain and outcome.family == "counts"
        is_small &= n_rows < _MANY_ROWS or self._dispersion < _NEARLY_POISSON
        self._of_family = _OF_FAMILY * (self._has_known_dispersion or is_small)
        self._unit = span.weights.sum() * (1 if self._has_known_dispersion else self._dispersion)
        spread = np.cov(outcome.values, aweights=outcome.weights)
        self._is_exact = not np.average(fit.residuals**2, weights=outcome.weights) > 1e-12 * spread

    def left_of(self, column: int) -> float:
        """Return the share of a column's variance that the controls leave."""
        return float(self._information[column, column])

    def explained_of_last(self) -> float:
        """Return the share of what is left of the last column that the other columns explain."""
        others, shared = self._information[:-1, :-1], self._information[:-1, -1]
        explained = shared @ np.linalg.pinv(others, 1e-9, hermitian=True) @ shared
        return float(explained / max(self._information[-1, -1], _LEFT_OF_COLUMN))

    def chi_squared(self, columns: Sequence[int]) -> float | None:
        """Return the p-value of these columns together, or None if nothing is left of them."""
        from scipy.special import betaincc, chdtrc

        chosen = np.ix_(columns, columns)
        strengths, directions = np.linalg.eigh(self._information[chosen])
        kept = strengths > _LEFT_OF_COLUMN
        count, freedom = int(kept.sum()), self._freedom[list(columns)].min()
        if not count or self._is_exact or freedom - count < 1:
            return None
        # In these coordinates, the family's own variance is the identity.
        whitener = directions[:, kept] / np.sqrt(strengths[kept] * self._unit)
        ratios, axes = np.linalg.eigh(whitener.T @ self._sandwich[chosen] @ whitener)
        ratios = self._of_family + (1 - self._of_family) * ratios
        ratios = np.maximum(ratios, 1e-9 if self._is_clustered else _LOWEST_SANDWICH)
        statistic = ((self._score[list(columns)] @ whitener @ axes) ** 2 / ratios).sum()
        if self._has_known_dispersion:
            return max(float(chdtrc(count, statistic)), _SMALLEST_P)
        # The variance comes from the same rows or clusters. For balanced normal data this is
        # exactly the F test, however few they are. Beyond the sandwich's own bound it cannot tell.
        share = min(statistic / freedom, 1 - 1 / freedom)
        return max(float(betaincc(count / 2, (freedom - count) / 2, share)), _SMALLEST_P)

    def one_sided(self, column: int) -> float:
        """Return the p-value of the residuals rising with the column."""
        if (two_sided := self.chi_squared([column])) is None:
            return 1.0
        return two_sided / 2 if self._score[column] > 0 else 1 - two_sided / 2

    def combined(self, tests: Sequence[Sequence[int]]) -> float:
        """Join several tests, however they depend on each other (Liu and Xie 2020)."""
        distinct = {columns: self.chi_squared(columns) for columns in {*map(tuple, tests)}}
        found = np.array([p for columns in tests if (p := distinct[tuple(columns)]) is not None])
        if not len(found):
            return 1.0
        # Left alone, a p-value of nearly 1 would outvote any other.
        mean = (1 / np.tan(np.pi * np.minimum(found, 0.95))).mean()
        return float(np.arctan2(1, mean) / np.pi)
