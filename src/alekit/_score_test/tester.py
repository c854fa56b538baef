"""Test features and pairs on one set of rows. Arrays in, p-values out."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from alekit._controls.coded import Coded
from alekit._controls.controls import Controls, Others
from alekit._core.arrays import Array
from alekit._data.rows import Rows
from alekit._score_test import bases
from alekit._score_test.outcome import Fit, Outcome
from alekit._score_test.statistic import Scores
from alekit._support.threads import Once

# Boosted controls cost most of the time. They are there to undo false findings, so a term that
# is plainly no finding does without them.
_PLAINLY_NOTHING = 0.1
_ROWS_FOR_SPLINE = 500
_MOSTLY_DETERMINED = 0.8
_LIKE_THE_PRODUCT, _HINT_OF_CURVE = 0.5, 0.1


class Verdict(NamedTuple):
    of_data: float = 1.0  # does the term add anything?
    along_effect: float = 1.0  # does the outcome rise with the model's own effect?
    determination: float = 0.0  # R-squared of the feature on the others

    @property
    def p_value(self) -> float:
        return max(self.of_data, self.along_effect)


class Tester:
    def __init__(self, features: Mapping[str, Coded], rows: Rows, weights: Array) -> None:
        self._others, self._clusters = Others(features, weights, rows.clusters), rows.clusters
        # Under other links an offset gets a coefficient of its own, which is right on any scale.
        self._fixed = [] if rows.offset is None else [rows.offset]
        self._once = Once()

    def feature(self, name: str, outcome: Outcome, effect: Array) -> Verdict:
        """`effect` is the model's curve at each row."""
        others, feature, without = self._others, self._others.features[name], {name}
        basis = bases.of_feature(feature)
        # Levels have no first column to speak of, so the model's curve takes its place.
        own = (
            [*basis.columns[:2], *feature.missing]
            if feature.ordered
            else [effect, *basis.columns[:2]]
        )
        targets = [*outcome.target, *own]
        controls = others.selected(targets, without, outcome.room).plus(self._fixed)
        controls = others.with_factors(controls, [outcome.target, own], without, outcome.room)
        controls = others.with_products(controls, targets[:2], without, outcome.room)
        controls = others.with_fine_curves(controls, targets[:2], without, outcome.room)

        def boosted() -> list[Array]:
            of_feature = self._boosted(None if feature.ordered else outcome, own[0], name, "x")
            is_large = len(effect) >= _ROWS_FOR_SPLINE
            shapes = Coded.of(name, of_feature, True).spline() if is_large else []
            return [self._boosted(outcome, *outcome.target, name), of_feature, *shapes]

        verdict = self._verdict(basis, effect, outcome, controls, boosted)
        if verdict.determination < _MOSTLY_DETERMINED or verdict.p_value > _PLAINLY_NOTHING:
            return verdict
        # What is left of such a feature may be only the controls' own roughness.
        finer = others.index_curve(controls, own[0])
        if len(controls.columns) + len(finer) > outcome.room:
            return verdict
        return self._verdict(basis, effect, outcome, controls.plus(finer), boosted)

    def pair(self, first: Coded, second: Coded, outcome: Outcome, effect: Array) -> Verdict:
        """`effect` is the model's interaction at each row."""
        others, basis, names = self._others, bases.of_pair(first, second), (first.name, second.name)
        controls, _ = self._of_outcome(outcome)
        if frozenset(names) in controls.products:
            controls = self._chosen_for(outcome, names)
        # The product is largest in the two features' tails, whose terms would fit it by chance.
        proxies = others.selected(basis.columns[:1], names, outcome.room).columns
        controls = controls.plus([*proxies, *bases.line(first), *bases.line(second)])
        sides = outcome.target, basis.columns[:1]
        controls = others.with_factors(controls, sides, (), outcome.room)

        def further() -> list[Array]:
            curves, fit = (
                [*bases.curves(first), *bases.curves(second)],
                self._fit(outcome, controls),
            )
            if not curves or not self._may_confound(curves, basis.columns[0], outcome, fit):
                curves = []
            # A prediction without one of the two cannot hold their interaction.
            return curves + [self._boosted(outcome, *outcome.target, name) for name in names]

        return self._verdict(basis, effect, outcome, controls, further)

    def _may_confound(
        self, curves: list[Array], product: Array, outcome: Outcome, fit: Fit
    ) -> bool:
        """Curves cost power, so do without those that resemble neither product nor outcome."""
        scores = Scores([*curves, product], outcome, fit, self._clusters)
        is_alike = scores.explained_of_last() > _LIKE_THE_PRODUCT
        return is_alike or (scores.chi_squared(range(len(curves))) or 1) < _HINT_OF_CURVE

    def _fit(self, outcome: Outcome, controls: Controls) -> Fit:
        return outcome.fit(controls, self._of_outcome(outcome)[1])

    def _verdict(
        self,
        basis: bases.Basis,
        effect: Array,
        outcome: Outcome,
        controls: Controls,
        further: Callable[[], list[Array]],
    ) -> Verdict:
        def given(fit: Fit) -> Verdict:
            scores = Scores([*basis.columns, effect], outcome, fit, self._clusters)
            along = scores.one_sided(len(basis.columns))
            return Verdict(scores.combined(basis.tests), along, 1 - scores.left_of(0))

        plain = given(fit := self._fit(outcome, controls))
        if plain.of_data > _PLAINLY_NOTHING:
            return plain
        return given(outcome.fit(controls.plus(further()), fit))

    def _of_outcome(self, outcome: Outcome) -> tuple[Controls, Fit]:
        """Return what predicts the outcome among all features, and the fit that others start at."""

        def fitted() -> tuple[Controls, Fit]:
            controls = self._chosen_for(outcome, ())
            return controls, outcome.fit(controls)

        return self._once.get(outcome, fitted)

    def _chosen_for(self, outcome: Outcome, not_together: Collection[str]) -> Controls:
        others, target, room = self._others, outcome.target, outcome.room
        lines = self._fixed
        if outcome.family != "normal":
            # What is straight under the link is curved in the outcome, and would call for hinges
            # and products that only cost power.
            lines = [*lines, *others.lines(*target, room // 2)]
            target = (outcome.fit(Controls.of(lines, len(outcome.values))).residuals,)
        controls = others.selected(target, (), room // 2 if lines else room).plus(lines)
        controls = others.with_products(controls, target, (), room, not_together)
        return others.with_fine_curves(controls, target, (), room)

    def _boosted(
        self, outcome: Outcome | None, target: Array, without: str, role: str = "y"
    ) -> Array:
        return self._once.get(
            (outcome, role, without), lambda: self._others.boosted(target, {without})
        )
