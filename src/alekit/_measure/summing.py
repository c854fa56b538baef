"""Sum an engine's local effects over blocks of rows and over partitions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._core.links import LEFT_OUT
from alekit._core.sums import Sums, Weighting, sum_additive, sum_term
from alekit._data.rows import Rows
from alekit._data.source import Source, merge_each
from alekit._engines.additive.straight import Straight
from alekit._engines.plan import Engine, Plan, Term
from alekit._measure import dependence
from alekit._measure.bad_answers import refuse_answer
from alekit._measure.bridging import Bridge
from alekit._measure.question import Question
from alekit._measure.sizes import Sizes
from alekit._models.predictor import Predictor

_Known = dict[tuple[int, int], tuple[Array, Array | None]]  # by a block's first and last row
_Groups = list[tuple[slice | Array, Weighting]]


class Resampling(Protocol):
    """Bootstrap replicates, as weightings of the same local effects."""

    @property
    def n_replicates(self) -> int: ...

    def split(self, most: int) -> Sequence["Resampling"]:
        """Return the same replicates in runs of about `most`."""

    def counts(self, rows: Rows) -> Callable[[slice], Array]:
        """Return a function from the next rows to how often each replicate draws them."""


@dataclass(frozen=True)
class Summing:
    question: Question
    engine: Engine
    predictor: Predictor
    resampling: Resampling | None
    known: _Known | None = None

    def of_terms(self, source: Source, keep: list[Array] | None) -> Iterator[Iterator[list[Sums]]]:
        """Yield each term's sums by group, for one run of replicates after another.

        Add each block's predictions to a list `keep`.
        """
        for terms in self._sizes.passes(source.n_rows):
            plan, runs = self.question.plan(terms), self._runs(terms)
            if len(runs) == 1:
                yield from (iter([sums]) for sums in self._of_pass(source, plan, keep))
            else:
                yield self._in_runs(source, plan, keep, runs)
            keep = None

    def _of_pass(self, source: Source, plan: Plan, keep: list[Array] | None) -> list[list[Sums]]:
        found = source.reduce(self._task(plan, keep), merge_each)
        if self.question.groups is None:
            return found
        bridge = Bridge(source, self.question, self.engine, self.predictor)
        each = zip(plan.terms, found, strict=True)
        return [bridge.mended(plan, term[0], sums) for term, sums in each]

    def _runs(self, terms: Sequence[Term]) -> Sequence[Resampling | None]:
        """Split the replicates of a term that has a pass to itself, and is still too large."""
        if self.resampling is None or len(terms) > 1:
            return [self.resampling]
        return self.resampling.split(self._sizes.replicates_at_once(terms[0]))

    def _in_runs(
        self,
        source: Source,
        plan: Plan,
        keep: list[Array] | None,
        runs: Sequence[Resampling | None],
    ) -> Iterator[list[Sums]]:
        # Kept, the local effects spare the model a call for each further run.
        known: _Known | None = {} if source.in_memory else None
        for run in runs:
            yield from replace(self, resampling=run, known=known)._of_pass(source, plan, keep)
            keep = None

    @property
    def _sizes(self) -> Sizes:
        n_replicates = self.resampling.n_replicates if self.resampling else 0
        return Sizes(self.question, len(self.predictor.outputs), n_replicates)

    def _task(self, plan: Plan, keep: list[Array] | None) -> Callable[[Rows], list[list[Sums]]]:
        straight = Straight.of(self.engine)
        values = straight.values() if straight and straight.covers(plan) else None

        def task(rows: Rows) -> list[list[Sums]]:
            draw = self.resampling.counts(rows) if self.resampling else None
            total: list[list[Sums]] = []
            for part in spans(len(rows), self._sizes.block_rows(rows, plan, self.engine)):
                block = rows.take(part)
                weighting = Weighting(block.weights, draw(part) if draw else None)
                groups = [(m, weighting.take(m)) for m in self.question.members(rows, part)]
                cells = [[rows.positions(feature)[part] for feature in term] for term in plan.terms]
                if straight and values and (own := straight.predictions(block)) is not None:
                    each = zip(plan.terms, cells, strict=True)
                    found = [
                        self._of_values(term, at, values[term[0]], groups) for term, at in each
                    ]
                else:
                    found, own = self._of_block(rows, part, plan, cells, groups, keep is not None)
                if keep is not None and own is not None:
                    keep.append(own)
                total = merge_each(total, found) if total else found
            return total

        return task

    def _of_block(
        self,
        rows: Rows,
        part: slice,
        plan: Plan,
        cells: list[list[Array]],
        groups: _Groups,
        with_predictions: bool,
    ) -> tuple[list[list[Sums]], Array | None]:
        block, pins = rows.take(part), self.question.pins(plan, rows, part)
        known, key, found = {} if self.known is None else self.known, (part.start, part.stop), []
        if key not in known:
            known[key] = self.engine.local_effects(block, plan, pins, with_predictions)
        effects, predictions = known[key]
        for term, span, at in zip(plan.terms, plan.spans, cells, strict=True):
            sums = self._of_term(term, at, effects[span], groups)
            if not all(np.isfinite(group.steps.mean[0]).all() for group in sums):
                at = self._without_gaps(term, at, effects[span], block, plan, pins)
                sums = self._of_term(term, at, effects[span], groups)
            found.append(sums)
        return found, predictions

    def _of_values(
        self, term: Term, cells: list[Array], values: Array, groups: _Groups
    ) -> list[Sums]:
        return [
            sum_additive(grid, cells[0][members], values, weighting)
            for [grid], (members, weighting) in zip(self.question.grids(term), groups, strict=True)
        ]

    def _of_term(
        self,
        term: Term,
        cells: list[Array],
        effects: Array,
        groups: _Groups,
    ) -> list[Sums]:
        add_up = dependence.sum_term if self.question.is_dependence else sum_term
        with np.errstate(invalid="ignore"):
            return [
                add_up(grids, [at[members] for at in cells], effects[:, members], weighting)
                for grids, (members, weighting) in zip(
                    self.question.grids(term), groups, strict=True
                )
            ]

    def _without_gaps(
        self, term: Term, cells: list[Array], effects: Array, block: Rows, plan: Plan, pins: Array
    ) -> list[Array]:
        """Leave out the rows with a gap that the model cannot predict. Refuse any other failure."""
        is_bad = ~np.isfinite(effects).all((0, 2)) & (np.minimum.reduce(cells) != LEFT_OUT)
        is_excused = np.zeros(len(block), bool) if block.weights is None else block.weights == 0
        for feature, at in zip(term, cells, strict=True):
            is_excused |= (at == feature.grid.n_cells - 1) & feature.grid.has_missing
        if len(refused := np.flatnonzero(is_bad & ~is_excused)):
            row = refused[:1]
            refuse_answer(self.predictor, block.take(row), Plan(plan.moves, [term]), pins[:, row])
        return [np.where(is_bad, LEFT_OUT, at) for at in cells]
