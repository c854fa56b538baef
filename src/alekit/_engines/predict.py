"""Local effects of any model, from its own predictions on a few large batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alekit._core.arrays import Array, spans
from alekit._data.table import Table, Variant
from alekit._engines.plan import Corner, Plan, Tick
from alekit._models.predictor import Predictor
from alekit._support.checks import listing, plain

BATCH_CELLS = 2**21
BATCH_ROWS = 2**16


def batch_rows(n_columns: int) -> int:
    return max(min(BATCH_ROWS, BATCH_CELLS // n_columns), 1)


def predict_all(predictor: Predictor, table: Table) -> Array:
    parts = spans(len(table), batch_rows(len(table.labels)))
    return np.concatenate([predictor(table.block(part).copy()) for part in parts])


@dataclass(frozen=True)
class PredictEngine:
    predictor: Predictor
    tick: Tick | None = None
    name = "predict"

    def predict(self, block: Table, variants: Sequence[Variant], n_terms: int) -> Iterator[Array]:
        """Yield the block's predictions under each variant."""
        most = batch_rows(len(block.labels))
        for part in spans(len(variants), most // len(block)):
            batch = variants[part]
            yield from np.split(self.predictor(block.stack(batch)), len(batch))
            if self.tick is not None:
                self.tick(len(block) * n_terms * len(batch) / len(variants))

    def local_effects(
        self, block: Table, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        # The unchanged rows go first: if they fail, no feature is to blame.
        corners = list(plan.corners)
        if with_predictions or () in corners or not corners:
            corners = [(), *(corner for corner in corners if corner)]
        variants = [_variant(plan, pins, corner) for corner in corners]
        effects, own = None, None
        for corner, values in zip(
            corners, self.predict(block, variants, len(plan.terms)), strict=True
        ):
            if effects is None:
                effects = np.zeros((len(plan.contrasts), *values.shape))
            if not corner:
                own = values.copy()
            if not np.isfinite(values).all():
                values = _finite(values, block, plan, pins, corner)
            for index, sign in plan.corners.get(corner, ()):
                (np.add if sign > 0 else np.subtract)(effects[index], values, out=effects[index])
        assert effects is not None
        return effects, own


def _variant(plan: Plan, pins: Array, corner: Corner) -> Variant:
    return {j: pick for p in corner for j, pick in plan.features[p // 2].pinned(pins[p]).items()}


def _finite(values: Array, block: Table, plan: Plan, pins: Array, corner: Corner) -> Array:
    """Blank bad predictions that no local effect uses, and explain any other."""
    is_bad = np.asarray(~np.isfinite(values).all(1))
    for index, _ in plan.corners.get(corner, ()):
        needed = sorted({pin for other, _ in plan.contrasts[index] for pin in other})
        if (is_used := is_bad & (pins[needed] >= 0).all(0)).any():
            row = int(is_used.argmax())
            moved = [(plan.features[pin // 2], pins[pin, row]) for pin in corner]
            setting = " and ".join(f"{f.name!r} set to {plain(f.labels[at])}" for f, at in moved)
            name = plan.features[needed[0] // 2].name
            raise ValueError(
                not_finite(values[row], block, row, setting or f"its own value of {name!r}")
            )
    return np.where(is_bad[:, None], 0.0, values)


def not_finite(values: Array, block: Table, row: int, setting: str) -> str:
    bad = "NaN" if np.isnan(values).any() else "infinity"
    one = block.take(slice(row, row + 1))
    missing = [name for j, name in enumerate(one.names) if pd.isna(one.values(j)[0])]
    if missing:
        fix = (
            f"That row has no value for {listing(missing)}: drop such rows, or impute in the model."
        )
    else:
        fix = "Make the model return a finite number there, or narrow the edges with n_bins."
    return f"The model returned {bad} for a row with {setting}. {fix}"
