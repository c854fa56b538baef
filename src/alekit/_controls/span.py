"""Weighted least squares on some columns and, without a column per level, on one factor."""

from functools import cached_property

import numpy as np

from alekit._core.arrays import Array, ratio

_RANK_TOLERANCE = 1e-9
_EXACT_LEVERAGES = 2_000


class Span:
    """Arrays hold a column in each row: (columns, rows). Without a factor there is a constant."""

    def __init__(self, columns: Array, weights: Array, factor: Array | None) -> None:
        self.weights, self.factor = weights, factor
        if factor is not None:
            self._level_weights = np.bincount(factor, weights)
        self._roots = np.sqrt(weights)
        self._scaled = self._centred(columns)
        self._scaled *= self._roots
        gram = self._scaled @ self._scaled.T
        # Columns come standardised, so one that centring has left this short is only rounding.
        lengths = np.sqrt(np.maximum(gram.diagonal(), _RANK_TOLERANCE * weights.sum()))
        strengths, directions = np.linalg.eigh(gram / lengths / lengths[:, None])
        kept = strengths > _RANK_TOLERANCE
        self._whitener = (directions[:, kept] / np.sqrt(strengths[kept])).T / lengths

    @property
    def rank(self) -> int:
        n_levels = 1 if self.factor is None else np.count_nonzero(self._level_weights)
        return len(self._whitener) + int(n_levels)

    def residuals(self, targets: Array) -> Array:
        left = self._centred(targets) * self._roots
        left -= (left @ self._scaled.T) @ self._whitener.T @ self._whitener @ self._scaled
        result: Array = left / self._roots
        return result

    @cached_property
    def _orthonormal(self) -> Array:
        result: Array = self._whitener @ self._scaled
        return result

    @cached_property
    def leverages(self) -> Array:
        """On many rows, all but the most extreme are taken to share the rest equally."""
        lengths = np.einsum("kn,kn->n", self._scaled, self._scaled)
        n_others = max(len(lengths) - _EXACT_LEVERAGES, 0)
        extreme = np.argpartition(lengths, n_others)[n_others:]
        exact = ((self._whitener @ self._scaled[:, extreme]) ** 2).sum(0)
        found = np.full(len(lengths), (len(self._whitener) - exact.sum()) / max(n_others, 1))
        found[extreme] = exact
        totals = self.weights.sum() if self.factor is None else self._level_weights[self.factor]
        result: Array = found + self.weights / totals
        return result

    def cluster_leverages(self, direction: Array, clusters: Array) -> Array:
        """Return the share of each cluster's part of `direction` that lies in the span.

        This is Bell and McCaffrey's (2002) correction, taken along one direction.
        """
        scaled = direction * self._roots
        inside = self._inside(scaled, clusters)
        levels = np.zeros_like(clusters) if self.factor is None else self.factor
        cells, cell = np.unique(clusters * (levels.max() + 1) + levels, return_inverse=True)
        cluster, level = np.divmod(cells, levels.max() + 1)
        in_cells = np.bincount(cell, scaled * self._roots) ** 2
        inside = inside + np.bincount(cluster, in_cells / np.bincount(levels, self.weights)[level])
        return ratio(inside, np.bincount(clusters, scaled**2))

    def _inside(self, scaled: Array, clusters: Array) -> Array:
        squares = (np.bincount(clusters, column * scaled) ** 2 for column in self._orthonormal)
        return sum(squares, np.zeros(clusters.max() + 1))

    def _centred(self, columns: Array) -> Array:
        if self.factor is None:
            result: Array = columns - (columns @ self.weights / self.weights.sum())[:, None]
            return result
        centred = np.array(columns, float)
        for column in centred:
            totals = np.bincount(self.factor, column * self.weights)
            column -= ratio(totals, self._level_weights)[self.factor]
        return centred


class Extended(Span):
    """A span with a few more columns, which need only be made orthogonal to it."""

    def __init__(self, base: Span, columns: Array) -> None:
        self.weights, self.factor, self._base, self._roots = (
            base.weights,
            base.factor,
            base,
            base._roots,
        )
        self._scaled = base.residuals(columns) * self._roots
        strengths, directions = np.linalg.eigh(self._scaled @ self._scaled.T)
        kept = strengths > _RANK_TOLERANCE * self.weights.sum()
        self._whitener = (directions[:, kept] / np.sqrt(strengths[kept])).T

    @property
    def rank(self) -> int:
        return self._base.rank + len(self._whitener)

    @cached_property
    def leverages(self) -> Array:
        result: Array = self._base.leverages + (self._orthonormal**2).sum(0)
        return result

    def cluster_leverages(self, direction: Array, clusters: Array) -> Array:
        scaled = direction * self._roots
        own = ratio(self._inside(scaled, clusters), np.bincount(clusters, scaled**2))
        return np.asarray(self._base.cluster_leverages(direction, clusters) + own)

    def _centred(self, columns: Array) -> Array:
        return self._base.residuals(columns)


def standardised(columns: list[Array], n_rows: int) -> Array:
    matrix = np.array(columns, float).reshape(-1, n_rows)
    sizes = np.abs(matrix).max(1, initial=0)
    matrix -= matrix.mean(1, keepdims=True)
    spreads = np.sqrt(np.einsum("kn,kn->k", matrix, matrix) / n_rows)
    matrix /= np.where(spreads > 1e-12 * sizes, spreads, np.inf)[:, None]
    return matrix
