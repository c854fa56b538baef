"""Local effects of a linear model, which needs each feature's term only at the grid points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from alekit._core.arrays import Array
from alekit._data.containers import with_codes
from alekit._data.rows import Rows
from alekit._engines.check import check_effects
from alekit._engines.columns import Columns, check_column_wise, grid_rows
from alekit._engines.job import Job
from alekit._engines.plan import Engine, Plan, Unsupported
from alekit._engines.predict import PredictEngine
from alekit._models.adapter import Adapter
from alekit._models.links import INVERSES
from alekit._models.preprocessing import transform
from alekit._models.scale import link_of
from alekit._support.threads import one_thread

_LINEAR = ("sklearn.linear_model", "sklearn.svm", "sklearn.discriminant_analysis")
_TOLERANCE = 1e-11
# Below this many predicted cells, predicting takes less time than the self-check.
_CELLS_WORTH_IT, _CELLS_PER_STEP = 1_500_000, 500_000


def check_model(adapter: Adapter) -> None:
    steps, final = adapter.unwrapped()
    if not type(final).__module__.startswith(_LINEAR) or not hasattr(final, "coef_"):
        raise Unsupported(f"{type(final).__name__} is not a linear model that alekit can read")
    check_column_wise(steps)


def check_worth(job: Job) -> None:
    cells = job.n_rows * len(job.plan.corners) * len(job.trial_rows.table.labels)
    if cells < _CELLS_WORTH_IT + _CELLS_PER_STEP * len(job.predictor.adapter.unwrapped()[0]):
        raise Unsupported("predicting is quicker for a job this small")


def make(job: Job) -> Engine:
    adapter, asked = job.predictor.adapter, job.predictor.scale.asked
    (steps, final), grid = adapter.unwrapped(), grid_rows(job.trial_rows.table, job.plan.features)
    with one_thread():
        is_straight = asked == "raw" or "raw" not in adapter.responses
        if (link := "identity" if is_straight else link_of(adapter, job.trial_rows)) is None:
            raise Unsupported("the model's link is unknown")
        try:
            columns = Columns.of(
                steps, _dense, job.plan.features, grid, transform(steps, grid.copy())
            )
            slopes = _dense(final.coef_[None] if np.ndim(final.coef_) == 1 else final.coef_).T
            engine = AdditiveEngine(job, columns, slopes, np.asarray(final.intercept_), link)
            check_effects(engine, job, _TOLERANCE)
        except (AttributeError, TypeError, ValueError) as error:
            raise Unsupported(f"the model could not be read ({error!r})") from error
    return engine


def _dense(X: Any) -> Array:
    return np.asarray(with_codes(X, {}), float)


@dataclass(frozen=True)
class AdditiveEngine:
    job: Job
    columns: Columns
    slopes: Array  # (the estimator's columns, outputs)
    intercept: Array
    link: str

    def local_effects(
        self, rows: Rows, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        predictor, matrix = self.job.predictor, self.columns.matrix(rows.table)
        margins = matrix @ self.slopes + self.intercept
        if not np.isfinite(margins).all():
            # The model has its own answer to such rows, or its own error.
            return PredictEngine(predictor).local_effects(rows, plan, pins, with_predictions)
        change = self._changes(matrix, self.columns.owners(rows.table, matrix), plan, pins)
        is_linked = self.link != "identity" or predictor.scale.step is not None
        effects = np.zeros((len(plan.contrasts), len(rows), len(predictor.outputs)))
        predictions = self._response(margins)
        for found, contrast in zip(effects, plan.contrasts, strict=True):
            # Without a link, a pair's four corners cancel.
            for corner, sign in contrast if is_linked or len(contrast) == 2 else ():
                if not corner:
                    found += sign * is_linked * predictions
                    continue
                moved = sum(map(change, corner[1:]), change(corner[0]))
                value = self._response(margins + moved) if is_linked else predictor.select(moved)
                (np.add if sign > 0 else np.subtract)(found, value, out=found)
        if self.job.tick is not None:
            self.job.tick(len(rows) * len(plan.terms))
        return effects, predictions

    def _response(self, margins: Array) -> Array:
        return self.job.predictor.finished(INVERSES[self.link](margins))

    def _changes(
        self, matrix: Array, owners: Array, plan: Plan, pins: Array
    ) -> Callable[[int], Array]:
        """Return a function from a pin to how much it changes each row's margin."""
        numbers = {feature: index for index, feature in enumerate(plan.features)}

        def change(pin: int) -> Array:
            owned = np.flatnonzero(owners == numbers[plan.pinned_features[pin]])
            slopes = self.slopes[owned]
            found: Array = (self.columns.at_points[:, owned] @ slopes).take(
                pins[pin], 0, mode="clip"
            )
            found -= matrix[:, owned] * slopes if len(owned) == 1 else matrix[:, owned] @ slopes
            found[pins[pin] < 0] = 0
            return found

        return change
