"""Measure the steps that a group has no rows for."""

from dataclasses import dataclass, replace

import numpy as np

from alekit._core.arrays import spans
from alekit._core.sums import Moments, Sums, Weighting, moments
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._data.source import Source
from alekit._engines.plan import Engine, Plan
from alekit._engines.predict import batch_rows
from alekit._measure.bad_answers import refuse_answer
from alekit._measure.question import Question
from alekit._models.predictor import Predictor


@dataclass(frozen=True)
class Bridge:
    source: Source
    question: Question
    engine: Engine
    predictor: Predictor

    def mended(self, plan: Plan, feature: Feature, sums: list[Sums]) -> list[Sums]:
        """Measure the steps that a group skips with the group's next rows, as if bins merged."""
        skipped = [
            (group, step, cell)
            for group, own in enumerate(self.question.seen[feature])
            for step, cell in zip(*own.grid.skipped_steps(sums[group].occupancy[0]), strict=True)
        ]
        if not skipped:
            return sums
        across = Plan({f: [(0, 1)] * (f is feature) for f in plan.features}, [(feature,)])
        found = self.source.reduce(lambda rows: self._across(rows, across, skipped), Moments.merge)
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
