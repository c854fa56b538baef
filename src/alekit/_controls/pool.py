"""Candidate terms of one feature each, and forward selection among them on one Gram matrix."""

from collections.abc import Collection, Sequence

import numpy as np

from alekit._controls.coded import Coded
from alekit._controls.span import standardised
from alekit._core.arrays import Array, ratio

# The chance that a selection takes any term that predicts nothing.
FALSE_SELECTION = 0.2
_MOST_COLUMNS, _MOST_CELLS = 3_000, 150_000_000
_MOST_INDICATORS = 50
# The Gram matrix has 32 bits, so a column with less than this share left counts as used up.
_USED_UP = 1e-4


def chance_limit(n_candidates: int) -> float:
    """Return the chi-squared that the best of so many useless terms rarely passes."""
    from scipy.special import chdtri

    return float(chdtri(1, FALSE_SELECTION / max(n_candidates, 1)))


class Pool:
    def __init__(self, features: Sequence[Coded], weights: Array, clusters: Array | None) -> None:
        n_rows = len(weights)
        room = max(min(_MOST_COLUMNS, _MOST_CELLS // n_rows) // max(len(features), 1), 2)
        parts = [standardised(_terms(f, room), n_rows).astype(np.float32) for f in features]
        self.columns = np.vstack([np.empty((0, n_rows), np.float32), *parts])
        self.owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        self._shares, self._clusters = weights / weights.sum(), clusters
        self._n_effective = 1 / (self._shares**2).sum()
        scaled = self.columns
        if np.ptp(weights):
            scaled = scaled - (scaled @ self._shares.astype(np.float32))[:, None]
            scaled *= np.sqrt(self._shares * n_rows).astype(np.float32)
        self._gram = scaled @ scaled.T / n_rows
        self._clustering = self._between_clusters(self.columns)

    def covariances(self, targets: Array) -> Array:
        """Return those of centred targets with every column."""
        return np.asarray((targets * self._shares).astype(np.float32) @ self.columns.T, float)

    def select(self, targets: Array, without: Collection[int], most: int) -> list[int]:
        """Return, for one target after another, the terms that predict it beyond chance."""
        targets = targets - (targets @ self._shares)[:, None]
        allowed, chosen = ~np.isin(self.owners, list(without)), []
        for target, covariances in zip(targets, self.covariances(targets), strict=True):
            limits = chance_limit(int(allowed.sum())) * self.design_effects(
                target, self._clustering
            )
            variance = float(target**2 @ self._shares)
            chosen += self._forwards(covariances, variance, limits, allowed, most)
        return list(dict.fromkeys(chosen))

    def _forwards(
        self, covariances: Array, variance: float, limits: Array, allowed: Array, most: int
    ) -> list[int]:
        left = self._gram.diagonal() * allowed.astype(float)
        directions, smallest = np.empty((most, len(left))), 1e-7 * variance
        chosen: list[int] = []
        while len(chosen) < most and (is_open := left > _USED_UP).any():
            gains = np.where(is_open, covariances**2 / np.maximum(left, _USED_UP), 0)
            best = int((gains / limits).argmax())
            noise = max(variance - gains[best], smallest) / max(
                self._n_effective - len(chosen) - 2, 1
            )
            if gains[best] <= max(limits[best] * noise, smallest):
                break
            earlier = directions[: len(chosen)]
            direction = (self._gram[best] - earlier[:, best] @ earlier) / np.sqrt(left[best])
            covariances = covariances - direction * covariances[best] / np.sqrt(left[best])
            directions[len(chosen)], variance = direction, variance - gains[best]
            left = left - direction**2
            chosen.append(best)
        return chosen

    def design_effects(self, target: Array, clustering: Array) -> Array:
        """Return how much clusters inflate a chance correlation with the target (Moulton 1990)."""
        if self._clusters is None:
            return np.ones(len(clustering))
        sizes = np.bincount(self._clusters)
        [own] = self._between_clusters(standardised([target], len(target)))
        result: Array = 1 + (sizes @ sizes / sizes.sum() - 1) * own * clustering
        return result

    def _between_clusters(self, columns: Array) -> Array:
        """Return the correlation of each standardised column between rows of one cluster."""
        if self._clusters is None:
            return np.zeros(len(columns))
        sizes, clusters = np.bincount(self._clusters), self._clusters
        pairs = [(np.bincount(clusters, c) ** 2).sum() - float(c @ c) for c in columns]
        return ratio(np.array(pairs), sizes @ (sizes - 1)).clip(0, 1)


def _terms(feature: Coded, room: int) -> list[Array]:
    if not feature.ordered:
        return feature.indicators(min(_MOST_INDICATORS, room), fewest_rows=2)
    if len(feature.counts) <= 2:
        return [*feature.missing, feature.rank]
    rank = feature.rank
    # The squares of values and of normal scores follow tails, which ranks flatten.
    terms = [*feature.missing, rank, feature.value, feature.square, feature.score]
    terms = [*terms, feature.value**2, feature.score**2][:room]
    n_knots = min(round(len(rank) ** (1 / 3) / 1.5), (room - len(terms)) // 2)
    for knot in feature.knots(n_knots):
        terms += [feature.hinge(knot), (rank > knot) * 1.0]
    return terms
