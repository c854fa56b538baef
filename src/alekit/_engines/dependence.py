"""Partial dependence, as sums of the same kind as ALE's: every row takes every step."""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import spans
from alekit._core.sums import Sums, Weighting, counts, left_out, moments
from alekit._data.feature import Feature
from alekit._data.source import Partition
from alekit._engines.predict import PredictEngine, batch_rows, not_finite
from alekit._support.checks import plain


@dataclass(frozen=True)
class Dependence:
    engine: PredictEngine
    feature: Feature

    def __call__(self, rows: Partition) -> Sums:
        blocks = spans(len(rows), batch_rows(len(rows.table.labels)))
        total = self._block(rows, blocks[0])
        for part in blocks[1:]:
            total = total.merge(self._block(rows, part))
        return total

    def _block(self, rows: Partition, part: slice) -> Sums:
        feature, block = self.feature, rows.table.block(part)
        grid, positions = feature.grid, rows.positions(feature)[part]
        weighting = Weighting(None if rows.weights is None else rows.weights[part])
        is_kept = positions >= 0
        variants = [feature.pinned(np.where(is_kept, point, -1)) for point in range(grid.n_points)]
        predictions = self.engine.predict(block, variants or [{}], 1)

        steps, before = None, None
        for point, values in enumerate(predictions):
            if (is_bad := is_kept & ~np.isfinite(values).all(1)).any():
                setting = f"{feature.name!r} set to {plain(feature.labels[point])}"
                raise ValueError(not_finite(values[is_bad], block, int(is_bad.argmax()), setting))
            values = np.where(is_kept[:, None], values, 0)
            change = values - (values if before is None else before)
            found = moments([np.where(is_kept, point - 1, -1)], [grid.n_steps], change, weighting)
            steps, before = found if steps is None else steps.merge(found), values
        assert steps is not None
        occupancy = counts([positions], [grid.n_cells], weighting)
        return Sums(steps, occupancy, left_out([positions], weighting))
