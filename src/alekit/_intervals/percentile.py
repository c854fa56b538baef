"""The bootstrap that was asked for, and its intervals from replicates."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import Numbers
from alekit._core.intervals import percentile_interval
from alekit._measure.measure import Estimate
from alekit._support.checks import check_count
from alekit._support.limits import MAX_DRAWS


@dataclass(frozen=True)
class Intervals:
    n_replicates: int
    refit: bool
    level: float
    seed: int
    n_clusters: int | None = None

    @classmethod
    def checked(cls, bootstrap: Any, refit: Any, level: Any, seed: int) -> "Intervals | None":
        if not isinstance(level, Real) or not 0 < float(level) < 1:
            raise ValueError(
                f"confidence_level must lie between 0 and 1, such as 0.95; got {level!r}."
            )
        count = 0 if bootstrap is False else check_count("bootstrap", bootstrap, 0, MAX_DRAWS)
        if count == 1:
            raise ValueError("bootstrap=1 gives no interval. Ask for 100 replicates or more, or 0.")
        return cls(count, bool(refit), float(level), seed) if count else None

    def widened(self, replicates: Array) -> Array:
        """Spread the replicates as Student's t does, since few clusters understate their spread."""
        if self.n_clusters is None:
            return replicates
        from scipy.special import ndtri, stdtrit

        share, freedom = (1 + self.level) / 2, self.n_clusters - 1
        factor = np.sqrt(self.n_clusters / freedom) * stdtrit(freedom, share) / ndtri(share)
        result: Array = replicates + (factor - 1) * (replicates - replicates.mean(0))
        return result

    def ends(self, replicates: Array) -> Array:
        return percentile_interval(self.widened(replicates), self.level)

    def add_to(self, estimate: Estimate) -> Estimate:
        """Return the estimate with its interval. Only a curve keeps its replicates."""
        assert estimate.replicates is not None
        values, statistics = estimate.replicates
        ends = self.ends(statistics)
        interval = Numbers(self.ends(values), np.where(statistics.min(0) >= 0, ends.clip(0), ends))
        kept = (
            Numbers(self.widened(values), statistics[:0]) if estimate.occupancy.ndim == 2 else None
        )
        return replace(estimate, interval=interval, replicates=kept)
