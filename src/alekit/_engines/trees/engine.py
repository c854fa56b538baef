"""Local effects of a tree ensemble, from one walk."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._data.rows import Rows
from alekit._data.table import Table
from alekit._engines.columns import UNOWNED, Columns
from alekit._engines.job import Job
from alekit._engines.plan import Plan, Tick
from alekit._engines.trees.ensemble import Ensemble, Reading
from alekit._engines.trees.walk import Slots, make_block, pack, walk
from alekit._models.predictor import Predictor
from alekit._support.threads import thread_map

_MATRIX_CELLS = 2**22
_CHANGE_VALUES = 2**22
# A walk is quickest on cells that fit the cache, as long as each split still sees some rows.
_CACHED_CELLS, _FEWEST_ROWS, _MOST_CELLS = 2**17, 1_000, 2**20
_ROWS_FOR_SMALL_TREES = 1_000
_STEPS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class TreeEngine:
    predictor: Predictor
    reading: Reading
    ensemble: Ensemble
    columns: Columns
    n_threads: int
    tick: Tick | None = None

    @classmethod
    def of(cls, job: Job, reading: Reading, grid: Table, prepared_grid: Any) -> "TreeEngine":
        steps, _ = job.predictor.adapter.unwrapped()
        columns = Columns.of(steps, reading.encode, job.plan.features, grid, prepared_grid)
        ensemble = pack(reading, job.n_threads)
        return cls(job.predictor, replace(reading, chunks=()), ensemble, columns, job.n_threads)

    def response(self, margins: Array) -> Array:
        link = self.reading.link
        return self.predictor.finished(margins if link is None else link(margins))

    def evaluate(self, prepared: Any) -> Array:
        """Return the ensemble's predictions for the estimator's own input."""
        matrix = np.asarray(self.reading.encode(prepared), float)
        nobody, plan = np.full(matrix.shape[1], UNOWNED), Plan({}, [])
        block = make_block(matrix, matrix[:0], nobody, plan, plan.no_pins(len(matrix)))
        margins, _ = walk(self.ensemble, self.reading.base, block, Slots.of(plan, linked=False))
        return self.response(margins)

    def local_effects(
        self, rows: Rows, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        slots = Slots.of(plan, linked=bool(self.reading.link or self.predictor.scale.step))
        predictions = np.empty((len(rows), len(self.predictor.outputs)))
        effects = np.empty((len(plan.contrasts), *predictions.shape))
        for part in spans(len(rows), _MATRIX_CELLS // self.columns.at_points.shape[1]):
            results = effects[:, part], predictions[part]
            self._fill(rows.take(part), plan, pins[:, part], slots, *results)
            if self.tick is not None:
                self.tick((part.stop - part.start) * len(plan.terms))
        return effects, predictions

    def _fill(
        self,
        given: Rows,
        plan: Plan,
        pins: Array,
        slots: Slots,
        effects: Array,
        predictions: Array,
    ) -> None:
        table = given.table
        matrix = self.columns.matrix(table)
        owners = self.columns.owners(table, matrix)

        def fill(rows: slice) -> None:
            block = make_block(matrix[rows], self.columns.at_points, owners, plan, pins[:, rows])
            margins, changes = walk(self.ensemble, self.reading.base, block, slots)
            if given.offset is not None:
                margins += given.offset[rows, None]
            predictions[rows] = self.response(margins)
            if slots.corners is not None:
                slots.contrasts(margins, changes, self.response, effects[:, rows])
            elif len(effects):
                effects[:, rows] = self.predictor.select(changes[1:])

        n_trees = len(self.ensemble.roots)
        n_threads = self.n_threads if len(table) * n_trees > _STEPS_WORTH_THREADS else 1
        most = min(
            max(_ROWS_FOR_SMALL_TREES, len(self.ensemble.splits) // n_trees),
            max(_CACHED_CELLS // matrix.shape[1], _FEWEST_ROWS),
            max(_MOST_CELLS // matrix.shape[1], 1),
            max(_CHANGE_VALUES // (slots.count * len(self.reading.base)), 1),
        )
        rounds = -(-len(table) // (most * n_threads))
        thread_map(fill, spans(len(table), -(-len(table) // (rounds * n_threads))), n_threads)
