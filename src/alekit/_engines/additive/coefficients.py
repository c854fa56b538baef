"""A linear predictor, and what each pin changes in it."""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._core.links import STAYS
from alekit._engines.columns import UNOWNED, Layout
from alekit._engines.plan import Plan, Unsupported
from alekit._engines.slots import Slots

_CACHED_VALUES, _FEWEST_ROWS = 2**17, 64


@dataclass(frozen=True)
class Coefficients:
    slopes: Array  # (columns, margins)
    intercept: Array

    @property
    def width(self) -> int:
        return int(self.slopes.shape[1])

    @property
    def steps_per_row(self) -> int:
        return len(self.slopes) // 4

    def best_rows(self, plan: Plan, n_columns: int) -> int:
        return max(_CACHED_VALUES // max(len(plan.pinned_features) * self.width, 1), _FEWEST_ROWS)

    def of(self, matrix: Array) -> Array:
        """Return the rows' margins."""
        with np.errstate(invalid="ignore"):
            margins: Array = matrix @ self.slopes + self.intercept
        if not np.isfinite(margins).all():
            raise Unsupported("the model's terms are not finite in all rows")
        return margins

    def by_feature(self, matrix: Array, owners: Array, n_features: int) -> Array:
        """Return each feature's term in each row: (features, rows, margins)."""
        from scipy.sparse import csr_array

        [columns], terms = np.nonzero(owners != UNOWNED), []
        for slopes in self.slopes.T:
            entries = slopes[columns], (owners[columns], columns)
            terms.append(csr_array(entries, (n_features, len(owners))) @ matrix.T)
        return terms[0][..., None] if len(terms) == 1 else np.stack(terms, -1)

    def changes(self, layout: Layout, plan: Plan, pins: Array, slots: Slots) -> tuple[Array, Array]:
        margins, n_points = self.of(layout.matrix), len(layout.at_points)
        both = np.concatenate([layout.at_points.T, layout.matrix.T], 1).T
        terms = self.by_feature(both, layout.owners, len(plan.features))
        features = plan.pin_owners
        by_pin = terms.reshape(-1, self.width).take(
            pins + features[:, None] * len(both), 0, mode="clip"
        )
        by_pin -= terms[features, n_points:]
        by_pin[pins == STAYS] = 0
        return margins, slots.filled(by_pin)
