"""Choose the columns that stand for the other features (Belloni, Chernozhukov and Hansen 2014)."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from alekit._controls.boosting import cross_fitted, make_folds
from alekit._controls.coded import Coded
from alekit._controls.pool import Pool, chance_limit
from alekit._controls.span import Extended, Span, standardised
from alekit._core.arrays import Array, ratio

_MOST_SELECTED = 40  # per target
_MOST_FACTOR_COLUMNS = 200
_RELATED = 0.05
_MOST_FINE_KNOTS, _MOST_FINE_CURVES, _INDEX_KNOTS = 60, 2, 8
_MOST_MULTIPLIED, _PRODUCT_ROUNDS, _PRODUCTS_PER_ROUND = 200, 3, 4
_MOST_BOOSTED_INPUTS = 25


@dataclass(frozen=True)
class Controls:
    columns: Array  # (columns, rows), standardised
    factor: Array | None = None  # whose levels are all controls too
    products: frozenset[frozenset[str]] = frozenset()  # the pairs of features among the columns
    base: tuple[Span, int] | None = None  # the span of so many first columns, if it is known
    _spans: list[Span] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, columns: list[Array], n_rows: int) -> "Controls":
        return cls(standardised(columns, n_rows))

    def plus(self, columns: list[Array]) -> "Controls":
        extra = standardised(columns, self.columns.shape[1])
        base = (self._spans[0], len(self.columns)) if self._spans else self.base
        return replace(self, columns=np.vstack([self.columns, extra]), base=base)

    def span(self, weights: Array) -> Span:
        if self._spans and (known := self._spans[0]).weights is weights:
            return known
        base, count = self.base or (None, 0)
        if base is not None and base.weights is weights and base.factor is self.factor:
            found: Span = Extended(base, self.columns[count:])
        else:
            found = Span(self.columns, weights, self.factor)
        self._spans[:] = [found]
        return found


class Others:
    """All the features, of which each method is told which to leave out."""

    def __init__(
        self, features: Mapping[str, Coded], weights: Array, clusters: Array | None
    ) -> None:
        self.features, self.weights = dict(features), weights
        self._listed = list(features.values())
        self._index = {name: index for index, name in enumerate(features)}
        self._pool = Pool(self._listed, weights, clusters)
        self._folds = make_folds(len(weights), clusters)
        self._clusters = clusters
        linear = [(i, c) for i, f in enumerate(self._listed) for c in _linear_columns(f)]
        self._linear = standardised([c for _, c in linear], len(weights)).astype(np.float32)
        self._linear_owners = np.array([index for index, _ in linear], np.intp)

    def selected(self, targets: Sequence[Array], without: Collection[str], most: int) -> Controls:
        """Return the terms of single features that predict any of the targets."""
        each = int(np.clip(most // 2, 1, _MOST_SELECTED))
        chosen = self._pool.select(np.array(targets, float), self._indices(without), each)
        return Controls(self._pool.columns[chosen[:most]].astype(float))

    def lines(self, target: Array, most: int) -> list[Array]:
        """Return the plainest columns of the features that predict the target."""
        chosen = self._pool.select(np.array([target], float), (), _MOST_SELECTED)
        found = []
        for index in chosen:
            feature = self._listed[self._pool.owners[index]]
            is_first = (
                self._pool.owners[index] not in self._pool.owners[chosen[: chosen.index(index)]]
            )
            if not feature.ordered:
                found.append(self._pool.columns[index].astype(float))
            elif is_first:
                found += [feature.line, *feature.missing]
        return found[:most]

    def with_factors(
        self,
        controls: Controls,
        sides: Sequence[Sequence[Array]],
        without: Collection[str],
        most: int,
    ) -> Controls:
        """Add every level of the factors that are related to a target on each of the sides.

        No single level need stand out, and yet together they confound.
        """
        factors = [f for f in self._listed if not f.ordered and f.name not in without]
        factors = [f for f in factors if 2 < len(f.counts) <= 0.7 * len(f.codes)]
        related = []
        for factor in factors:
            p_value = max(min(_factor_p(factor.codes, target) for target in side) for side in sides)
            related += [(p_value, factor)] * (p_value < _RELATED)
        if not related:
            return controls
        ordered = [factor for _, factor in sorted(related, key=lambda found: found[0])]
        largest = max(ordered, key=lambda factor: len(factor.counts))
        columns: list[Array] = []
        room = min(most - len(controls.columns), _MOST_FACTOR_COLUMNS)
        for factor in ordered:
            if factor is not largest and len(columns) + len(factor.counts) <= room:
                columns += factor.indicators(len(factor.counts), fewest_rows=1)
        return replace(controls, factor=largest.codes).plus(columns)

    def with_fine_curves(
        self, controls: Controls, sides: Sequence[Array], without: Collection[str], most: int
    ) -> Controls:
        """Add a fine spline of each feature that still has a pattern in the residuals of a side.

        That is a day in three years of seasons, say, of which the pool's few knots miss a part.
        """
        count = min(math.isqrt(len(self.weights)), _MOST_FINE_KNOTS)
        fine = [
            f for f in self._listed if f.ordered and f.name not in without and len(f.counts) > 8
        ]
        left, found = controls.span(self.weights).residuals(np.array(sides, float)), []
        for feature in fine:
            bins = feature.stretches(count)
            p_value = min(_factor_p(bins, target) for target in left)
            if p_value < _RELATED and all(_factor_p(bins, side) < _RELATED / 10 for side in sides):
                found.append((p_value, feature))
        for _, feature in sorted(found, key=lambda pair: pair[0])[:_MOST_FINE_CURVES]:
            if len(controls.columns) + count <= most:
                controls = controls.plus([feature.rank, *map(feature.hinge, feature.knots(count))])
        return controls

    def index_curve(self, controls: Controls, target: Array) -> list[Array]:
        """Return a spline of the controls' fit to the target.

        A ratio of two other features follows their difference, though not in a straight line.
        """
        [left] = controls.span(self.weights).residuals(np.array([target], float))
        index = Coded.of("", target - left, ordered=True)
        return [*index.spline(), *map(index.hinge, index.knots(_INDEX_KNOTS))]

    def with_products(
        self,
        controls: Controls,
        targets: Sequence[Array],
        without: Collection[str],
        most: int,
        not_together: Collection[str] = (),
    ) -> Controls:
        """Add the products of two features that predict what the controls leave of the targets."""
        kept = np.flatnonzero(~np.isin(self._linear_owners, self._indices(without)))
        if len(kept) > _MOST_MULTIPLIED:
            matches = np.abs(standardised(list(targets), len(self.weights)) @ self._linear.T)
            kept = kept[np.argsort(-matches.max(0)[kept], kind="stable")[:_MOST_MULTIPLIED]]
        linear, owners = self._linear[kept], self._linear_owners[kept]
        is_barred = np.isin(owners, self._indices(not_together))
        is_open = (owners[:, None] < owners) & ~(is_barred[:, None] & is_barred)
        for _ in range(_PRODUCT_ROUNDS if is_open.any() else 0):
            found = set()
            for left in controls.span(self.weights).residuals(np.array(targets, float)):
                limit = chance_limit(int(is_open.sum())) * self._pool.design_effects(left, _HALF)
                scores = _product_scores(linear, left * self.weights) * is_open
                best = np.argsort(-scores, axis=None)[:_PRODUCTS_PER_ROUND]
                found |= {divmod(int(at), len(kept)) for at in best if scores.flat[at] > limit}
            pairs = sorted(found)[: max(most - len(controls.columns), 0) // 2]
            if not pairs:
                break
            for first, second in pairs:
                is_open[first, second] = False
            names = {frozenset(self._listed[i].name for i in owners[[*pair]]) for pair in pairs}
            controls = replace(controls, products=controls.products | names)
            controls = controls.plus([c for pair in pairs for c in self._products(kept[[*pair]])])
        return controls

    def boosted(self, target: Array, without: Collection[str]) -> Array:
        """Return a cross-fitted prediction of the target from the features most related to it."""
        chosen = [index for index in self._index.values() if index not in self._indices(without)]
        if len(chosen) > _MOST_BOOSTED_INPUTS:
            owners, centred = self._pool.owners, standardised([target], len(target))
            strength = np.zeros(len(self._listed))
            np.maximum.at(strength, owners, np.abs(self._pool.covariances(centred)[0]))
            selected = self._pool.select(centred, self._indices(without), _MOST_SELECTED)
            strength[owners[selected]] += 1
            chosen = sorted(sorted(chosen, key=lambda i: -strength[i])[:_MOST_BOOSTED_INPUTS])
        return cross_fitted([self._listed[i] for i in chosen], target, self.weights, self._folds)

    def _products(self, columns: Array) -> list[Array]:
        """Return the product of two normal scores or flags, and that of the values."""
        features = [self._listed[index] for index in self._linear_owners[columns]]
        scores = self._linear[columns].astype(float)
        values = [f.value if f.ordered else s for f, s in zip(features, scores, strict=True)]
        return [scores[0] * scores[1], values[0] * values[1]]

    def _indices(self, names: Collection[str]) -> list[int]:
        return [self._index[name] for name in names if name in self._index]


# Each product's likeness within clusters is not worth computing, so it is taken as middling.
_HALF = np.array([0.5])


def _linear_columns(feature: Coded) -> list[Array]:
    if feature.ordered:
        return [feature.score, *feature.missing]
    return feature.indicators(1 if len(feature.counts) <= 2 else 4)


def _product_scores(linear: Array, residuals: Array) -> Array:
    """Return each product's squared covariance with the residuals, over its robust variance."""
    weighted = linear * (residuals / (np.abs(residuals).max() or 1)).astype(np.float32)
    return ratio((weighted @ linear.T) ** 2, (weighted * weighted) @ (linear * linear).T)


def _factor_p(codes: Array, target: Array) -> float:
    """Return the p-value of a one-way analysis of variance."""
    from scipy.special import betaincc

    centred, counts = target - target.mean(), np.bincount(codes)
    between, n_levels = (
        ratio(np.bincount(codes, centred) ** 2, counts).sum(),
        np.count_nonzero(counts),
    )
    share = min(between / (centred @ centred or 1), 1)
    return float(betaincc((n_levels - 1) / 2, (len(target) - n_levels) / 2, share))
