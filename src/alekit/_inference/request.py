"""What one call of an Explainer's method asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._data.groups import Groups
from alekit._engines.plan import Term


@dataclass(frozen=True)
class Request:
    kind: str
    terms: Sequence[Term]
    groups: Groups | None = None
    main_effects: str = "ale"
    n_replicates: int = 0
    refit: bool = True
    confidence_level: float = 0.95
    seed: int = 0
    all_pairs: bool = False  # the user named none

    @property
    def n_fixed_replicates(self) -> int:
        return 0 if self.refit else self.n_replicates

    def interval(self, replicates: Array) -> Array:
        tail = (1 - self.confidence_level) / 2
        # The ranks (B + 1) * tail keep the level for few replicates; the default ranks fall short.
        result: Array = np.quantile(replicates, [tail, 1 - tail], axis=0, method="weibull")
        return result
