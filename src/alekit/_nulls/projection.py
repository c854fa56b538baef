"""Null draws for least squares without refits (Frisch-Waugh-Lovell).

With the other columns projected out of y and of the drawn columns, a small regression of one on
the other gives the coefficients that a full refit would.
"""

from dataclasses import dataclass

import numpy as np

from alekit._core.arrays import Array
from alekit._data.feature import Feature
from alekit._data.rows import Rows
from alekit._data.table import Pick
from alekit._engines.predict import predict_all
from alekit._models.adapter import LeastSquares
from alekit._models.predictor import Predictor

_MOST_DESIGN_CELLS = 50_000_000
_RANK_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Projection:
    root_weights: Array  # (rows, 1)
    span: Array  # an orthonormal basis of the other columns
    residuals: Array  # of y on them
    # For a feature: its columns of the design, in each row and at each grid point.
    own: Array | None = None
    at_points: Array | None = None

    @classmethod
    def onto(cls, others: Array, y: Array, root_weights: Array, *feature: Array) -> "Projection":
        span, strengths, _ = np.linalg.svd(_unit(others * root_weights)[0], full_matrices=False)
        span = span[:, strengths > _RANK_TOLERANCE]
        target = y * root_weights
        return cls(root_weights, span, target - span @ (span.T @ target), *feature)

    def values(self, columns: Array, at_points: Array) -> Array | None:
        """Return the refitted term at the grid points, or None if the data do not determine it."""
        unit, lengths = _unit(columns * self.root_weights)
        unit -= self.span @ (self.span.T @ unit)
        points = (at_points - at_points[0]) / lengths
        if unit.shape[1] == 1:
            left = float(unit[:, 0] @ unit[:, 0])
            return points @ (unit.T @ self.residuals) / left if left > _RANK_TOLERANCE else None
        vectors, strengths, directions = np.linalg.svd(unit, full_matrices=False)
        known, along = strengths > _RANK_TOLERANCE, points @ directions.T
        if np.abs(along[:, ~known]).max(initial=0) > 1e-6 * np.abs(along).max(initial=0):
            return None
        result: Array = along[:, known] / strengths[known] @ (vectors[:, known].T @ self.residuals)
        return result


def _unit(matrix: Array) -> tuple[Array, Array]:
    lengths = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    lengths[lengths == 0] = 1
    return matrix / lengths, lengths


@dataclass(frozen=True)
class LinearModel:
    """A model shown to be the least-squares fit of y on its design."""

    rows: Rows
    model: LeastSquares
    design: Array
    y: Array
    whole: Projection

    @classmethod
    def of(cls, predictor: Predictor, rows: Rows) -> "LinearModel | None":
        model, y = predictor.adapter._least_squares(rows.weights), predictor.observed(rows)
        if model is None or y is None or predictor.scale.step or rows.exposure is not None:
            return None
        if model.design(rows.table.take(slice(1)).copy()).size * len(rows) > _MOST_DESIGN_CELLS:
            return None
        design = model.design(rows.table.copy())
        if not np.isfinite(design).all() or not np.isfinite(y).all():
            return None
        roots = np.sqrt(np.ones(len(rows)) if model.weights is None else model.weights)[:, None]
        whole = Projection.onto(design, y, roots)
        residuals = (y - predict_all(predictor, rows)) * roots
        # An iterative solver that stopped short would do so again in real refits.
        agrees = np.abs(residuals - whole.residuals).max() <= 1e-8 * np.abs(y * roots).max()
        return cls(rows, model, design, y, whole) if agrees else None

    def without(self, feature: Feature) -> Projection | None:
        """Return the projection for a feature, if it has columns that depend on nothing else."""
        table, design = self.rows.table, self.design
        if feature.grid.n_points < 2 or feature.grid.has_missing:
            return None
        order = np.random.default_rng(0).permutation(len(table))
        shuffled = self.model.design(
            table.stack([{j: Pick(table.cells(j), order) for j in feature.cells}])
        )
        owned = (shuffled != design).any(0)
        if not np.allclose(shuffled[:, owned], design[order][:, owned], rtol=1e-12, atol=0):
            return None
        points = np.arange(feature.grid.n_points)
        at_points = self.model.design(table.take(0 * points).stack([feature.pinned(points)]))
        for point in (0, points[-1]):
            pinned = self.model.design(table.stack([feature.pinned(np.full(len(table), point))]))
            if not np.allclose(
                pinned, np.where(owned, at_points[point], design), rtol=1e-12, atol=0
            ):
                return None
        if not owned.any():
            return None
        columns = design[:, owned], at_points[:, owned]
        return Projection.onto(design[:, ~owned], self.y, self.whole.root_weights, *columns)
