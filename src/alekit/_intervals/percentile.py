"""The bootstrap that was asked for, and its intervals from replicates."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import Numbers
from alekit._measure.measure import Estimate
from alekit._support.checks import check_count
from alekit._support.limits import MAX_DRAWS


@dataclass(frozen=True)
class Intervals:
    n_replicates: int
    refit: bool
    level: float
    seed: int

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

    def ends(self, replicates: Array) -> Array:
        tail = (1 - self.level) / 2
        # The ranks (B + 1) * tail keep the level for few replicates; the default ranks fall short.
        result: Array = np.quantile(replicates, [tail, 1 - tail], axis=0, method="weibull")
        return result

    def add_to(self, estimate: Estimate) -> Estimate:
        assert estimate.replicates is not None
        interval = Numbers(*map(self.ends, estimate.replicates))
        return replace(estimate, interval=interval, replicates=None)
