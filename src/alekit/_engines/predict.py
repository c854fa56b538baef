"""Local effects of any model, from its own predictions on a few large batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._core.links import STAYS
from alekit._data.rows import Rows
from alekit._data.table import Variant
from alekit._engines.plan import Corner, Plan, Tick
from alekit._models.predictor import Predictor

BATCH_CELLS = 2**21
BATCH_ROWS = 2**16
# A corner that fewer of the rows need is predicted for those alone.
_SHARE_WORTH_COPYING = 0.7


def batch_rows(rows: Rows) -> int:
    return max(min(BATCH_ROWS, BATCH_CELLS // len(rows.table.labels)), 1)


def predict_all(predictor: Predictor, rows: Rows) -> Array:
    parts = spans(len(rows), batch_rows(rows))
    return np.concatenate([predictor(rows.take(part)) for part in parts])


@dataclass(frozen=True)
class PredictEngine:
    predictor: Predictor
    tick: Tick | None = None

    def local_effects(
        self, rows: Rows, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        # The unchanged rows go first: if they fail, no feature is to blame.
        corners = [corner for corner in plan.corners if corner]
        if with_predictions or () in plan.corners:
            corners.insert(0, ())
        is_moved = _is_moved(plan, pins)
        effects, own = np.zeros((len(plan.contrasts), len(rows), len(self.predictor.outputs))), None
        for corner, which, values in self._predictions(rows, plan, pins, corners, is_moved):
            own = own if corner else values.copy()
            with np.errstate(invalid="ignore"):
                for index, sign in plan.corners.get(corner, ()):
                    if sign > 0:
                        effects[index, which] += values
                    else:
                        effects[index, which] -= values
            if self.tick is not None:
                self.tick(len(rows) * len(plan.terms) / len(corners))
        if not is_moved.all():
            for found, [(first_corner, _), *_] in zip(effects, plan.contrasts, strict=True):
                found[~is_moved[list(first_corner)].all(0)] = 0
        return effects, own

    def _predictions(
        self, rows: Rows, plan: Plan, pins: Array, corners: Sequence[Corner], is_moved: Array
    ) -> Iterator[tuple[Corner, slice | Array, Array]]:
        """Yield each corner with the rows that need it, and their predictions."""
        most, whole, partial = batch_rows(rows), list(corners), []
        if not is_moved.all():
            needed = ((c, np.flatnonzero(is_moved[list(c)].all(0))) for c in corners)
            partial = [(c, at) for c, at in needed if len(at) < _SHARE_WORTH_COPYING * len(rows)]
            skipped = {corner for corner, _ in partial}
            whole = [corner for corner in corners if corner not in skipped]

        for part in spans(len(whole), most // len(rows)):
            values = self.predictor(rows, [variant(plan, pins, corner) for corner in whole[part]])
            for corner, found in zip(whole[part], np.split(values, len(whole[part])), strict=True):
                yield corner, slice(None), found

        partial = [(corner, at) for corner, at in partial if len(at)]
        batches = np.cumsum([len(at) for _, at in partial]) // most
        for batch in np.unique(batches):
            chosen = [partial[index] for index in np.flatnonzero(batches == batch)]
            yield from self._some_rows(rows, plan, pins, chosen)

    def _some_rows(
        self, rows: Rows, plan: Plan, pins: Array, needed: list[tuple[Corner, Array]]
    ) -> Iterator[tuple[Corner, Array, Array]]:
        bounds = np.cumsum([0, *(len(at) for _, at in needed)])
        moved = {plan.pinned_features[pin] for corner, _ in needed for pin in corner}
        points = {feature: np.full(bounds[-1], STAYS, np.int16) for feature in moved}
        for (corner, at), start in zip(needed, bounds, strict=False):
            for pin in corner:
                points[plan.pinned_features[pin]][start : start + len(at)] = pins[pin, at]
        changes = {j: pick for f, to in points.items() for j, pick in f.pinned(to).items()}
        values = self.predictor(rows.take(np.concatenate([at for _, at in needed])), [changes])
        for (corner, at), found in zip(needed, np.split(values, bounds[1:-1]), strict=True):
            yield corner, at, found


def _is_moved(plan: Plan, pins: Array) -> Array:
    """Tell, for each pin and row, whether the pin's move changes the row."""
    is_moved: Array = pins != STAYS
    for moves in plan.numbered_moves.values():
        for start, end in moves:
            if end:
                is_moved[end] = is_moved[start]
    return is_moved


def variant(plan: Plan, pins: Array, corner: Corner) -> Variant:
    return {j: pick for p in corner for j, pick in plan.pinned_features[p].pinned(pins[p]).items()}
