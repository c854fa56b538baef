"""Local effects of any model that is a link applied to sums: of trees, or of terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._engines.columns import Columns, Layout
from alekit._engines.members import Combine
from alekit._engines.plan import Plan, Tick, Unsupported
from alekit._engines.predict import PredictEngine, predict_all
from alekit._engines.slots import Link, Slots
from alekit._models.predictor import Predictor
from alekit._support.threads import thread_map

_MATRIX_CELLS, _CHANGE_VALUES = 2**22, 2**22
_STEPS_WORTH_THREADS = 50_000
_ROUNDING, _SINGLE_PRECISION = 1e-13, 1e-6


class Margins(Protocol):
    """An estimator's sums before its link, as a function of its columns."""

    @property
    def width(self) -> int: ...

    @property
    def steps_per_row(self) -> int:
        """Roughly, its number of trees, or what takes as long."""

    def best_rows(self, plan: Plan, n_columns: int) -> int:
        """Return for how many rows at a time it is quickest."""

    def changes(self, layout: Layout, plan: Plan, pins: Array, slots: Slots) -> tuple[Array, Array]:
        """Return the rows' margins (rows, width) and their changes (slots, rows, width)."""


@dataclass(frozen=True)
class Part:
    """One member of the model."""

    columns: Columns
    margins: Margins
    link: Link | None
    tolerance: float  # of the estimator's own arithmetic, relative to its predictions

    def answer(self, margins: Array) -> Array:
        return margins if self.link is None else self.link(margins)

    def exact_answer(self, margins: Array) -> Array:
        """Restore the exact 0 or 1 of a forest's vote, on which a log or a calibration may turn."""
        if self.link is not None:
            return self.link(margins)
        whole = margins.round().clip(0, 1)
        scale = min(np.abs(margins).max(initial=0), 1)
        return np.where(np.abs(margins - whole) < _ROUNDING * scale, whole, margins)


@dataclass(frozen=True)
class MarginEngine:
    predictor: Predictor
    parts: Sequence[Part]
    combine: Combine | None
    has_jumps: bool
    n_threads: int
    tick: Tick | None = None

    @cached_property
    def is_linked(self) -> bool:
        return bool(self.combine or self.parts[0].link or self.predictor.scale.step)

    def local_effects(
        self, rows: Rows, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        slots = Slots.of(plan, self.is_linked)
        predictions = np.empty((len(rows), len(self.predictor.outputs)))
        effects = np.empty((len(plan.contrasts), *predictions.shape))
        for span in self.blocks(rows):
            block, own, out = rows.take(span), pins[:, span], (effects[:, span], predictions[span])
            try:
                mixed = self._fill(block, plan, own, slots, *out)
            except Unsupported:
                # The model has its own answer to these rows, or its own error.
                out[0][...], out[1][...] = self._predicted(block, plan, own, True)
            else:
                self._mend(mixed, block, plan, own, out[0])
            if self.tick is not None:
                self.tick(len(block) * len(plan.terms))
        is_coarse = any(part.tolerance > _SINGLE_PRECISION for part in self.parts)
        if with_predictions and self.has_jumps and is_coarse:
            # The jumps would turn such rounding into broken ties.
            return effects, predict_all(self.predictor, rows)
        return effects, predictions

    def blocks(self, rows: Rows) -> list[slice]:
        """Cut the rows so that their columns take little more memory than they do themselves."""
        n_columns = sum(part.columns.at_points.shape[1] for part in self.parts)
        n_cells = len(rows) * len(rows.table.labels)
        return spans(len(rows), max(_MATRIX_CELLS, 2 * n_cells) // n_columns)

    def response(self, margins: Array) -> Array:
        if self.combine is None:
            [part], takes_log = self.parts, self.predictor.scale.step is not None
            return self.predictor.finished(
                (part.exact_answer if takes_log else part.answer)(margins)
            )
        each = np.split(margins, np.cumsum([p.margins.width for p in self.parts[:-1]], 0, int), -1)
        answers = [part.exact_answer(own) for part, own in zip(self.parts, each, strict=True)]
        return self.predictor.finished(self.combine(answers))

    def _fill(
        self, rows: Rows, plan: Plan, pins: Array, slots: Slots, effects: Array, predictions: Array
    ) -> set[Feature]:
        """Write the results, and return the features for which they do not hold."""
        layouts = [part.columns.layout(rows.table, plan, pins) for part in self.parts]
        pairs = [(part.margins, layout) for part, layout in zip(self.parts, layouts, strict=True)]

        def fill(span: slice) -> None:
            each = [
                own.changes(layout.take(span), plan, pins[:, span], slots) for own, layout in pairs
            ]
            joined = (np.concatenate(arrays, -1) for arrays in zip(*each, strict=True))
            margins, changes = each[0] if len(each) == 1 else joined
            if rows.offset is not None:
                margins += rows.offset[span, None]
            predictions[span] = self.response(margins)
            if slots.corners is not None:
                slots.contrasts(margins, changes, self.response, effects[:, span])
            elif len(effects):
                effects[:, span] = self.predictor.select(changes[1:])

        n_steps = len(rows) * sum(own.steps_per_row for own, _ in pairs)
        n_threads = self.n_threads if n_steps > _STEPS_WORTH_THREADS else 1
        most = min(
            max(own.best_rows(plan, layout.matrix.shape[1]) for own, layout in pairs),
            max(_CHANGE_VALUES // (slots.count * sum(own.width for own, _ in pairs)), 1),
        )
        rounds = -(-len(rows) // (most * n_threads))
        thread_map(fill, spans(len(rows), -(-len(rows) // (rounds * n_threads))), n_threads)
        return {feature for layout in layouts for feature in layout.mixed}

    def _mend(
        self, mixed: set[Feature], rows: Rows, plan: Plan, pins: Array, effects: Array
    ) -> None:
        """Predict the terms that have a feature which the steps mix with others."""
        if chosen := [i for i, term in enumerate(plan.terms) if not mixed.isdisjoint(term)]:
            some = replace(plan, terms=[plan.terms[index] for index in chosen])
            found, _ = self._predicted(rows, some, pins, False)
            for index, span in zip(chosen, some.spans, strict=True):
                effects[plan.spans[index]] = found[span]

    def _predicted(
        self, rows: Rows, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        return PredictEngine(self.predictor).local_effects(rows, plan, pins, with_predictions)
