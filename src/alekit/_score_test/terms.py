"""Test a question's terms: features, features within groups, groups, or pairs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from alekit._controls.coded import Coded, coded_inputs
from alekit._core.accumulate import at_cells
from alekit._core.arrays import Array
from alekit._core.holm import holm
from alekit._core.links import LEFT_OUT
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._engines.plan import Term
from alekit._measure.measure import Measurement, measure
from alekit._measure.question import Question
from alekit._measure.setup import Setup
from alekit._models.scale import link_of
from alekit._results.about import DETERMINED, Testing
from alekit._results.records import TermTest
from alekit._score_test.outcome import Outcome, outcome_matrix, outcomes, with_known_offset
from alekit._score_test.sample import rows_to_test, with_numbered_clusters
from alekit._score_test.tester import Tester, Verdict
from alekit._support.progress import Progress
from alekit._support.threads import quiet, thread_count, thread_map

_FEWEST_ROWS = 8
_ALPHA = 0.05
# A finding that the model misses is named only if it is this clear.
_CLEAR = 0.01
_ROWS_WORTH_THREADS = 3_000


@dataclass(frozen=True)
class _Run:
    """The tests on one set of rows."""

    setup: Setup
    rows: Rows
    features: dict[str, Coded]
    outcomes: list[Outcome]
    tester: Tester

    @classmethod
    def of(cls, setup: Setup, question: Question, rows: Rows, link: str | None) -> "_Run":
        features = coded_inputs(setup.binning, rows, [feature.name for feature in question.seen])
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        found = outcomes(setup.predictor, rows, weights, link)
        return cls(setup, rows, features, found, Tester(features, rows, weights))

    def for_pairs(self) -> "_Run":
        """Whether two effects merely add up depends on the scale, so take the response's."""
        if self.setup.predictor.is_on_link_scale:
            return self
        return replace(self, outcomes=[outcome.on_its_own_scale() for outcome in self.outcomes])

    def feature(self, feature: Feature, curve: Array) -> list[Verdict]:
        effects = self._towards_outcomes(_curve_at_rows(feature, curve, self.rows))
        return [
            self.tester.feature(feature.name, outcome, effect)
            if np.ptp(outcome.values) or outcome.times
            else Verdict()
            for outcome, effect in zip(self.outcomes, effects, strict=True)
        ]

    def pair(self, first: Coded, second: Coded, at_rows: Array) -> list[Verdict]:
        return [
            self.tester.pair(first, second, outcome, effect) if np.ptp(effect) else Verdict()
            for outcome, effect in zip(self.outcomes, self._towards_outcomes(at_rows), strict=True)
        ]

    def _towards_outcomes(self, at_rows: Array) -> Array:
        """Return the effect on each outcome: (outcomes, rows)."""
        if self.outcomes[0].family != "survival":
            return at_rows.T
        sign = -1 if self.setup.predictor.falls_with_risk else 1
        return np.array([sign * at_rows.sum(1)])


def score_tests(
    setup: Setup, question: Question, measurement: Measurement, seed: int
) -> tuple[list[TermTest], Testing]:
    rows, is_sample = rows_to_test(setup.source, setup.predictor, seed)
    if len(rows) < _FEWEST_ROWS:
        raise ValueError(
            f"p-values need at least {_FEWEST_ROWS} rows with an outcome; there are {len(rows)}."
        )
    predictor, terms = setup.predictor, question.terms
    link = "logit" if predictor.classifies else link_of(predictor.adapter, rows)
    rows = with_known_offset(rows, link)
    values = [np.nan_to_num(found.numbers.values) for found in measurement.estimates]
    n_threads = thread_count(setup.n_jobs) if len(rows) > _ROWS_WORTH_THREADS else 1
    n_outcomes = outcome_matrix(setup.predictor, rows.y).shape[1]
    n_tests = len(terms) * (question.n_groups + bool(question.groups))

    with Progress("Testing", n_tests, setup.progress) as progress:

        def each_term(test: Callable[[int], list[Verdict]]) -> list[list[Verdict]]:
            def counted(index: int) -> list[Verdict]:
                with quiet():
                    found = test(index)
                progress.advance()
                return found

            return thread_map(counted, range(len(terms)), n_threads)

        def in_group(group: int, members: slice | Array) -> list[list[Verdict]]:
            own = with_numbered_clusters(rows.take(members))
            if len(own) < _FEWEST_ROWS or (own.clusters is not None and own.clusters.max() < 2):
                return [[Verdict()] * n_outcomes] * len(terms)
            run = _Run.of(setup, question, own, link)
            if question.kind == "interactions":
                run = run.for_pairs()
                return each_term(lambda i: _of_pair(run, terms[i], values[i][0]))
            return each_term(lambda i: run.feature(terms[i][0], values[i][group]))

        members = question.members(rows, slice(None))
        # (terms, groups, outcomes, the fields of a verdict)
        verdicts = np.array([in_group(*group) for group in enumerate(members)]).swapaxes(0, 1)
        columns = {"aled_p": verdicts[..., :2].max(-1)}
        columns["aled_p_holm"] = holm(columns["aled_p"])
        if question.groups is not None:
            run = _Run.of(setup, question, rows, link).for_pairs()
            pooled = measure(
                setup, Question.of(question.maker, "effects", terms), None, measurement.yardstick
            )
            rounding = measurement.yardstick.rounding
            differ = each_term(
                lambda i: _of_groups(
                    run, question, i, values[i] - pooled.estimates[i].numbers.values, rounding
                )
            )
            columns["groups_p"] = np.array(differ)[:, None, :, :2].max(-1)

    shape = question.n_groups, len(setup.predictor.outputs)
    tests = [
        TermTest({name: np.broadcast_to(p[index], shape).copy() for name, p in columns.items()})
        for index in range(len(terms))
    ]
    return tests, _testing(question, verdicts, len(rows) if is_sample else None)


def _testing(question: Question, verdicts: Array, n_sampled: int | None) -> Testing:
    names = np.array(
        [":".join(feature.name for feature in term) for term in question.terms], object
    )
    of_data, along_effect, determination = np.moveaxis(verdicts, -1, 0)
    is_missed = (holm(of_data) < _CLEAR) & (along_effect > _ALPHA)
    is_determined = (determination >= DETERMINED) & (np.maximum(of_data, along_effect) > _ALPHA)
    is_determined &= question.kind == "effects"
    determined, missed = (tuple(names[flags.any((1, 2))]) for flags in (is_determined, is_missed))
    return Testing("score", determined=determined, missed=missed, n_sampled=n_sampled)


def _curve_at_rows(feature: Feature, curve: Array, rows: Rows) -> Array:
    cells = rows.positions(feature)
    numbers = feature.coordinates(rows.table) if feature.grid.numeric else cells
    return feature.grid.at_rows(curve, cells, numbers)


def _of_pair(run: _Run, term: Term, surface: Array) -> list[Verdict]:
    first, second = (run.rows.positions(feature) for feature in term)
    at_rows = np.zeros((len(first), surface.shape[-1]))
    if surface.any():
        counted = (first != LEFT_OUT) & (second != LEFT_OUT)
        [cells] = at_cells([feature.grid for feature in term], surface[None])
        at_rows[counted] = cells[first[counted], second[counted]]
    return run.pair(run.features[term[0].name], run.features[term[1].name], at_rows)


def _of_groups(
    run: _Run, question: Question, index: int, differences: Array, rounding: float
) -> list[Verdict]:
    """Test the pair of a feature and the group, given each group's curve minus that of all rows."""
    assert question.groups is not None
    [feature], by, rows = question.terms[index], question.groups.feature, run.rows
    at_rows = np.zeros((len(rows), differences.shape[-1]))
    for curve, members in zip(differences, question.members(rows, slice(None)), strict=True):
        own = _curve_at_rows(feature, curve, rows)[members]
        at_rows[members] = own - own.sum(0) / max(len(own), 1)
    at_rows[np.abs(at_rows) <= 1e3 * rounding] = 0
    group = Coded.of(by.name, rows.positions(by).astype(float), ordered=False)
    return run.pair(run.features[feature.name], group, at_rows)
