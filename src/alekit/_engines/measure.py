"""Sum an engine's local effects over blocks of rows and over partitions."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alekit._core.accumulate import gaps
from alekit._core.arrays import Array, spans
from alekit._core.grid import DOWN, UP
from alekit._core.sums import Moments, Sums, Weighting, moments, sum_term
from alekit._data.groups import Groups
from alekit._data.source import Partition, Source
from alekit._engines.plan import Engine, Plan, Term
from alekit._engines.predict import batch_rows

# Bounds, in numbers, on one block's local effects and on one pass's sums.
BLOCK_VALUES = 2**23
_SUM_VALUES = 2**23
# Pairs are split into several passes before their blocks get shorter than this.
_SHORT_BLOCK = 2**14

# For a partition, a function from its next rows to how often each replicate draws them.
Replicates = Callable[[Partition], Callable[[slice], Array]]


@dataclass(frozen=True)
class Measurement:
    engine: Engine
    n_outputs: int
    groups: Groups | None = None
    replicates: Replicates | None = None
    n_replicates: int = 0

    @property
    def n_groups(self) -> int:
        return 1 if self.groups is None else len(self.groups.labels)

    def passes(self, terms: Sequence[Term], n_rows: int) -> Iterator[Sequence[Term]]:
        """Split the terms so that one pass's sums and blocks stay small."""
        cells = max(math.prod(max(f.grid.n_points, 1) for f in term) for term in terms)
        most = _SUM_VALUES // (cells * self.n_outputs * self.n_groups * (1 + self.n_replicates))
        if len(terms[0]) > 1:
            most = min(most, BLOCK_VALUES // (self.n_outputs * min(n_rows, _SHORT_BLOCK)))
        return (terms[part] for part in spans(len(terms), most))

    def blocks(self, rows: Partition, width: int) -> Iterator[tuple[slice, Weighting]]:
        """Cut the rows so that a block holds few enough values, at `width` per row and output."""
        most = BLOCK_VALUES // max(width * self.n_outputs, self.n_replicates, 1)
        draw = self.replicates(rows) if self.replicates else None
        groups = rows.positions(self.groups.feature) if self.groups else None
        for part in spans(len(rows), min(most, batch_rows(len(rows.table.labels)))):
            yield (
                part,
                Weighting(
                    None if rows.weights is None else rows.weights[part],
                    None if groups is None else groups[part],
                    self.n_groups,
                    draw(part) if draw else None,
                ),
            )

    def sums(self, rows: Partition, plan: Plan, keep: list[Array] | None) -> list[Sums]:
        """Return each term's sums. If there is a list `keep`, add each block's predictions."""
        positions = {feature: rows.positions(feature) for feature in plan.features}
        bounds = [0, *itertools.accumulate(len(plan.moves(term)) for term in plan.terms)]
        total: list[Sums] = []
        for part, weighting in self.blocks(rows, len(plan.contrasts)):
            pins = plan.pins([at[part] for at in positions.values()])
            block = rows.table.block(part)
            effects, predictions = self.engine.local_effects(block, plan, pins, keep is not None)
            if keep is not None and predictions is not None:
                keep.append(predictions)
            found = [
                sum_term(
                    [feature.grid for feature in term],
                    [positions[feature][part] for feature in term],
                    effects[start:stop],
                    weighting,
                )
                for term, start, stop in zip(plan.terms, bounds, bounds[1:], strict=False)
            ]
            total = merge_all(total, found) if total else found
        return total

    def run(self, source: Source, plan: Plan, keep: list[Array] | None = None) -> list[Sums]:
        sums = source.reduce(lambda rows: self.sums(rows, plan, keep), merge_all)
        if self.groups is None:
            return sums
        return [self._bridged(source, plan, t, s) for t, s in zip(plan.terms, sums, strict=True)]

    def _bridged(self, source: Source, plan: Plan, term: Term, sums: Sums) -> Sums:
        """Measure the steps that a group skips with the group's next rows, as if bins merged."""
        skipped = gaps(term[0].grid, sums.occupancy[0])
        if not skipped:
            return sums
        across = Plan(plan.features, [term], (DOWN, UP))
        found = source.reduce(lambda rows: self._across(rows, across, skipped), Moments.merge)
        mean = sums.steps.mean.copy()
        for index, (group, step, _) in enumerate(skipped):
            mean[0, group, step] = found.mean[0, 0, index]
        return replace(sums, steps=replace(sums.steps, mean=mean))

    def _across(self, rows: Partition, plan: Plan, skipped: list[tuple[int, int, int]]) -> Moments:
        assert self.groups is not None
        [[feature]] = plan.terms
        groups, cells = rows.positions(self.groups.feature), rows.positions(feature)
        members = [np.flatnonzero((groups == group) & (cells == at)) for group, _, at in skipped]
        chosen = np.concatenate(members)
        gap = np.repeat(np.arange(len(skipped)), [len(found) for found in members])
        steps = np.array([step for _, step, _ in skipped])[gap]

        total = moments([np.array([-1])], [len(skipped)], np.zeros((1, 1)), Weighting())
        first_pin = 2 * plan.features.index(feature)
        for part in spans(len(chosen), batch_rows(len(rows.table.labels))):
            pins = np.full((2 * len(plan.features), len(steps[part])), -1, np.int16)
            pins[first_pin + DOWN], pins[first_pin + UP] = steps[part], steps[part] + 1
            effects, _ = self.engine.local_effects(rows.table.take(chosen[part]), plan, pins, False)
            weights = None if rows.weights is None else rows.weights[chosen[part]]
            total = total.merge(
                moments([gap[part]], [len(skipped)], effects[0], Weighting(weights))
            )
        return total


def merge_all(first: list[Sums], second: list[Sums]) -> list[Sums]:
    return [a.merge(b) for a, b in zip(first, second, strict=True)]
