"""Draw a feature from its distribution given the other features.

Every draw is a permutation of the observed values. That keeps the dtype, the category list, the
number of gaps, the grid and even a level that occurs once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alekit._controls.coded import FEWEST_AT_LEVEL, Coded, coded_inputs
from alekit._controls.controls import Controls, Others
from alekit._controls.span import standardised
from alekit._core.arrays import Array, some_rows
from alekit._data.binning import Binning
from alekit._data.feature import Feature
from alekit._data.rows import Rows

_FEWEST_ROWS, _ROWS_FITTED = 8, 10_000
_MOST_LOGITS = 20_000_000
_TARGETS_BOOSTED = 2
_NEIGHBOURS = 50
_SWAP_ROUNDS = 40


@dataclass(frozen=True)
class Sampler:
    rows: Array  # the ones that take part, in the order of the other arrays
    determination: float  # R-squared on the other features

    def donors(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Return, for each row, the row whose value it takes."""
        donors = np.arange(n_rows)
        donors[self.rows] = self.rows[self._permutation(rng)]
        return donors

    def _permutation(self, rng: np.random.Generator) -> Array:
        return rng.permutation(len(self.rows))


@dataclass(frozen=True)
class _NumberSampler(Sampler):
    """Its rows are in the order of their values."""

    fitted: Array
    residuals: Array  # in the order of their fitted values

    def _permutation(self, rng: np.random.Generator) -> Array:
        return self.ranks(self.fitted, rng)

    def ranks(self, fitted: Array, rng: np.random.Generator) -> Array:
        """Give each fitted value the residual of a row with a similar one, and rank the sums."""
        n_rows = len(fitted)
        neighbourhood = np.arange(n_rows) * max(round(n_rows / _NEIGHBOURS), 1) // n_rows
        drawn = fitted.copy()
        order = np.lexsort([rng.random(n_rows), fitted])
        drawn[order] += self.residuals[np.argsort(neighbourhood + rng.random(n_rows))]
        return np.argsort(np.lexsort([rng.random(n_rows), drawn]))


@dataclass(frozen=True)
class _GapSampler(Sampler):
    """Draws which rows have a gap, and then the values of the others."""

    gaps: Sampler
    numbers: _NumberSampler
    fitted: Array  # of all its rows

    def _permutation(self, rng: np.random.Generator) -> Array:
        permutation = self.gaps._permutation(rng)
        gets_value = np.isin(permutation, self.numbers.rows)
        ranks = self.numbers.ranks(self.fitted[gets_value], rng)
        permutation[gets_value] = self.numbers.rows[ranks]
        return permutation


@dataclass(frozen=True)
class _LevelSampler(Sampler):
    classes: Array
    logits: Array  # (rows, classes)

    def _permutation(self, rng: np.random.Generator) -> Array:
        """Swap levels between random pairs of rows, by their odds under the logistic model.

        This is the sampler of the conditional permutation test.
        """
        n_rows, half = len(self.rows), len(self.rows) // 2
        permutation, logits = np.arange(n_rows), self.logits
        for _ in range(_SWAP_ROUNDS):
            first, second = rng.permutation(n_rows)[: 2 * half].reshape(2, half)
            a, b = self.classes[permutation[first]], self.classes[permutation[second]]
            gain = logits[first, b] + logits[second, a] - logits[first, a] - logits[second, b]
            swaps = gain > rng.logistic(size=half)
            first, second = first[swaps], second[swaps]
            permutation[first], permutation[second] = permutation[second], permutation[first]
        return permutation


def make_samplers(binning: Binning, rows: Rows, features: Sequence[Feature]) -> dict[str, Sampler]:
    counted = np.flatnonzero(np.ones(len(rows)) if rows.weights is None else rows.weights)
    own = rows.take(counted)
    coded = coded_inputs(binning, own, [feature.name for feature in features])
    # Weights and exposures often depend on the features, and a draw must keep that too.
    for index, values in enumerate((own.weights, own.exposure, own.offset)):
        if values is not None:
            coded[f"\0{index}"] = Coded.of(f"\0{index}", values, ordered=True)
    others = Others(coded, np.ones(len(own)), None)
    return {
        feature.name: replace(found, rows=counted[found.rows])
        for feature in features
        for found in [_sampler(others, coded[feature.name], feature)]
    }


def _sampler(others: Others, coded: Coded, feature: Feature) -> Sampler:
    # Under R's convention a gap is no value, so it stays where it is.
    takes_part = ~np.isnan(coded.numbers) | feature.grid.has_missing
    if feature.grid.n_nodes < 2 or takes_part.sum() < _FEWEST_ROWS:
        return Sampler(np.flatnonzero(takes_part), 0.0)
    if not feature.grid.numeric:
        return _for_levels(others, Coded.of(coded.name, coded.numbers, ordered=False), takes_part)
    _, [fitted] = _fitted(others, coded.name, [coded.score], np.maximum(coded.codes >= 0, 1e-9))
    numbers = _for_numbers(coded, fitted)
    if not feature.grid.has_missing:
        return numbers
    gaps = _for_levels(others, Coded.of(coded.name, coded.missing[0], ordered=False), takes_part)
    return _GapSampler(gaps.rows, numbers.determination, gaps, numbers, fitted)


def _fitted(
    others: Others, name: str, targets: list[Array], weights: Array
) -> tuple[Controls, Array]:
    """Return the controls that the score test would take for the targets, and what they predict."""
    room = len(weights) // 3
    controls = others.selected(targets, {name}, room)
    controls = others.with_factors(controls, [targets], {name}, room)
    controls = others.with_products(controls, targets[:_TARGETS_BOOSTED], {name}, room)
    controls = others.with_fine_curves(controls, targets[:1], {name}, room)
    if len(controls.columns) or controls.factor is not None:
        controls = controls.plus([others.boosted(t, {name}) for t in targets[:_TARGETS_BOOSTED]])
        if len(targets) == 1 and room > 3 * len(controls.columns) + 30:
            controls = controls.plus(others.index_curve(controls, targets[0]))
    return controls, np.array(targets) - controls.span(weights).residuals(np.array(targets))


def _for_numbers(coded: Coded, fitted: Array) -> _NumberSampler:
    present = coded.codes >= 0
    by_value = np.flatnonzero(present)[np.argsort(coded.codes[present], kind="stable")]
    residuals = (coded.score - fitted)[by_value]
    # Rows with one fitted value must not stay in the order of their own values.
    order = np.lexsort([np.random.default_rng(0).random(len(by_value)), fitted[by_value].round(9)])
    determination = 1 - residuals.var() / (coded.score[present].var() or 1)
    return _NumberSampler(
        by_value, float(determination), fitted[by_value].round(9), residuals[order]
    )


def _for_levels(others: Others, coded: Coded, takes_part: Array) -> Sampler:
    from sklearn.linear_model import LogisticRegression

    # Rare levels share a class, within which they swap freely.
    rows, n_common = np.flatnonzero(takes_part), int((coded.counts >= FEWEST_AT_LEVEL).sum())
    classes = np.minimum(coded.codes, min(n_common, _MOST_LOGITS // len(coded.codes)))
    flags = [(classes == code) * 1.0 for code in np.unique(classes[rows])]
    if len(flags) < 2:
        return Sampler(rows, 0.0)
    controls, fitted = _fitted(
        others, coded.name, flags[len(flags) == 2 :], np.maximum(takes_part, 1e-9)
    )
    terms = (
        controls.columns
        if controls.factor is None
        else np.vstack([controls.columns, standardised(list(fitted), len(classes))])
    )
    if not len(terms):
        return Sampler(rows, 0.0)
    training = rows[
        np.unique(
            [*some_rows(len(rows), _ROWS_FITTED), *np.unique(classes[rows], return_index=True)[1]]
        )
    ]
    model = LogisticRegression(C=10, max_iter=300).fit(terms.T[training], classes[training])
    logits = model.decision_function(terms.T[rows]).astype(np.float32)
    if logits.ndim == 1:
        logits = np.column_stack([np.zeros_like(logits), logits])
    truth = np.array(flags)[:, training].T
    errors = ((truth - model.predict_proba(terms.T[training])) ** 2).sum()
    determination = 1 - errors / ((truth - truth.mean(0)) ** 2).sum()
    return _LevelSampler(
        rows, float(determination), model.classes_.searchsorted(classes[rows]), logits
    )
