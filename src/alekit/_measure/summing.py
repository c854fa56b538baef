"""Sum an engine's local effects over blocks of rows and over partitions."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._core.links import LEFT_OUT, MOST_PINS
from alekit._core.sums import Moments, Sums, Weighting, moments, sum_additive, sum_term
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._data.source import Source, merge_each
from alekit._engines.additive.fixed import Straight
from alekit._engines.plan import Engine, Plan, Term
from alekit._engines.predict import BATCH_ROWS, PredictEngine, batch_rows
from alekit._measure import dependence
from alekit._measure.bad_answers import refuse_answer
from alekit._measure.question import Question
from alekit._models.predictor import Predictor

# Bounds, in numbers, on one block's local effects and on one pass's sums.
_BLOCK_VALUES = 2**23
_SUM_VALUES = 2**23
# Pairs are split into several passes before their blocks get shorter than this.
_SHORT_BLOCK = 2**14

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
        for terms in self._passes(source.n_rows):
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
        each = zip(plan.terms, found, strict=True)
        return [self._bridged(source, plan, term[0], sums) for term, sums in each]

    def _runs(self, terms: Sequence[Term]) -> Sequence[Resampling | None]:
        """Split the replicates of a term that has a pass to itself, and is still too large."""
        if self.resampling is None or len(terms) > 1:
            return [self.resampling]
        return self.resampling.split(_SUM_VALUES // self._size(terms[0]))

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

    def _size(self, term: Term) -> int:
        """Return how many sums one replicate of the term has."""
        n_links = math.prod(feature.grid.links.count + 1 for feature in term)
        return n_links * len(self.predictor.outputs) * self.question.n_groups

    @property
    def _n_replicates(self) -> int:
        return self.resampling.n_replicates if self.resampling else 0

    def _passes(self, n_rows: int) -> Iterator[Sequence[Term]]:
        """Split the terms so that one pass's sums and blocks stay small."""
        question, n_outputs = self.question, len(self.predictor.outputs)
        terms, moves = question.terms, question.plan(question.terms).moves
        shares = np.array(list(map(self._size, terms))) * (1 + self._n_replicates) / _SUM_VALUES
        if question.kind != "effects":
            widths = np.array([math.prod(len(moves[f]) for f in term) for term in terms])
            block = widths * n_outputs * min(n_rows, _SHORT_BLOCK) / _BLOCK_VALUES
            shares = np.maximum(shares, block)
        numbers = np.floor(np.cumsum(np.minimum(shares, 1)))
        is_first = (np.diff(numbers, prepend=-1) > 0) | np.append(False, shares[:-1] > 1)
        starts = [*np.flatnonzero(is_first), len(terms)]
        return (terms[start:stop] for start, stop in itertools.pairwise(starts))

    def _task(self, plan: Plan, keep: list[Array] | None) -> Callable[[Rows], list[list[Sums]]]:
        straight = Straight.of(self.engine)
        values = straight.values() if straight and straight.covers(plan) else None
        width = max(len(plan.contrasts) * len(self.predictor.outputs), 1)

        def task(rows: Rows) -> list[list[Sums]]:
            draw = self.resampling.counts(rows) if self.resampling else None
            total: list[list[Sums]] = []
            for part in spans(len(rows), self._block_rows(rows, width)):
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

    def _block_rows(self, rows: Rows, width: int) -> int:
        most = _BLOCK_VALUES // width
        if isinstance(self.engine, PredictEngine):
            most = min(most, batch_rows(rows))
        elif width <= MOST_PINS * len(rows.table.labels):
            # Each block costs a call per term, and these local effects are no larger than the rows.
            most = max(most, _SHORT_BLOCK)
        return min(most, BATCH_ROWS, _BLOCK_VALUES // max(self._n_replicates, 1))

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

    def _bridged(
        self, source: Source, plan: Plan, feature: Feature, sums: list[Sums]
    ) -> list[Sums]:
        """Measure the steps that a group skips with the group's next rows, as if bins merged."""
        skipped = [
            (group, step, cell)
            for group, own in enumerate(self.question.seen[feature])
            for step, cell in zip(*own.grid.skipped_steps(sums[group].occupancy[0]), strict=True)
        ]
        if not skipped:
            return sums
        across = Plan({f: [(0, 1)] * (f is feature) for f in plan.features}, [(feature,)])
        found = source.reduce(lambda rows: self._across(rows, across, skipped), Moments.merge)
        means = [group.steps.mean.copy() for group in sums]
        for index, (group, step, _) in enumerate(skipped):
            means[group][0, step] = found.mean[0, index]
        return [
            replace(group, steps=replace(group.steps, mean=mean))
            for group, mean in zip(sums, means, strict=True)
        ]

    def _across(self, rows: Rows, plan: Plan, skipped: list[tuple[int, int, int]]) -> Moments:
        assert self.question.groups is not None
        [[feature]] = plan.terms
        groups, cells = rows.positions(self.question.groups.feature), rows.positions(feature)
        members = [np.flatnonzero((groups == group) & (cells == at)) for group, _, at in skipped]
        chosen = np.concatenate(members)
        gap = np.repeat(np.arange(len(skipped)), [len(found) for found in members])
        steps = np.array([step for _, step, _ in skipped], np.int16)[gap]

        total = moments([gap[:0]], [len(skipped)], np.zeros((0, 1)), Weighting())
        for part in spans(len(chosen), batch_rows(rows)):
            block, pins = rows.take(chosen[part]), np.array([steps[part], steps[part] + 1])
            effects, _ = self.engine.local_effects(block, plan, pins, False)
            for row in np.flatnonzero(~np.isfinite(effects[0]).all(1))[:1, None]:
                refuse_answer(self.predictor, block.take(row), plan, pins[:, row])
            found = moments([gap[part]], [len(skipped)], effects[0], Weighting(block.weights))
            total = total.merge(found)
        return total
