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
            return _finite(matrix @ self.slopes + self.intercept)

    def by_feature(self, matrix: Array, owners: Array, n_features: int) -> Array:
        """Return each feature's term in each row, and then the rest: (features, rows, margins)."""
        from scipy.sparse import csc_array

        each = np.where(owners == UNOWNED, n_features, owners), np.arange(len(owners) + 1)
        shape = n_features + 1, len(owners)
        terms = [csc_array((slopes, *each), shape) @ matrix.T for slopes in self.slopes.T]
        return terms[0][..., None] if len(terms) == 1 else np.stack(terms, -1)

    def changes(self, layout: Layout, plan: Plan, pins: Array, slots: Slots) -> tuple[Array, Array]:
        n_points, features = len(layout.at_points), plan.pin_owners
        both = np.concatenate([layout.at_points.T, layout.matrix.T], 1).T
        terms = self.by_feature(both, layout.owners, len(plan.features))
        # Unlike a matrix product, this sum gives a row the same bits in any block.
        with np.errstate(invalid="ignore"):
            margins = _finite(terms[:, n_points:].sum(0) + self.intercept)
        at = pins + features[:, None] * len(both)
        by_pin = terms.reshape(-1, self.width).take(at, 0, mode="clip")
        by_pin -= terms[features, n_points:]
        by_pin[pins == STAYS] = 0
        return margins, slots.filled(by_pin)


def _finite(margins: Array) -> Array:
    if not np.isfinite(margins).all():
        raise Unsupported("the model's terms are not finite in all rows")
    return margins
