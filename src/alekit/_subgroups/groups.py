"""Measure a feature once, find rules, and sum the same local effects by rule."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from alekit._core.arrays import Array
from alekit._core.estimate import STATISTICS
from alekit._core.links import NO_LINK
from alekit._core.sample import Sample
from alekit._core.sums import Weighting, sum_term
from alekit._data.column import Coding
from alekit._data.feature import Feature
from alekit._data.groups import Groups
from alekit._data.rows import Rows
from alekit._engines.plan import Engine, Plan
from alekit._measure.measure import Measurement, estimate_term, measure
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._subgroups.rules import Rule, RuleVariable
from alekit._subgroups.search import Candidate, Search, Steps

NAME = "subgroup"


@dataclass
class _Recording:
    engine: Engine
    effects: list[Array] = field(default_factory=list)

    def local_effects(
        self, rows: Rows, plan: Plan, pins: Array, with_predictions: bool
    ) -> tuple[Array, Array | None]:
        found = self.engine.local_effects(rows, plan, pins, with_predictions)
        self.effects.append(found[0].copy())
        return found


def find_subgroups(
    setup: Setup, question: Question, max_depth: int, labels: Mapping[str, str]
) -> tuple[Question, Measurement, float]:
    """Return the question and its answer by rule, and the share of heterogeneity removed."""
    recordings: list[_Recording] = []

    def recorded(engine: Engine) -> Engine:
        recordings.append(_Recording(engine))
        return recordings[0]

    [[feature]], rows = question.terms, setup.rows
    pooled = measure(setup, question, wrap=recorded)
    column = STATISTICS.index("heterogeneity")
    if not (before := pooled.estimates[0].numbers.statistics[..., column].sum()):
        return question, pooled, 0.0
    effects = np.concatenate(recordings[0].effects, 1)
    spread = float(np.nanstd(pooled.predictions.of(rows), 0).max())
    search = Search(_candidates(setup, feature), feature.grid, _halves(rows), spread)
    rules = search.rules(_steps(feature, rows, effects), max_depth)
    if len(rules) < 2:
        return question, pooled, 0.0

    question = _by_rules(setup, feature, rules, labels)
    cells = np.where(np.isfinite(effects).all((0, 2)), rows.positions(feature), -1)
    weighting, effects = Weighting(rows.weights), np.nan_to_num(effects)
    everyone = sum_term([feature.grid], [cells], effects, weighting).steps.mean
    sums = []
    for grids, members in zip(
        question.grids((feature,)), question.members(rows, slice(None)), strict=True
    ):
        own = sum_term(grids, [cells[members]], effects[:, members], weighting.take(members))
        is_measured = feature.grid.links.rows_per_link(own.occupancy[0], 0)[:, None] > 0
        means = np.where(is_measured, own.steps.mean, everyone)
        sums.append(replace(own, steps=replace(own.steps, mean=means)))
    found = estimate_term(question, (feature,), sums, pooled.yardstick)
    after = np.average(found.numbers.statistics[..., column].sum(1), weights=found.occupancy.sum(1))
    return question, replace(pooled, estimates=[found]), float(np.clip(1 - after / before, 0, 1))


def _halves(rows: Rows) -> Array:
    units = (
        np.arange(len(rows))
        if rows.clusters is None
        else np.unique(rows.clusters, return_inverse=True)[1]
    )
    return np.asarray(np.random.default_rng(0).permutation(units.max() + 1)[units] % 2 == 0)


def _candidates(setup: Setup, feature: Feature) -> list[Candidate]:
    table, found = setup.rows.table, []
    for name, variable in setup.binning.inputs.items():
        if name != feature.name and variable.is_readable(table):
            column = variable.read(table)
            is_ordered = column.coding.levels is None and name not in setup.binning.as_levels
            found.append(Candidate(variable, column.coding, column.floats(), is_ordered))
    return found


def _steps(feature: Feature, rows: Rows, effects: Array) -> Steps:
    links, cells = feature.grid.links, rows.positions(feature)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    measured = links.measured[:, cells]
    move, row = np.nonzero((measured != NO_LINK) & np.isfinite(effects).all(2) & (weights > 0))
    signed = effects[move, row] * links.signs[move, cells[row], None]
    return Steps(row, measured[move, row], weights[row], signed, links.count)


def _by_rules(
    setup: Setup, feature: Feature, rules: list[Rule], labels: Mapping[str, str]
) -> Question:
    maker, codes = setup.features, np.arange(len(rules))
    grid = maker.chained_grid(len(rules), Sample(codes), has_missing=False)
    by = Feature(RuleVariable(NAME, (), rules=(*rules,)), grid, Coding(), codes, {}, codes[:0])
    texts = (
        " and ".join(own.text(labels.get(own.variable.name, own.variable.name)) for own in rule)
        for rule in rules
    )
    question = Question.of(maker, "effects", [(feature,)], Groups(by, (*texts,)))
    # The local effects were measured along the links of all rows.
    seen = [
        replace(f, grid=replace(f.grid, links=feature.grid.links)) for f in question.seen[feature]
    ]
    return replace(question, seen={feature: seen})
