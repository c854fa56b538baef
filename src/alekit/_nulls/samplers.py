"""Draw a feature from its distribution given the other features.

Every draw is a permutation of the observed values. That keeps the dtype, the category list, the
missing pattern, the grid and even a level that occurs once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array, spans
from alekit._data.binning import Binning
from alekit._data.column import Coding, Column
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._nulls.basis import Basis, Encoder

_ROWS_FITTED = 10_000
_NEIGHBOURS = 50
_CLASSES_FITTED = 50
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
    fitted: Array  # ascending
    residuals: Array
    by_value: Array

    def _permutation(self, rng: np.random.Generator) -> Array:
        """Shuffle residuals among rows of similar fitted value, and map by rank onto the values."""
        n_rows = len(self.rows)
        neighbourhood = np.arange(n_rows) * max(round(n_rows / _NEIGHBOURS), 1) // n_rows
        shuffled = self.residuals[np.argsort(neighbourhood + rng.random(n_rows))]
        permutation = np.empty(n_rows, np.intp)
        permutation[np.argsort(self.fitted + shuffled, kind="stable")] = self.by_value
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
    variables = binning.inputs | {feature.name: feature.variable for feature in features}
    columns = {name: variable.read(rows.table) for name, variable in variables.items()}
    encoders = {
        name: Encoder.of(column, binning.is_numeric(name, column.coding, column.sample(None)))
        for name, column in columns.items()
    }
    # Weights often depend on the features, and a draw must keep that dependence too.
    extra = [] if rows.weights is None else [Encoder.of(Column(rows.weights, None, Coding()), True)]
    counted = np.ones(len(rows), bool) if rows.weights is None else rows.weights > 0
    samplers = {}
    for feature in features:
        column = columns[feature.name]
        present = np.flatnonzero(counted if column.absent is None else counted & ~column.absent)
        # A random order makes the first rows a fair sample, and breaks ties fairly.
        present = np.random.default_rng(0).permutation(present)
        others = [encoder for name, encoder in encoders.items() if name != feature.name] + extra
        if feature.grid.n_points < 2 or len(present) < 4:
            samplers[feature.name] = Sampler(present, 0.0)
        elif feature.grid.numeric:
            samplers[feature.name] = _for_numbers(column.floats()[present], present, others)
        else:
            samplers[feature.name] = _for_levels(rows.positions(feature)[present], present, others)
    return samplers


def _in_blocks(function: Callable[[Array], Array], rows: Array) -> Array:
    return np.concatenate([function(rows[part]) for part in spans(len(rows), _ROWS_FITTED)])


def _for_numbers(values: Array, rows: Array, others: Sequence[Encoder]) -> Sampler:
    values = values - values.mean()
    values /= values.std() or 1
    training, target = rows[:_ROWS_FITTED], values[:_ROWS_FITTED] - values[:_ROWS_FITTED].mean()
    basis = Basis.fitted(others, training, target[:, None], clear_penalty=1e-6)
    terms = basis(training)
    slopes = np.linalg.solve(terms.T @ terms + np.eye(terms.shape[1]), terms.T @ target)
    fitted = _in_blocks(lambda block: basis(block) @ slopes, rows)
    order = np.argsort(fitted, kind="stable")
    fitted, values = fitted[order], values[order]
    residuals = values - fitted
    by_value = np.argsort(values, kind="stable")
    return _NumberSampler(rows[order], float(1 - residuals.var()), fitted, residuals, by_value)


def _for_levels(levels: Array, rows: Array, others: Sequence[Encoder]) -> Sampler:
    from sklearn.linear_model import LogisticRegression

    # Rare levels share a class, within which they swap freely.
    training, seen = rows[:_ROWS_FITTED], levels[:_ROWS_FITTED]
    rank = np.argsort(np.argsort(-np.bincount(seen, minlength=levels.max() + 1), kind="stable"))
    classes = np.minimum(rank, min(_CLASSES_FITTED, len(np.unique(seen))) - 1)[levels]
    flags = np.eye(classes.max() + 1)[classes[:_ROWS_FITTED]]
    shares = flags.mean(0)
    # A logit's curvature is p(1 - p), so this carries a least-squares penalty over to it.
    curvature = float(np.mean(shares * (1 - shares))) if len(shares) == 2 else float(shares.mean())
    basis = Basis.fitted(others, training, (flags - shares) / np.sqrt(shares), 0.1 / curvature)
    terms = basis(training) / np.sqrt(curvature)
    if not terms.shape[1] or len(shares) < 2:
        return Sampler(rows, 0.0)
    model = LogisticRegression(max_iter=500).fit(terms, classes[:_ROWS_FITTED])
    errors = ((flags - model.predict_proba(terms)) ** 2).sum() / ((flags - shares) ** 2).sum()
    logits = _in_blocks(
        lambda block: model.decision_function(basis(block) / np.sqrt(curvature)).astype(np.float32),
        rows,
    )
    if logits.ndim == 1:
        logits = np.column_stack([np.zeros_like(logits), logits])
    return _LevelSampler(rows, float(1 - errors), classes, logits)
